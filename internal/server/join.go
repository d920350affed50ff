package server

import (
	"context"
	"fmt"
	"os"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/adoption"
	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/store/serving"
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
	// Upstream would load the file again, and might find other keys than those recorded.
	s.etcd.EncryptionProviderConfigFilepath = ""
	s.config.HealthzChecks = append(s.config.HealthzChecks, keys.HealthChecks...)
	s.config.AddReadyzChecks(keys.HealthChecks...)

	live := etcd.NewLive(s.etcdClient, s.catalog, layout.Prefix(s.etcd.StorageConfig.Prefix), keys)
	s.member, err = serving.Join(ctx, live, serving.Settings{
		ID: s.id(), StorageVersion: s.storageVersions.of, Served: s.runtimeConfig.serves, AutoMigrate: s.autoMigrate, Log: s.log, Fail: s.fail,
	})
	if err != nil {
		return err
	}
	s.onExit(s.member.Leave)
	if s.adoptions, err = adoption.NewGates(ctx, live, s.id()); err != nil {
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
