package store

import (
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"

	"github.com/strata/strata/internal/etcd/embedded"
	"github.com/strata/strata/internal/store/atrest"
)

// deletingStore lets objects with finalizers be deleted from an embedded or
// bundled etcd that is full. It takes updates to mark one and to remove its
// finalizers, and that etcd keeps room for those.
type deletingStore struct{ storage.Interface }

func isBeingDeleted(obj runtime.Object) bool {
	own := *obj.(*atrest.Object)
	return own.Name != "" && own.LoadMetadata() == nil && own.DeletionTimestamp != nil
}

func (s deletingStore) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object,
) error {
	var refused runtime.Object
	noting := func(old runtime.Object, meta storage.ResponseMeta) (runtime.Object, *uint64, error) {
		updated, ttl, err := update(old, meta)
		if refused = nil; err == nil {
			refused = updated
		}
		return updated, ttl, err
	}
	err := s.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, noting, cached)
	if !errors.Is(err, rpctypes.ErrNoSpace) {
		return err
	}
	deleting := refused != nil && isBeingDeleted(refused)
	// That attempt may have started from a cached copy that is not yet marked. The
	// store answers an error here by reading the object from etcd and asking again.
	onlyDeleting := func(old runtime.Object, meta storage.ResponseMeta) (runtime.Object, *uint64, error) {
		if !deleting && !isBeingDeleted(old) {
			return nil, nil, err
		}
		return update(old, meta)
	}
	return s.Interface.GuaranteedUpdate(embedded.ForDeletion(ctx), key, out, ignoreNotFound, preconditions, onlyDeleting, nil)
}
