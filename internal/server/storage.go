package server

import (
	"context"

	"k8s.io/apiserver/pkg/registry/generic"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/store"
)

// configureStorage says how each resource's store is opened, and adds the health checks of storage.
func (s *instance) configureStorage(context.Context) error {
	// A restart cannot bring etcd back, so its absence fails readiness alone.
	reachable := s.etcdCheck("etcd", s.etcd.StorageConfig.HealthcheckTimeout)
	s.config.HealthzChecks = append(s.config.HealthzChecks, reachable)
	s.config.AddReadyzChecks(reachable, s.etcdCheck("etcd-readiness", s.etcd.StorageConfig.ReadycheckTimeout))
	caches := newCacheCheck(s.member, s.generic.StorageInitializationTimeout)
	s.config.AddReadyzChecks(caches)

	s.endpoints.RESTOptions = generic.RESTOptions{
		EnableGarbageCollection: true, DeleteCollectionWorkers: s.etcd.DeleteCollectionWorkers,
		CountMetricPollPeriod: s.etcd.StorageConfig.CountMetricPollPeriod, StorageObjectCountTracker: s.config.StorageObjectCountTracker,
	}
	s.endpoints.OpenStore = func(k *kind.Kind) (*store.Store, error) {
		opened, err := store.Open(store.Config{
			Resource: s.member.Resource(k), Etcd: s.mainEtcd, WatchCache: s.etcd.EnableWatchCache, Adoption: s.adoptions[k.Group], Identity: s.identity,
		})
		if err == nil {
			caches.stores = append(caches.stores, opened)
		}
		return opened, err
	}
	return nil
}
