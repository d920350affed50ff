// Package watches ends the watches that could otherwise hang in silence: those
// that start in the future, and those whose client has stopped reading.
package watches

import (
	"context"
	"fmt"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/feature"
	"k8s.io/utils/ptr"
)

// Supervise wraps a resource's watch cache. It ends a watch from a revision that
// etcd has not reached, and shows a Closer how far each watcher is behind.
func Supervise(store storage.Interface, newList func() runtime.Object) storage.Interface {
	return supervisedStore{store, newList}
}

type supervisedStore struct {
	storage.Interface
	newList func() runtime.Object
}

func (s supervisedStore) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	// A watch that sends initial events is refused by the cache itself.
	wanted, err := s.Versioner().ParseResourceVersion(options.ResourceVersion)
	if err == nil && wanted > 0 && !ptr.Deref(options.SendInitialEvents, false) && wanted > s.cachedRevision(ctx, key) {
		current, err := s.GetCurrentResourceVersion(ctx)
		if err != nil {
			return nil, err
		}
		if wanted > current {
			return expired(wanted, current), nil
		}
	}
	// On an etcd that reports no progress, a plain watch would wait in vain for the cache to be current.
	if ptr.Deref(options.SendInitialEvents, false) && !options.Predicate.AllowWatchBookmarks && wanted == 0 &&
		!feature.DefaultFeatureSupportChecker.Supports(storage.RequestWatchProgress) {
		options.SendInitialEvents, options.ResourceVersionMatch = nil, ""
	}
	events, err := s.Interface.Watch(ctx, key, options)
	if w, ok := ctx.Value(watcherKey{}).(*watcher); ok && err == nil {
		w.queue.Store(new(events.ResultChan()))
	}
	return events, err
}

// GetList drops the advice to retry a list from such a revision. That is a
// reflector's next step, and it would try ten times before it starts afresh.
func (s supervisedStore) GetList(ctx context.Context, key string, options storage.ListOptions, list runtime.Object) error {
	err := s.Interface.GetList(ctx, key, options, list)
	if !storage.IsTooLargeResourceVersion(err) {
		return err
	}
	wanted, _ := s.Versioner().ParseResourceVersion(options.ResourceVersion)
	if current, etcdErr := s.GetCurrentResourceVersion(ctx); etcdErr == nil && wanted > current {
		return storage.NewTooLargeResourceVersionError(wanted, current, 0)
	}
	return err
}

// cachedRevision spares most watches a call to etcd, and so lets them resume
// while it is away. It returns 0 if the cache cannot tell.
func (s supervisedStore) cachedRevision(ctx context.Context, key string) uint64 {
	list := s.newList()
	// No object has this name.
	if s.GetList(ctx, path.Join(key, "%"), storage.ListOptions{ResourceVersion: "0", Predicate: storage.Everything}, list) != nil {
		return 0
	}
	listMeta, err := meta.ListAccessor(list)
	if err != nil {
		return 0
	}
	revision, _ := s.Versioner().ParseResourceVersion(listMeta.GetResourceVersion())
	return revision
}

// expired is a watch that ends with 410, on which every client library lists again.
func expired(wanted, current uint64) watch.Interface {
	reason := apierrors.NewResourceExpired(fmt.Sprintf(
		"too large resource version: %d (current: %d); it comes from another server or from before a restore, so list again", wanted, current))
	events := make(chan watch.Event, 1)
	events <- watch.Event{Type: watch.Error, Object: &reason.ErrStatus}
	close(events)
	return watch.NewProxyWatcher(events)
}
