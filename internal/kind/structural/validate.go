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
		Kind: m.kind, Content: contentAt, Carried: carried,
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

func contentAt(state *kind.Views, version string) (convert.Content, error) {
	return wholeOf(state.Hub).At(version), nil
}

func carried(c kind.Change) (map[string]convert.Content, error) {
	return wholeOf(c.New.Hub).Carried(), nil
}

// warnings returns a CRD's own, and one for each conversion that this write makes fail.
func (m *Model) warnings(ctx context.Context, c kind.Change) ([]string, error) {
	validator, err := m.versions[c.Version].validator()
	if err != nil {
		return nil, err
	}
	warnings := validator.Warnings(ctx, c.New.Hub, c.Old.Hub)
	failures := slices.Clone(wholeOf(c.New.Hub).Failures())
	if len(failures) > 0 && c.Old.Hub != nil {
		failures = slices.DeleteFunc(failures, func(failure string) bool { return slices.Contains(wholeOf(c.Old.Hub).Failures(), failure) })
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
