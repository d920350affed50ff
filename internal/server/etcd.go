package server

import (
	"context"
	"errors"
	"path"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/layout"
)

// connectEtcd starts the embedded etcd if there is to be one, and makes sure
// that etcd answers, which k8s.io/apiserver would wait for without a word.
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
	client, err := etcd.Dial(ctx, transport, layout.Prefix(s.etcd.StorageConfig.Prefix))
	if err != nil {
		return err
	}
	s.etcdClient = client
	s.onExit(func() { _ = client.Close() })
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

// probeKey is read to learn whether etcd answers. It need not exist.
func (s *instance) probeKey() string { return path.Join("/", s.etcd.StorageConfig.Prefix, "health") }
