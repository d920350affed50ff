package server

import (
	"context"
	"net/http"

	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/healthz"

	"github.com/strata/strata/internal/cluster/aggregation"
	"github.com/strata/strata/internal/cluster/storerecord"
	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/store"
)

// guardIdentity keeps a server with --service from serving any store but its cluster's.
func (s *instance) guardIdentity(ctx context.Context) error {
	if !s.cluster.Registers() {
		return nil
	}
	client, err := aggregation.NewClient(s.cluster.Kubeconfig)
	if err != nil {
		return err
	}
	record := storerecord.ConfigMap{Client: client, Namespace: s.cluster.Service.Namespace, Program: s.catalog.Name}
	live := s.clients.Live(s.catalog, layout.Prefix(s.etcd.StorageConfig.Prefix), encryption.Config{})
	if s.identity, err = store.NewIdentityGuard(ctx, live, s.etcds[s.clients.Main], record, s.log); err != nil {
		return err
	}
	s.config.AddReadyzChecks(healthz.NamedCheck("store-identity", func(*http.Request) error { return s.identity.Err() }))
	return s.config.AddPostStartHook("guard-store-identity", func(ctx genericapiserver.PostStartHookContext) error {
		go s.identity.Run(ctx)
		return nil
	})
}
