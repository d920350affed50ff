package store

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"

	"github.com/strata/strata/internal/store/membership"
)

// readableStore refuses a write that others could not read: a live server that lacks its
// version or its key, or a later one, while etcd lacks the definition that the value names.
type readableStore struct {
	storage.Interface
	resource *membership.Resource
}

func (s readableStore) Create(ctx context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	if err := s.resource.CheckReaders(); err != nil {
		return err
	}
	if err := s.resource.ArchiveDefinition(ctx); err != nil {
		return err
	}
	return s.Interface.Create(ctx, key, obj, out, ttl)
}

func (s readableStore) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object,
) error {
	if err := s.resource.CheckReaders(); err != nil {
		return err
	}
	archiving := func(old runtime.Object, meta storage.ResponseMeta) (runtime.Object, *uint64, error) {
		// This goes first, as it may turn out to be a deletion, which needs no definition.
		updated, ttl, err := update(old, meta)
		if err == nil {
			err = s.resource.ArchiveDefinition(ctx)
		}
		return updated, ttl, err
	}
	return s.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, archiving, cached)
}
