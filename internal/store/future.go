package store

import (
	"context"
	"fmt"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/feature"
	"k8s.io/apiserver/pkg/util/flowcontrol"
	"k8s.io/utils/ptr"

	"github.com/strata/strata/internal/store/atrest"
)

// futureRevisionStore ends a watch from a revision that etcd has not reached, which would hang in silence.
type futureRevisionStore struct {
	storage.Interface
	objects *atrest.Codec
}

func (s futureRevisionStore) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	// A watch that sends initial events is refused by the cache itself.
	wanted, err := s.Versioner().ParseResourceVersion(options.ResourceVersion)
	if err == nil && wanted > 0 && !ptr.Deref(options.SendInitialEvents, false) && wanted > s.cachedRevision(ctx, key) {
		current, err := s.GetCurrentResourceVersion(ctx)
		if err != nil {
			return nil, err
		}
		if wanted > current {
			return expiredWatch(ctx, fmt.Sprintf(
				"too large resource version: %d (current: %d); it comes from another server or from before a restore, so list again", wanted, current)), nil
		}
	}
	// On an etcd that reports no progress, a plain watch would wait in vain for the cache to be current.
	if ptr.Deref(options.SendInitialEvents, false) && !options.Predicate.AllowWatchBookmarks && wanted == 0 &&
		!feature.DefaultFeatureSupportChecker.Supports(storage.RequestWatchProgress) {
		options.SendInitialEvents, options.ResourceVersionMatch = nil, ""
	}
	return s.Interface.Watch(ctx, key, options)
}

// GetList drops the advice to retry a list from such a revision. That is a
// reflector's next step, and it would try ten times before it starts afresh.
func (s futureRevisionStore) GetList(ctx context.Context, key string, options storage.ListOptions, list runtime.Object) error {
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
func (s futureRevisionStore) cachedRevision(ctx context.Context, key string) uint64 {
	list := s.objects.NewList()
	// No object has this name.
	if s.GetList(ctx, path.Join(key, "%"), storage.ListOptions{ResourceVersion: "0", Predicate: storage.Everything}, list) != nil {
		return 0
	}
	revision, _ := s.Versioner().ParseResourceVersion(list.(*atrest.List).ResourceVersion)
	return revision
}

// expiredWatch ends with 410, on which every client library lists again.
func expiredWatch(ctx context.Context, message string) watch.Interface {
	flowcontrol.WatchInitialized(ctx)
	reason := apierrors.NewResourceExpired(message)
	events := make(chan watch.Event, 1)
	events <- watch.Event{Type: watch.Error, Object: &reason.ErrStatus}
	close(events)
	return watch.NewProxyWatcher(events)
}
