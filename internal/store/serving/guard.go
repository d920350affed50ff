package serving

import (
	"bytes"
	"context"
	"errors"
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
	if err := s.resource.archiveDefinition(ctx); err != nil {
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
		uid := old.(kind.Object).GetUID()
		// It goes first, as it may turn out to be a deletion, which is allowed.
		updated, ttl, err := update(old, meta)
		if _, suspect := s.resource.newer.Load(uid); err == nil && suspect {
			updated, err = s.resource.protectUnknownFields(ctx, key, updated.(kind.Object), meta.ResourceVersion)
		}
		if err == nil {
			err = s.resource.archiveDefinition(ctx)
		}
		return updated, ttl, err
	}
	err := s.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, guarded, cached)
	if errors.Is(err, errUnchanged) {
		err = s.Interface.Get(ctx, key, apistorage.GetOptions{}, out)
	}
	return s.resource.explainDamage(ctx, key, err)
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

// errUnchanged ends an update that would store the same bytes again. The store cannot
// tell by itself, as it compares them with a cached object, which lacks the unknown fields.
var errUnchanged = errors.New("the update changes nothing")

// protectUnknownFields returns what to store for updated in the place of a revision that
// may have unknown fields. A write on the way to the object's deletion keeps them, and any
// other is refused. If etcd has moved on from that revision, the write fails its comparison
// and comes here again.
func (r *Resource) protectUnknownFields(ctx context.Context, key string, updated kind.Object, revision uint64) (runtime.Object, error) {
	current, err := r.Get(ctx, r.etcdKey(key))
	if err != nil || current == nil || uint64(current.Revision) != revision || len(current.UnknownFields) == 0 {
		return updated, err
	}
	if updated.GetDeletionTimestamp() != nil || len(updated.GetFinalizers()) < len(current.Hub.GetFinalizers()) {
		switch value, err := r.Format.EncodeKeeping(updated, current.Object, current.JSON); {
		case err != nil:
			return nil, err
		case bytes.Equal(value, current.JSON):
			return nil, errUnchanged
		case value != nil:
			return &encodedObject{Object: updated, value: value}, nil
		}
	}
	// Not a conflict, which clients would retry in silence.
	return nil, apierrors.NewForbidden(r.Kind.GroupResource(), updated.GetName(),
		fmt.Errorf("it is stored with %s; this write would erase them, so make it through a server whose build or files have them, or remove them with '%s storage migrate --drop-unknown-fields'",
			current.DescribeUnknown(), r.live.Catalog.Name))
}
