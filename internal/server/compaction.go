package server

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/store"
)

// prepareEtcd sets up what the stores of each etcd share, which includes its compaction.
func (s *instance) prepareEtcd(ctx context.Context) error {
	s.etcds = map[*clientv3.Client]*store.Etcd{}
	for _, client := range s.clients.All() {
		interval, err := s.compactionInterval(ctx, client)
		if err != nil {
			return err
		}
		s.etcds[client] = store.NewEtcd(client, layout.Prefix(s.etcd.StorageConfig.Prefix), interval, s.isEmbedded(client))
		s.onExit(s.etcds[client].Close)
	}
	return nil
}

// compactionInterval is zero, which leaves compaction to others, if etcd's user is confined
// to the prefix. k8s.io/apiserver would be denied, and say so, twice a second.
func (s *instance) compactionInterval(ctx context.Context, client *clientv3.Client) (time.Duration, error) {
	interval := s.etcd.StorageConfig.CompactionInterval
	if interval == 0 {
		return 0, nil
	}
	_, err := client.Get(ctx, layout.CompactionKey)
	if !errors.Is(err, rpctypes.ErrPermissionDenied) {
		return interval, err
	}
	s.log.Warn("This server will not compact etcd, as its user may not read the key "+layout.CompactionKey+
		": etcd fills up unless it runs with --auto-compaction-retention, or a kube-apiserver that shares it compacts it", "endpoints", client.Endpoints())
	return 0, nil
}
