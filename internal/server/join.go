package server

import (
	"context"
	"fmt"
	"os"

	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/ops/upkeep"
	"github.com/strata/strata/internal/store"
	"github.com/strata/strata/internal/store/membership"
)

// join loads the encryption keys and takes the server's place among the live
// servers, unless it does not fit them or what etcd holds.
func (s *instance) join(ctx context.Context) error {
	// KMS plugins are needed until the drain is over.
	keysCtx, closeKeys := context.WithCancel(context.WithoutCancel(ctx))
	s.onExit(closeKeys)
	keys, err := encryption.Load(keysCtx, s.etcd.EncryptionProviderConfigFilepath, s.catalog)
	if err != nil {
		return err
	}
	s.config.HealthzChecks = append(s.config.HealthzChecks, keys.HealthChecks...)
	s.config.AddReadyzChecks(keys.HealthChecks...)

	live := s.clients.Live(s.catalog, layout.Prefix(s.etcd.StorageConfig.Prefix), keys)
	s.member, err = membership.Join(ctx, live, membership.Settings{
		ID: s.id(), StorageVersion: s.storageVersions.of, Served: s.runtimeConfig.serves, Log: s.log, Fail: s.fail,
	})
	if err != nil {
		return err
	}
	s.onExit(s.member.Leave)
	for _, k := range s.catalog.Kinds {
		s.background(func(ctx context.Context) { upkeep.Run(ctx, s.member.Resource(k), s.autoMigrate) })
	}
	if s.adoptions, err = store.NewAdoptionGates(ctx, live, s.id(), s.aggregated()); err != nil {
		return err
	}
	s.background(s.adoptions.Follow)
	return nil
}

// id names the server by what no other can hold while it runs: its port on its host.
func (s *instance) id() string {
	host, _ := os.Hostname()
	if address := s.localHost(); address != "127.0.0.1" {
		host += "/" + address
	}
	id := fmt.Sprintf("%s:%d", host, s.serving.BindPort)
	if s.serving.PermitPortSharing {
		id += fmt.Sprint("/", os.Getpid())
	}
	return id
}
