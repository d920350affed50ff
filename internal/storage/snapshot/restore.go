package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	etcdsnapshot "go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"

	"github.com/strata/strata/internal/storage/embedded"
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

	err = embedded.Create(dir, func(etcdDataDir string) error {
		return etcdsnapshot.NewV3(zap.NewNop()).Restore(etcdsnapshot.RestoreConfig{
			SnapshotPath: path, OutputDataDir: etcdDataDir,
			Name: embedded.MemberName, PeerURLs: []string{embedded.PeerURL},
			InitialCluster: embedded.MemberName + "=" + embedded.PeerURL, InitialClusterToken: embedded.ClusterToken,
			RevisionBump: revisionBump, MarkCompacted: true,
		})
	})
	if err != nil {
		return err
	}
	// Starting the etcd shows that it opens, and ends the leases of the live-server records.
	_, detach, err := embedded.Attach(ctx, dir)
	if err != nil {
		return err
	}
	detach()
	return nil
}

// RestoreStream is Restore for a snapshot that is piped in, as it must be to a
// pod that has no other way to receive a file.
func RestoreStream(ctx context.Context, r io.Reader, dir string) error {
	spool, err := os.CreateTemp("", "stdin-snapshot-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(spool.Name()) }()
	_, err = io.Copy(spool, r)
	if err := errors.Join(err, spool.Close()); err != nil {
		return fmt.Errorf("receiving the snapshot: %w", err)
	}
	return Restore(ctx, spool.Name(), dir)
}
