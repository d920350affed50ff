// Package watchcache sets up the watch cache of k8s.io/apiserver for a resource,
// and gets more out of it: it bounds its history in bytes, reads the pages of a
// list ahead, and answers gets from it once etcd has confirmed that it is current.
package watchcache

import (
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/cacher"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/strata/strata/internal/etcd/layout"
)

// Decorator puts a watch cache before the stores that open makes. etcd must be the one that they use.
func Decorator(open generic.StorageDecorator, etcd clientv3.KV) generic.StorageDecorator {
	revisions := &revisionReader{etcd: etcd}
	return func(config *storagebackend.ConfigForResource, prefix string, key func(runtime.Object) (string, error),
		newObject, newList func() runtime.Object, attrs storage.AttrFunc, triggers storage.IndexerFuncs, indexers *cache.Indexers,
	) (storage.Interface, factory.DestroyFunc, error) {
		counted, codec := *config, &cacheCodec{Codec: config.Codec}
		counted.Codec = codec
		direct, closeDirect, err := open(&counted, prefix, key, newObject, newList, attrs, triggers, indexers)
		if err != nil {
			return nil, nil, err
		}
		watchCache, err := cacher.NewCacherFromConfig(cacher.Config{
			Storage:       direct,
			GroupResource: config.GroupResource, ResourcePrefix: prefix, EventsHistoryWindow: config.EventsHistoryWindow,
			Codec: config.Codec, Versioner: direct.Versioner(),
			NewFunc: newObject, NewListFunc: newList, KeyFunc: key, GetAttrsFunc: attrs, IndexerFuncs: triggers, Indexers: indexers,
		})
		if err != nil {
			closeDirect()
			return nil, nil, err
		}
		events, err := ringOf(watchCache)
		if err != nil {
			klog.ErrorS(err, "The watch history is not bounded in bytes", "resource", config.GroupResource)
		}
		codec.history.bound(events)
		both := cacher.NewCacheDelegator(watchCache, direct)
		pages := &pagingStore{Interface: both, cache: watchCache, key: key, newList: newList}
		store := confirmingStore{Interface: pages, revisions: revisions, root: layout.Prefix(config.Prefix).Root(), newObject: newObject}
		return store, sync.OnceFunc(func() {
			both.Stop()
			watchCache.Stop()
			closeDirect()
		}), nil
	}
}
