package identity

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"

	"github.com/strata/strata/internal/store/watchcache"
)

// watchPatience lets a watch start from the cache while etcd is away.
const watchPatience = time.Second

// Wrap guards the stores that open makes. etcd can be replaced under a running
// server, so besides heeding the last check, a store asks etcd again before it
// says that something is absent and before it creates anything.
func (g *Guard) Wrap(open generic.StorageDecorator) generic.StorageDecorator {
	return func(config *storagebackend.ConfigForResource, prefix string, key func(runtime.Object) (string, error),
		newObject, newList func() runtime.Object, attrs storage.AttrFunc, triggers storage.IndexerFuncs, indexers *cache.Indexers,
	) (storage.Interface, factory.DestroyFunc, error) {
		s := &guardedStore{guard: g, group: config.GroupResource.Group, destroy: func() {}}
		s.open = func() (storage.Interface, factory.DestroyFunc, error) {
			return open(config, prefix, key, newObject, newList, attrs, triggers, indexers)
		}
		g.stores = append(g.stores, s)
		return s, s.close, s.reopen()
	}
}

type guardedStore struct {
	guard   *Guard
	group   string
	current atomic.Pointer[storage.Interface]

	mu sync.Mutex
	// open is nil once the store is closed.
	open    func() (storage.Interface, factory.DestroyFunc, error)
	destroy factory.DestroyFunc
}

// reopen replaces the store and its watch cache, which ends its watches.
func (s *guardedStore) reopen() error {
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

func (s *guardedStore) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.destroy()
	s.open, s.destroy = nil, func() {}
}

func (s *guardedStore) store() storage.Interface { return *s.current.Load() }

// call runs a request. absent reports whether its answer rests on what etcd lacks.
func (s *guardedStore) call(ctx context.Context, request func(storage.Interface) error, absent func(error) bool) error {
	if err := s.guard.Err(); err != nil {
		return err
	}
	err := request(s.store())
	if absent(err) || (err != nil && s.guard.Err() != nil) {
		if refusal := s.guard.verify(ctx, s.group); refusal != nil {
			return refusal
		}
	}
	return err
}

// notFound includes a failed precondition, which an absent object causes too.
func notFound(err error) bool { return storage.IsNotFound(err) || storage.IsInvalidObj(err) }

func (s *guardedStore) Get(ctx context.Context, key string, options storage.GetOptions, out runtime.Object) error {
	return s.call(ctx, func(store storage.Interface) error { return store.Get(ctx, key, options, out) }, notFound)
}

func (s *guardedStore) GetList(ctx context.Context, key string, options storage.ListOptions, list runtime.Object) error {
	// etcd was asked for the request that read such a page.
	ctx, readEarlier := watchcache.NoteReadEarlier(ctx)
	return s.call(ctx, func(store storage.Interface) error { return store.GetList(ctx, key, options, list) },
		func(err error) bool {
			return err == nil && !*readEarlier && (options.ResourceVersion == "" || meta.LenList(list) == 0)
		})
}

func (s *guardedStore) Create(ctx context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	if err := s.guard.verify(ctx, s.group); err != nil {
		return err
	}
	return s.store().Create(ctx, key, obj, out, ttl)
}

func (s *guardedStore) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object,
) error {
	guarded := func(old runtime.Object, found storage.ResponseMeta) (runtime.Object, *uint64, error) {
		if found.ResourceVersion == 0 {
			if err := s.guard.verify(ctx, s.group); err != nil {
				return nil, nil, err
			}
		}
		return update(old, found)
	}
	return s.call(ctx, func(store storage.Interface) error {
		return store.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, guarded, cached)
	}, notFound)
}

func (s *guardedStore) Delete(ctx context.Context, key string, out runtime.Object, preconditions *storage.Preconditions,
	validate storage.ValidateObjectFunc, cached runtime.Object, options storage.DeleteOptions,
) error {
	return s.call(ctx, func(store storage.Interface) error {
		return store.Delete(ctx, key, out, preconditions, validate, cached, options)
	}, notFound)
}

func (s *guardedStore) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	asking, cancel := context.WithTimeout(ctx, watchPatience)
	defer cancel()
	if s.guard.verify(asking, s.group) != nil && s.guard.Err() != nil {
		return nil, s.guard.Err()
	}
	return s.store().Watch(ctx, key, options)
}

func (s *guardedStore) Versioner() storage.Versioner { return s.store().Versioner() }
func (s *guardedStore) ReadinessCheck() error        { return s.store().ReadinessCheck() }
func (s *guardedStore) CompactRevision() int64       { return s.store().CompactRevision() }

func (s *guardedStore) Stats(ctx context.Context) (storage.Stats, error) { return s.store().Stats(ctx) }

func (s *guardedStore) RequestWatchProgress(ctx context.Context) error {
	return s.store().RequestWatchProgress(ctx)
}

func (s *guardedStore) GetCurrentResourceVersion(ctx context.Context) (uint64, error) {
	return s.store().GetCurrentResourceVersion(ctx)
}

func (s *guardedStore) EnableResourceSizeEstimation(keys storage.KeysFunc) error {
	return s.store().EnableResourceSizeEstimation(keys)
}
