package schemacheck

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
)

// Versions judges a kind's writes by its schemas.
type Versions struct {
	Kind      *kind.Kind
	Validator func(version string) (*Validator, error)
	// Content returns what a version shows of an object, apart from its metadata.
	Content func(state *kind.Views, version string) (map[string]any, error)
	// Carried returns the versions at which a new object owes something to its
	// carriers, each with the content that it would have without them.
	Carried func(kind.Change) (map[string]map[string]any, error)
}

// Validate judges a write by the schema of its own version, and each edit of
// admission by that of its version. If all is well so far, as sound says and as
// it finds, what a create carries is judged by the versions that show it.
func (v Versions) Validate(ctx context.Context, c kind.Change, sound bool) field.ErrorList {
	// With one version, no other can have left a fault, and ratcheting is the whole rule.
	excused := v.Kind.Views(nil)
	if len(v.Kind.Versions) > 1 {
		excused = c.Old
	}
	errs := v.validate(ctx, c, c.Version, v.lazily(excused, c.Version))
	for _, version := range slices.Sorted(maps.Keys(c.AlsoEdited)) {
		for _, cause := range v.validate(ctx, c, version, v.lazily(c.AlsoEdited[version], version)) {
			cause.Detail += fmt.Sprintf(" (at %s, where mutating admission changed the object)", version)
			errs = append(errs, cause)
		}
	}
	if !sound || len(errs) > 0 || c.Old.Hub != nil {
		return errs
	}
	without, err := v.Carried(c)
	if err != nil {
		return internalError(err)
	}
	annotation := field.NewPath("metadata", "annotations").Key(carrier.SpecKey(v.Kind.Group))
	for _, version := range slices.Sorted(maps.Keys(without)) {
		causes := v.validate(ctx, c, version, func() (map[string]any, error) { return without[version], nil })
		if len(causes) == 0 && c.Served(version) && v.showsAll(c.New, version) {
			// The object may well have been written there, however strict the other versions are.
			return nil
		}
		for _, cause := range causes {
			errs = append(errs, field.Invalid(annotation, field.OmitValueType{}, fmt.Sprintf(
				"with what it holds, the object would be invalid at %s (%v): remove the annotation, or create the object at %s",
				version, cause, c.Recommend([]string{version}))))
		}
	}
	return errs
}

func (v Versions) showsAll(state *kind.Views, version string) bool {
	view, err := state.At(version)
	return err == nil && !slices.ContainsFunc(carrier.Keys(v.Kind.Group), func(key string) bool { return view.GetAnnotations()[key] != "" })
}

// content is asked for only when it is needed. It gives nil for an object that does not exist.
type content func() (map[string]any, error)

func (v Versions) lazily(state *kind.Views, version string) content {
	return func() (map[string]any, error) {
		if state.Hub == nil {
			return nil, nil
		}
		return v.Content(state, version)
	}
}

func (v Versions) validate(ctx context.Context, c kind.Change, version string, excused content) field.ErrorList {
	validator, err := v.Validator(version)
	if err != nil {
		return internalError(err)
	}
	object := func(of content) Object {
		fields, failure := of()
		if err = cmp.Or(err, failure); fields == nil {
			return nil
		}
		return validator.Object(fields, c.New.Hub)
	}
	obj, old := object(v.lazily(c.New, version)), object(v.lazily(c.Old, version))
	if err != nil {
		return internalError(err)
	}
	errs := validator.Validate(ctx, obj, old, c.Subresource)
	if len(errs) > 0 {
		errs = validator.beyond(ctx, errs, obj, old, object(excused))
	}
	if err != nil {
		return internalError(err)
	}
	return errs
}

func internalError(err error) field.ErrorList {
	return field.ErrorList{field.InternalError(field.NewPath("spec"), err)}
}
