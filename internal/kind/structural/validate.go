package structural

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/schemacheck"
)

// ValidateView has nothing to check, as conversion discards nothing.
func (m *Model) ValidateView(string, kind.Object, kind.Object) field.ErrorList { return nil }

// Validate judges a write by the schema of its own version.
func (m *Model) Validate(ctx context.Context, c kind.Change) kind.Verdict {
	verdict, err := m.validate(ctx, c)
	if err != nil {
		verdict.Errors = append(verdict.Errors, field.InternalError(field.NewPath("spec"), err))
	}
	return verdict
}

func (m *Model) validate(ctx context.Context, c kind.Change) (verdict kind.Verdict, err error) {
	// With one version, no other can have left a fault, and kube-apiserver's ratcheting is the whole rule.
	excused := m.kind.Views(nil)
	if len(m.versions) > 1 {
		excused = c.Old
	}
	if verdict.Errors, err = m.versions[c.Version].validate(ctx, c, excused); err != nil {
		return verdict, err
	}
	for _, name := range slices.Sorted(maps.Keys(c.AlsoEdited)) {
		errs, err := m.versions[name].validate(ctx, c, c.AlsoEdited[name])
		if err != nil {
			return verdict, err
		}
		for _, cause := range errs {
			cause.Detail += fmt.Sprintf(" (at %s, where mutating admission changed the object)", name)
		}
		verdict.Errors = append(verdict.Errors, errs...)
	}
	if len(verdict.Errors) > 0 {
		return verdict, nil
	}
	whole, err := m.open(c.New.Hub)
	if err != nil {
		return verdict, err
	}
	if c.Old.Hub == nil {
		if verdict.Errors, err = m.validateCarried(ctx, c, whole); err != nil {
			return verdict, err
		}
	}
	verdict.Warnings, err = m.warnings(ctx, c, whole)
	return verdict, err
}

func (v *version) validate(ctx context.Context, c kind.Change, excused *kind.Views) (field.ErrorList, error) {
	validator, err := v.validator()
	if err != nil {
		return nil, err
	}
	var objects [3]schemacheck.Object
	for i, state := range []*kind.Views{c.New, c.Old, excused} {
		if state.Hub == nil {
			continue
		}
		hub, err := state.Unpacked()
		if err != nil {
			return nil, err
		}
		objects[i] = validator.Object(hub.(*Hub).Body.whole.At(v.gvk.Version), c.New.Hub)
	}
	return validator.ValidateBeyond(ctx, objects[0], objects[1], objects[2], c.Subresource), nil
}

// validateCarried judges what a new object's carriers have set, by the versions that show it.
func (m *Model) validateCarried(ctx context.Context, c kind.Change, whole *convert.Whole) (errs field.ErrorList, err error) {
	annotation := field.NewPath("metadata", "annotations").Key(carrier.SpecKey(m.kind.Group))
	for _, carried := range whole.Carried() {
		validator, err := m.versions[carried.Version].validator()
		if err != nil {
			return nil, err
		}
		with, without := validator.Object(whole.At(carried.Version), c.New.Hub), validator.Object(carried.Without, c.New.Hub)
		for _, cause := range validator.ValidateBeyond(ctx, with, nil, without, "") {
			errs = append(errs, field.Invalid(annotation, field.OmitValueType{}, fmt.Sprintf(
				"with what it holds, the object would be invalid at %s (%v): remove the annotation, or create the object at %s",
				carried.Version, cause, c.Recommend([]string{carried.Version}))))
		}
	}
	return errs, nil
}

// warnings returns a CRD's own, and one for each conversion that this write makes fail.
func (m *Model) warnings(ctx context.Context, c kind.Change, whole *convert.Whole) ([]string, error) {
	validator, err := m.versions[c.Version].validator()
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
