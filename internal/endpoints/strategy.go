package endpoints

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"

	"github.com/strata/strata/internal/write"
)

// resultStrategy makes the generic store write a call's result as it is. All
// that a strategy does has been done by then.
type resultStrategy struct {
	write.NoStrategy
	*call
}

func (c *call) storeOfResult() *genericregistry.Store {
	store := *c.store
	store.Storage.Storage = c.chain.Hubs(&c.write)
	store.CreateStrategy, store.UpdateStrategy = resultStrategy{call: c}, resultStrategy{call: c}
	return &store
}

func (s resultStrategy) NamespaceScoped() bool { return !s.kind.ClusterScoped }

func (s resultStrategy) ObjectKinds(obj runtime.Object) ([]schema.GroupVersionKind, bool, error) {
	return s.config.Catalog.Scheme.ObjectKinds(obj)
}

// PrepareForCreate and PrepareForUpdate undo what the store has just reset.
func (s resultStrategy) PrepareForCreate(context.Context, runtime.Object) {
	s.result.Object.SetUID(s.result.ReadBack.GetUID())
	s.result.Object.SetCreationTimestamp(s.result.ReadBack.GetCreationTimestamp())
	s.result.Object.SetGeneration(s.result.ReadBack.GetGeneration())
}

func (s resultStrategy) PrepareForUpdate(context.Context, runtime.Object, runtime.Object) {
	s.result.Object.SetGeneration(s.result.ReadBack.GetGeneration())
}

func (resultStrategy) Validate(context.Context, runtime.Object) field.ErrorList { return nil }

func (resultStrategy) ValidateUpdate(_ context.Context, _, _ runtime.Object) field.ErrorList {
	return nil
}
