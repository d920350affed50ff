package server

import (
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/store"
)

// prepareEtcd sets up what all stores share, which includes the compaction of etcd.
func (s *instance) prepareEtcd(ctx context.Context) error {
	if err := s.checkCompaction(ctx); err != nil {
		return err
	}
	s.mainEtcd = store.NewEtcd(s.etcdClient, layout.Prefix(s.etcd.StorageConfig.Prefix), s.etcd.StorageConfig.CompactionInterval, s.embedsEtcd())
	s.onExit(s.mainEtcd.Close)
	return nil
}

// checkCompaction leaves compaction to others if etcd's user is confined to the
// prefix. k8s.io/apiserver would be denied, and say so, twice a second.
func (s *instance) checkCompaction(ctx context.Context) error {
	if s.etcd.StorageConfig.CompactionInterval == 0 {
		return nil
	}
	_, err := s.etcdClient.Get(ctx, layout.CompactionKey)
	if !errors.Is(err, rpctypes.ErrPermissionDenied) {
		return err
	}
	s.etcd.StorageConfig.CompactionInterval = 0
	s.log.Warn("This server will not compact etcd, as its user may not read the key " + layout.CompactionKey +
		": etcd fills up unless it runs with --auto-compaction-retention, or a kube-apiserver that shares it compacts it")
	return nil
}
