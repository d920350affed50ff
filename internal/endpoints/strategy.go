package endpoints

import (
	"context"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage/names"

	"github.com/strata/strata/internal/kind"
)

var (
	_ rest.RESTCreateStrategy = &write{}
	_ rest.RESTUpdateStrategy = &write{}
)

func (w *write) NamespaceScoped() bool                         { return !w.kind.ClusterScoped }
func (w *write) AllowCreateOnUpdate(context.Context) bool      { return false }
func (w *write) AllowUnconditionalUpdate(context.Context) bool { return true }
func (w *write) Canonicalize(runtime.Object)                   {}

func (w *write) GenerateName(base string) string { return names.SimpleNameGenerator.GenerateName(base) }

func (w *write) WarningsOnCreate(context.Context, runtime.Object) []string { return nil }

func (w *write) WarningsOnUpdate(_ context.Context, _, _ runtime.Object) []string { return nil }

// PrepareForCreate confines the write again, as admission has had its turn since.
func (w *write) PrepareForCreate(_ context.Context, obj runtime.Object) {
	w.confine(obj.(kind.Object), nil)
	obj.(kind.Object).SetGeneration(1)
}

func (w *write) PrepareForUpdate(_ context.Context, updated, stored runtime.Object) {
	obj, old := updated.(kind.Object), stored.(kind.Object)
	w.confine(obj, old)
	if !w.kind.SameSpec(obj, old) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}
}

func (w *write) Validate(_ context.Context, created runtime.Object) field.ErrorList {
	obj := created.(kind.Object)
	errs, _ := w.validate(obj, nil)
	return append(apivalidation.ValidateObjectMetaAccessor(obj, w.NamespaceScoped(), w.kind.ValidateName, field.NewPath("metadata")), errs...)
}

// ValidateUpdate leaves metadata to the store.
func (w *write) ValidateUpdate(_ context.Context, obj, old runtime.Object) field.ErrorList {
	errs, _ := w.validate(obj.(kind.Object), old.(kind.Object))
	return errs
}
