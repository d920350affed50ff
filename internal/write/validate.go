package write

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/handlers/fieldmanager"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/objectpath"
)

// validate sets the metadata of new that the server keeps, such as the uid and the generation, and
// then checks it. It reads old, alsoEdited and refusals, which it reports with its own errors.
// On create it replaces new if the version has a default status.
func (a *attempt) validate(ctx context.Context) error {
	ctx = request.WithNamespace(ctx, a.Namespace)
	obj, old := a.new.Hub, a.old.Hub
	if old == nil {
		rest.WipeObjectMetaSystemFields(obj)
		rest.FillObjectMetaSystemFields(obj)
		if err := rest.BeforeCreate(strategy{attempt: a}, ctx, obj); err != nil {
			return err
		}
		return a.defaultStatus()
	}
	obj.SetResourceVersion(old.GetResourceVersion())
	if err := rest.BeforeUpdate(strategy{attempt: a}, ctx, obj, old); err != nil {
		return err
	}
	// A write that would change nothing but the times in managedFields is no write.
	_, err := fieldmanager.IgnoreManagedFieldsTimestampsTransformer(ctx, obj, old)
	return err
}

// defaultStatus gives a new object the default status of the version that created it.
// Otherwise the next read would add a default, and which one would depend on the storage version.
func (a *attempt) defaultStatus() error {
	if !a.version.HasStatus || !a.defaultsStatus[a.Version] {
		return nil
	}
	view, err := a.new.At(a.Version)
	if err != nil {
		return err
	}
	view = view.DeepCopyObject().(kind.Object)
	a.kind.Default(view)
	hub, err := a.kind.Replace(view, a.Version, a.new)
	a.new = a.kind.Views(hub)
	return err
}

// NamespaceScoped is part of a strategy.
func (a *attempt) NamespaceScoped() bool { return !a.kind.ClusterScoped }

// strategy is an attempt in the form that rest.BeforeCreate and rest.BeforeUpdate take.
type strategy struct {
	*attempt
	NoStrategy
}

func (s strategy) ObjectKinds(runtime.Object) ([]schema.GroupVersionKind, bool, error) {
	return []schema.GroupVersionKind{s.kind.GroupVersion(s.Version).WithKind(s.kind.Name)}, false, nil
}

func (s strategy) PrepareForCreate(context.Context, runtime.Object) { s.new.Hub.SetGeneration(1) }

func (s strategy) PrepareForUpdate(context.Context, runtime.Object, runtime.Object) {
	if obj, old := s.new.Hub, s.old.Hub; !s.kind.SameSpec(obj, old) || !s.version.HasStatus && !s.kind.SameStatus(obj, old) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}
}

func (s strategy) Validate(ctx context.Context, _ runtime.Object) field.ErrorList {
	return append(s.metadataErrors(), s.ValidateUpdate(ctx, nil, nil)...)
}

// ValidateUpdate leaves metadata to its caller.
func (s strategy) ValidateUpdate(ctx context.Context, _, _ runtime.Object) field.ErrorList {
	verdict := s.kind.Validate(ctx, s.change())
	s.warn(verdict.Warnings...)
	return firstCauses(s.withRefusals(verdict.Errors))
}

func (a *attempt) metadataErrors() field.ErrorList {
	validateName := a.kind.ValidateName
	if validateName == nil {
		validateName = func(string, bool) []string { return nil }
	}
	return apivalidation.ValidateObjectMetaAccessor(a.new.Hub, a.NamespaceScoped(), validateName, field.NewPath("metadata"))
}

// withRefusals returns the refusals, followed by those of errs that do not merely repeat one.
func (a *attempt) withRefusals(errs field.ErrorList) field.ErrorList {
	return slices.Concat(a.refusals, slices.DeleteFunc(errs, func(err *field.Error) bool {
		return slices.ContainsFunc(a.refusals, func(refusal *field.Error) bool { return repeats(err, refusal) })
	}))
}

// repeats reports whether err says what known does, of the same field or its parent.
func repeats(err, known *field.Error) bool {
	return err.Type == known.Type && objectpath.Within(known.Field, err.Field)
}

func (a *attempt) invalid(errs field.ErrorList) error {
	return apierrors.NewInvalid(a.kind.GroupKind(), a.Name, firstCauses(errs))
}

func firstCauses(errs field.ErrorList) field.ErrorList {
	if len(errs) <= kind.MaxCauses {
		return errs
	}
	return append(errs[:kind.MaxCauses], &field.Error{Type: field.ErrorTypeInvalid, Field: errs[kind.MaxCauses].Field, BadValue: field.OmitValueType{},
		Detail: fmt.Sprintf("%d more errors are not listed", len(errs)-kind.MaxCauses)})
}

// NoStrategy has the methods of a registry's strategy that have nothing to do here.
type NoStrategy struct{}

func (NoStrategy) Recognizes(schema.GroupVersionKind) bool                          { return false }
func (NoStrategy) GenerateName(base string) string                                  { return base }
func (NoStrategy) AllowCreateOnUpdate(context.Context) bool                         { return false }
func (NoStrategy) AllowUnconditionalUpdate(context.Context) bool                    { return true }
func (NoStrategy) Canonicalize(runtime.Object)                                      {}
func (NoStrategy) WarningsOnCreate(context.Context, runtime.Object) []string        { return nil }
func (NoStrategy) WarningsOnUpdate(_ context.Context, _, _ runtime.Object) []string { return nil }
