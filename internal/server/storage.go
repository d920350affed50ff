package server

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"

	"github.com/strata/strata/internal/endpoints/encoding"
	"github.com/strata/strata/internal/endpoints/watches"
	"github.com/strata/strata/internal/storage/watchcache"
)

// configureStorage says how each resource is kept in etcd.
func (s *instance) configureStorage(context.Context) error {
	s.etcd.StorageConfig.Transport.TracerProvider = s.config.TracerProvider
	// Upstream gives the health checks and the key layout.
	if err := s.etcd.ApplyTo(&s.config.Config); err != nil {
		return err
	}
	// A restart cannot bring etcd back, so its absence fails readiness alone.
	s.config.LivezChecks = slices.DeleteFunc(s.config.LivezChecks, func(check healthz.HealthChecker) bool { return check.Name() == "etcd" })
	caches := newCacheCheck(s.member, s.generic.StorageInitializationTimeout)
	s.config.AddReadyzChecks(caches)

	resources, cached := restOptions{}, watchcache.Decorator(s.etcdClient)
	for _, k := range s.catalog.Kinds {
		options, err := s.config.RESTOptionsGetter.GetRESTOptions(k.GroupResource(), k.New())
		if err != nil {
			return err
		}
		resource := s.member.Resource(k)
		resource.ApplyTo(options.StorageConfig)
		if s.etcd.EnableWatchCache {
			options.Decorator = cached
		}
		options.Decorator = wrapStorage(options.Decorator, func(store storage.Interface) storage.Interface { return watches.Supervise(store, k.NewList) })
		if s.identity != nil {
			options.Decorator = s.identity.Wrap(options.Decorator)
		}
		options.Decorator = wrapStorage(options.Decorator, resource.Guard)
		options.Decorator = wrapStorage(wrapStorage(options.Decorator, caches.add), s.reportOutages)
		options.Decorator = wrapStorage(options.Decorator, encoding.MarkInitialEvents)
		options.Decorator = wrapStorage(options.Decorator, s.adoptions[k.Group].Guard)
		resources[k.GroupResource()] = options
	}
	s.config.RESTOptionsGetter, s.endpoints.RESTOptions = resources, resources
	return nil
}

type restOptions map[schema.GroupResource]generic.RESTOptions

func (r restOptions) GetRESTOptions(resource schema.GroupResource, _ runtime.Object) (generic.RESTOptions, error) {
	options, ok := r[resource]
	if !ok {
		return options, fmt.Errorf("%s is not a declared resource", resource)
	}
	return options, nil
}

// wrapStorage passes each store that open makes through wrap.
func wrapStorage(open generic.StorageDecorator, wrap func(storage.Interface) storage.Interface) generic.StorageDecorator {
	return func(config *storagebackend.ConfigForResource, prefix string, key func(runtime.Object) (string, error),
		newObject, newList func() runtime.Object, attrs storage.AttrFunc, triggers storage.IndexerFuncs, indexers *cache.Indexers,
	) (storage.Interface, factory.DestroyFunc, error) {
		store, destroy, err := open(config, prefix, key, newObject, newList, attrs, triggers, indexers)
		if err != nil {
			return nil, destroy, err
		}
		return wrap(store), destroy, nil
	}
}
