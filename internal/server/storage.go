package server

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"

	"github.com/strata/strata/internal/endpoints/encoding"
	"github.com/strata/strata/internal/endpoints/watches"
	"github.com/strata/strata/internal/store/etcdstore"
	"github.com/strata/strata/internal/store/watchcache"
)

// configureStorage says how each resource is kept in etcd.
func (s *instance) configureStorage(context.Context) error {
	// Upstream gives the key layout. Its health checks would each use a connection of their own.
	s.etcd.SkipHealthEndpoints = true
	if err := s.etcd.ApplyTo(&s.config.Config); err != nil {
		return err
	}
	// A restart cannot bring etcd back, so its absence fails readiness alone.
	reachable := s.etcdCheck("etcd", s.etcd.StorageConfig.HealthcheckTimeout)
	s.config.HealthzChecks = append(s.config.HealthzChecks, reachable)
	s.config.AddReadyzChecks(reachable, s.etcdCheck("etcd-readiness", s.etcd.StorageConfig.ReadycheckTimeout))
	caches := newCacheCheck(s.member, s.generic.StorageInitializationTimeout)
	s.config.AddReadyzChecks(caches)

	stores := etcdstore.New(s.etcdClient, s.etcd.StorageConfig.CompactionInterval)
	s.onExit(stores.Close)
	open := generic.StorageDecorator(stores.Open)
	if s.etcd.EnableWatchCache {
		open = watchcache.Decorator(open, s.etcdClient)
	}

	resources := restOptions{}
	for _, k := range s.catalog.Kinds {
		options, err := s.config.RESTOptionsGetter.GetRESTOptions(k.GroupResource(), k.New())
		if err != nil {
			return err
		}
		resource := s.member.Resource(k)
		resource.ApplyTo(options.StorageConfig)
		options.Decorator = wrapStorage(open, func(store storage.Interface) storage.Interface { return watches.Supervise(store, k.NewList) })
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
