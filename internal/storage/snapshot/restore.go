package snapshot

import (
	"context"

	etcdsnapshot "go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"

	"github.com/strata/strata/internal/standalone"
)

// revisionBump puts the restored revision past any that a client has seen, so
// that its watch ends with 410 and it lists again.
const revisionBump = 1_000_000_000

// Restore makes a standalone data folder from a snapshot.
func Restore(ctx context.Context, path, dir string) error {
	file, err := Open(path)
	if err != nil {
		return err
	}
	file.Close()

	err = standalone.Create(dir, func(etcdDataDir string) error {
		return etcdsnapshot.NewV3(zap.NewNop()).Restore(etcdsnapshot.RestoreConfig{
			SnapshotPath: path, OutputDataDir: etcdDataDir,
			Name: standalone.MemberName, PeerURLs: []string{standalone.PeerURL},
			InitialCluster: standalone.MemberName + "=" + standalone.PeerURL, InitialClusterToken: standalone.ClusterToken,
			RevisionBump: revisionBump, MarkCompacted: true,
		})
	})
	if err != nil {
		return err
	}
	// Starting the etcd shows that it opens, and ends the leases of the live-server records.
	_, detach, err := standalone.Attach(ctx, dir)
	if err != nil {
		return err
	}
	detach()
	return nil
}
