// Package watchcache sets up the watch cache of k8s.io/apiserver for a resource,
// and gets more out of it: it bounds its history in bytes, reads the pages of a
// list ahead, and answers gets from it once etcd has confirmed that it is current.
package watchcache

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/cacher"
	"k8s.io/klog/v2"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/store/atrest"
	"github.com/strata/strata/internal/store/etcdstore"
	"github.com/strata/strata/internal/upstream"
)

// Open returns a resource's store with a watch cache before it. reader must read the factory's etcd.
func Open(factory *etcdstore.Factory, resource etcdstore.Resource, reader *etcd.SharedReader) (_ storage.Interface, closeStore func(), _ error) {
	history := &history{}
	direct, closeDirect, err := factory.Open(resource, countingCodec{resource.Codec, history})
	if err != nil {
		return nil, nil, err
	}
	cache, err := cacher.NewCacherFromConfig(cacher.Config{
		Storage: direct, Versioner: direct.Versioner(), Codec: resource.Codec,
		GroupResource: resource.GroupResource, ResourcePrefix: resource.Path(), EventsHistoryWindow: cacher.DefaultEventFreshDuration,
		NewFunc: resource.New, NewListFunc: resource.NewList, GetAttrsFunc: atrest.Attributes,
		KeyFunc: func(obj runtime.Object) (string, error) { return resource.Key(obj.(*atrest.Object)), nil },
	})
	if err != nil {
		closeDirect()
		return nil, nil, err
	}
	events, err := upstream.EventRingOf(cache)
	if err != nil {
		klog.ErrorS(err, "The watch history is not bounded in bytes", "resource", resource.GroupResource)
	}
	history.bound(events)
	both := cacher.NewCacheDelegator(cache, direct)
	pages := &pagingStore{Interface: both, cache: cache, resource: resource}
	return confirmingStore{Interface: pages, reader: reader, resource: resource}, sync.OnceFunc(func() {
		both.Stop()
		cache.Stop()
		closeDirect()
	}), nil
}
