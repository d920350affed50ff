package server

import (
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"

	"github.com/strata/strata/internal/etcd/embedded"
)

// deletingStore lets objects with finalizers be deleted from an embedded or
// bundled etcd that is full. It takes updates to mark one and to remove its
// finalizers, and that etcd keeps room for those.
type deletingStore struct{ storage.Interface }

func deleteWhenFull(store storage.Interface) storage.Interface { return deletingStore{store} }

func (s deletingStore) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object,
) error {
	deleting := false
	noting := func(old runtime.Object, meta storage.ResponseMeta) (runtime.Object, *uint64, error) {
		updated, ttl, err := update(old, meta)
		deleting = err == nil && updated.(metav1.Object).GetDeletionTimestamp() != nil
		return updated, ttl, err
	}
	err := s.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, noting, cached)
	if !errors.Is(err, rpctypes.ErrNoSpace) {
		return err
	}
	// That attempt may have started from a cached copy that is not yet marked. The
	// store answers an error here by reading the object from etcd and asking again.
	onlyDeleting := func(old runtime.Object, meta storage.ResponseMeta) (runtime.Object, *uint64, error) {
		if !deleting && old.(metav1.Object).GetDeletionTimestamp() == nil {
			return nil, nil, err
		}
		return update(old, meta)
	}
	return s.Interface.GuaranteedUpdate(embedded.ForDeletion(ctx), key, out, ignoreNotFound, preconditions, onlyDeleting, nil)
}
