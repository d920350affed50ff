package structural

import (
	"context"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/schemacheck"
)

// ValidateView has nothing to check, as conversion discards nothing.
func (m *Model) ValidateView(string, kind.Object, kind.Object) field.ErrorList { return nil }

func (m *Model) Validate(ctx context.Context, c kind.Change) (verdict kind.Verdict) {
	schemas := schemacheck.Versions{
		Kind: m.kind, Content: m.unpackedContent, Carried: m.carried,
		Validator: func(version string) (*schemacheck.Validator, error) { return m.versions[version].validator() },
	}
	if verdict.Errors = schemas.Validate(ctx, c, true); len(verdict.Errors) > 0 {
		return verdict
	}
	var err error
	if verdict.Warnings, err = m.warnings(ctx, c); err != nil {
		verdict.Errors = field.ErrorList{field.InternalError(field.NewPath("spec"), err)}
	}
	return verdict
}

func (m *Model) unpackedContent(state *kind.Views, version string) (convert.Content, error) {
	hub, err := state.Unpacked()
	if err != nil {
		return nil, err
	}
	return m.versions[version].content(hub)
}

func (m *Model) carried(c kind.Change) (map[string]convert.Content, error) {
	whole, err := m.open(c.New.Hub)
	if err != nil {
		return nil, err
	}
	without := map[string]convert.Content{}
	for _, carried := range whole.Carried() {
		without[carried.Version] = carried.Without
	}
	return without, nil
}

// warnings returns a CRD's own, and one for each conversion that this write makes fail.
func (m *Model) warnings(ctx context.Context, c kind.Change) ([]string, error) {
	validator, err := m.versions[c.Version].validator()
	if err != nil {
		return nil, err
	}
	whole, err := m.open(c.New.Hub)
	if err != nil {
		return nil, err
	}
	warnings := validator.Warnings(ctx, c.New.Hub, c.Old.Hub)
	failures := slices.Clone(whole.Failures())
	if len(failures) > 0 && c.Old.Hub != nil {
		old, err := c.Old.Unpacked()
		if err != nil {
			return nil, err
		}
		failures = slices.DeleteFunc(failures, func(failure string) bool { return slices.Contains(old.(*Hub).Body.whole.Failures(), failure) })
	}
	return append(warnings, failures...), nil
}

func (v *version) newValidator() (*schemacheck.Validator, error) {
	props, err := v.props()
	if err != nil {
		return nil, err
	}
	s := schemacheck.Schema{Kind: v.gvk, Props: props, Structural: v.schema}
	if subresources := v.definition.Subresources; subresources != nil {
		s.Scale = (*apiextensions.CustomResourceSubresourceScale)(subresources.Scale)
	}
	return schemacheck.New(s)
}
