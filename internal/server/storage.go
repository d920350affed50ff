package server

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"

	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/etcd/overrides"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/store"
)

// configureStorage says how each resource's store is opened, and adds the health checks of storage.
func (s *instance) configureStorage(ctx context.Context) error {
	guards := map[schema.GroupResource]*store.OverrideGuard{}
	for resource, client := range s.clients.Overrides {
		placement := overrides.Placement{Clients: s.clients, Prefix: layout.Prefix(s.etcd.StorageConfig.Prefix), Resource: resource}
		guard, err := store.NewOverrideGuard(ctx, placement, s.etcds[client], s.log)
		if err != nil {
			return err
		}
		guards[resource] = guard
		s.background(guard.Run)
	}
	s.addEtcdChecks()
	caches := newCacheCheck(s.member, s.generic.StorageInitializationTimeout)
	s.config.AddReadyzChecks(caches)

	s.endpoints.RESTOptions = generic.RESTOptions{
		EnableGarbageCollection: s.etcd.EnableGarbageCollection, DeleteCollectionWorkers: s.etcd.DeleteCollectionWorkers,
		CountMetricPollPeriod: s.etcd.StorageConfig.CountMetricPollPeriod, StorageObjectCountTracker: s.config.StorageObjectCountTracker,
	}
	s.endpoints.OpenStore = func(k *kind.Kind) (*store.Store, error) {
		opened, err := store.Open(store.Config{
			Resource: s.member.Resource(k), Etcd: s.etcds[s.clients.Of(k.GroupResource())], WatchCache: s.etcd.EnableWatchCache,
			Adoption: s.adoptions[k.Group], Identity: s.identity, Override: guards[k.GroupResource()],
		})
		if err == nil {
			caches.stores = append(caches.stores, opened)
		}
		return opened, err
	}
	return nil
}
