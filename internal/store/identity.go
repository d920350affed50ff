package store

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/store/atrest"
)

// watchCheckTimeout lets a watch start from the cache while etcd is away.
const watchCheckTimeout = time.Second

// opener makes a store, and the function that closes it.
type opener func() (storage.Interface, func(), error)

func (g *IdentityGuard) guard(k *kind.Kind, open opener) opener {
	return func() (storage.Interface, func(), error) {
		s := &identityStore{guard: g, kind: k, open: open, destroy: func() {}}
		g.stores = append(g.stores, s)
		return s, s.close, s.reopen()
	}
}

// etcdGuard knows whether an etcd is the right one: an IdentityGuard the main etcd, and an OverrideGuard a resource's own.
type etcdGuard interface {
	// Err gives the last verdict, and verify asks etcd for a new one.
	Err() error
	verify(ctx context.Context, k *kind.Kind) error
}

// identityStore serves nothing from an etcd that its guard refuses. etcd can be
// replaced under a running server, so besides heeding the guard's last check, it asks
// etcd again before it says that something is absent and before it creates anything.
type identityStore struct {
	guard   etcdGuard
	kind    *kind.Kind
	current atomic.Pointer[storage.Interface]

	mu sync.Mutex
	// open is nil once the store is closed.
	open    opener
	destroy func()
}

// reopen replaces the store and its watch cache, which ends its watches.
func (s *identityStore) reopen() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		return nil
	}
	store, destroy, err := s.open()
	if err != nil {
		return err
	}
	s.current.Store(&store)
	s.destroy()
	s.destroy = destroy
	return nil
}

func (s *identityStore) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.destroy()
	s.open, s.destroy = nil, func() {}
}

func (s *identityStore) store() storage.Interface { return *s.current.Load() }

// call runs a request. absent reports whether its answer rests on what etcd lacks.
func (s *identityStore) call(ctx context.Context, request func(storage.Interface) error, absent func(error) bool) error {
	if err := s.guard.Err(); err != nil {
		return err
	}
	err := request(s.store())
	if absent(err) || (err != nil && s.guard.Err() != nil) {
		if refusal := s.guard.verify(ctx, s.kind); refusal != nil {
			return refusal
		}
	}
	return err
}

// notFound includes a failed precondition, which an absent object causes too.
func notFound(err error) bool { return storage.IsNotFound(err) || storage.IsInvalidObj(err) }

func (s *identityStore) Get(ctx context.Context, key string, options storage.GetOptions, out runtime.Object) error {
	return s.call(ctx, func(store storage.Interface) error { return store.Get(ctx, key, options, out) }, notFound)
}

func (s *identityStore) GetList(ctx context.Context, key string, options storage.ListOptions, list runtime.Object) error {
	return s.call(ctx, func(store storage.Interface) error { return store.GetList(ctx, key, options, list) },
		func(err error) bool {
			// Only the last page of a list says that there is nothing else.
			page := list.(*atrest.List)
			return err == nil && page.Continue == "" && (options.ResourceVersion == "" || len(page.Items) == 0)
		})
}

func (s *identityStore) Create(ctx context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	if err := s.guard.verify(ctx, s.kind); err != nil {
		return err
	}
	return s.store().Create(ctx, key, obj, out, ttl)
}

func (s *identityStore) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object,
) error {
	guarded := func(old runtime.Object, found storage.ResponseMeta) (runtime.Object, *uint64, error) {
		if found.ResourceVersion == 0 {
			if err := s.guard.verify(ctx, s.kind); err != nil {
				return nil, nil, err
			}
		}
		return update(old, found)
	}
	return s.call(ctx, func(store storage.Interface) error {
		return store.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, guarded, cached)
	}, notFound)
}

func (s *identityStore) Delete(ctx context.Context, key string, out runtime.Object, preconditions *storage.Preconditions,
	validate storage.ValidateObjectFunc, cached runtime.Object, options storage.DeleteOptions,
) error {
	return s.call(ctx, func(store storage.Interface) error {
		return store.Delete(ctx, key, out, preconditions, validate, cached, options)
	}, notFound)
}

func (s *identityStore) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	asking, cancel := context.WithTimeout(ctx, watchCheckTimeout)
	defer cancel()
	if s.guard.verify(asking, s.kind) != nil && s.guard.Err() != nil {
		return nil, s.guard.Err()
	}
	return s.store().Watch(ctx, key, options)
}

func (s *identityStore) Versioner() storage.Versioner { return s.store().Versioner() }
func (s *identityStore) ReadinessCheck() error        { return s.store().ReadinessCheck() }
func (s *identityStore) CompactRevision() int64       { return s.store().CompactRevision() }

func (s *identityStore) Stats(ctx context.Context) (storage.Stats, error) {
	return s.store().Stats(ctx)
}

func (s *identityStore) RequestWatchProgress(ctx context.Context) error {
	return s.store().RequestWatchProgress(ctx)
}

func (s *identityStore) GetCurrentResourceVersion(ctx context.Context) (uint64, error) {
	return s.store().GetCurrentResourceVersion(ctx)
}

func (s *identityStore) EnableResourceSizeEstimation(keys storage.KeysFunc) error {
	return s.store().EnableResourceSizeEstimation(keys)
}
