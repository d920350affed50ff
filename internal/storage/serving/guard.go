package serving

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	apistorage "k8s.io/apiserver/pkg/storage"

	"github.com/strata/strata/internal/kind"
)

// Guard wraps the resource's store. It refuses writes that would erase a field
// or that a live server could not read, and makes a failing read name its cause.
// It lies beneath the registry so that it sees every write, a graceful deletion too.
func (r *Resource) Guard(store apistorage.Interface) apistorage.Interface {
	return guardedStore{Interface: store, resource: r}
}

type guardedStore struct {
	apistorage.Interface
	resource *Resource
}

func (s guardedStore) Create(ctx context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	if err := s.resource.checkReaders(); err != nil {
		return err
	}
	return s.Interface.Create(ctx, key, obj, out, ttl)
}

func (s guardedStore) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *apistorage.Preconditions, update apistorage.UpdateFunc, cached runtime.Object,
) error {
	if err := s.resource.checkReaders(); err != nil {
		return err
	}
	guarded := func(old runtime.Object, meta apistorage.ResponseMeta) (runtime.Object, *uint64, error) {
		// An update may edit old in place.
		uid, name := old.(kind.Object).GetUID(), old.(kind.Object).GetName()
		// It goes first, as it may turn out to be a deletion, which is allowed.
		updated, ttl, err := update(old, meta)
		if _, suspect := s.resource.newer.Load(uid); err == nil && suspect {
			err = s.resource.checkFields(ctx, key, name, meta.ResourceVersion)
		}
		return updated, ttl, err
	}
	return s.resource.explainDamage(ctx, key, s.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, guarded, cached))
}

func (r *Resource) checkReaders() error {
	if reason := r.unreadBy.Load(); reason != nil {
		return apierrors.NewServiceUnavailable(*reason)
	}
	return nil
}

// etcdKey puts the prefix before one of the store's keys.
func (r *Resource) etcdKey(key string) string {
	return r.live.Prefix.Root() + strings.TrimPrefix(key, "/")
}

// checkFields refuses to replace a revision that has unknown fields. If etcd has
// moved on from it, the write fails its comparison and comes here again.
func (r *Resource) checkFields(ctx context.Context, key, name string, revision uint64) error {
	current, err := r.Get(ctx, r.etcdKey(key))
	if err != nil || current == nil || uint64(current.Revision) != revision || len(current.UnknownFields) == 0 {
		return err
	}
	// Not a conflict, which clients would retry in silence.
	return apierrors.NewForbidden(r.Kind.GroupResource(), name,
		fmt.Errorf("it is stored with %s; this write would erase them, so make it through a server whose build or files have them, or remove them with '%s storage migrate --drop-unknown-fields'",
			current.DescribeUnknown(), r.live.Catalog.Name))
}
