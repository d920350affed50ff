package server

import (
	"context"
	"errors"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/strata/strata/internal/etcd/layout"
)

// connectEtcd starts the embedded etcd if there is to be one, and makes sure
// that each etcd answers, which k8s.io/apiserver would wait for without a word.
func (s *instance) connectEtcd(ctx context.Context) error {
	if s.embedsEtcd() {
		if err := s.checkEtcdServersNotForgotten(); err != nil {
			return err
		}
		if err := s.startEtcd(ctx); err != nil {
			return err
		}
	}
	transport := s.etcd.StorageConfig.Transport
	transport.TracerProvider = nil
	if s.tracing.ConfigFile != "" {
		transport.TracerProvider = s.config.TracerProvider
	}
	clients, err := s.overrides.Dial(ctx, transport, layout.Prefix(s.etcd.StorageConfig.Prefix), s.embedsEtcd())
	if err != nil {
		return err
	}
	s.clients = clients
	s.onExit(clients.Close)
	return nil
}

func (s *instance) startEtcd(ctx context.Context) error {
	running, err := s.folder.StartEtcd(ctx, int64(s.quota), s.log)
	if err != nil {
		return err
	}
	s.onExit(running.Close)
	s.background(func(ctx context.Context) {
		select {
		case <-ctx.Done():
		case <-running.Stopped():
			s.fail(errors.New("the embedded etcd has stopped: check the data folder's disk, and start the server again"))
		}
	})
	s.etcd.StorageConfig.Transport.ServerList = []string{running.Endpoint()}
	return running.EndLeases(ctx)
}

// isEmbedded reports whether a client is that of the embedded etcd.
func (s *instance) isEmbedded(client *clientv3.Client) bool {
	return s.embedsEtcd() && client == s.clients.Main
}
