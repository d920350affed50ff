package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	bolt "go.etcd.io/bbolt"
	etcdsnapshot "go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.uber.org/zap"

	"github.com/strata/strata/internal/etcd/embedded"
)

// revisionBump puts the restored revision past any that a client has seen, so
// that its watch ends with 410 and it lists again. The new revision is the time
// in microseconds, which outruns every etcd: also one restored from the same
// snapshot before. Only a clock that is behind leaves a fixed step.
func revisionBump(revision int64, now time.Time) uint64 {
	if bump := now.UnixMicro() - revision; bump > 0 {
		return uint64(bump)
	}
	return 1_000_000_000
}

// Restore makes a standalone data folder from a snapshot.
func Restore(ctx context.Context, path, dir string) error {
	file, err := Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if file.mapped != nil {
		standard := func(w io.Writer) error { return file.writeStandard(ctx, w) }
		return withSpooled(standard, func(path string) error { return Restore(ctx, path, dir) })
	}

	err = embedded.Create(dir, func(etcdDataDir string) error {
		err := etcdsnapshot.NewV3(zap.NewNop()).Restore(etcdsnapshot.RestoreConfig{
			SnapshotPath: path, OutputDataDir: etcdDataDir,
			Name: embedded.MemberName, PeerURLs: []string{embedded.PeerURL},
			InitialCluster: embedded.MemberName + "=" + embedded.PeerURL, InitialClusterToken: embedded.ClusterToken,
			RevisionBump: revisionBump(file.revision, time.Now()), MarkCompacted: true,
		})
		if err != nil {
			return err
		}
		return switchOffAuth(datadir.ToBackendFileName(etcdDataDir))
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

// switchOffAuth opens a database to a standalone server, which has no etcd user:
// only the folder's owner can reach its etcd.
func switchOffAuth(path string) error {
	db, err := bolt.Open(path, 0o600, nil)
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		if auth := tx.Bucket(schema.Auth.Name()); auth != nil {
			return auth.Delete(schema.AuthEnabledKeyName)
		}
		return nil
	})
	return errors.Join(err, db.Close())
}

// RestoreStream is Restore for a snapshot that is piped in, as it must be to a
// pod that has no other way to receive a file.
func RestoreStream(ctx context.Context, r io.Reader, dir string) error {
	return withSpooled(copyOf(r), func(path string) error { return Restore(ctx, path, dir) })
}

func copyOf(r io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	}
}

// withSpooled keeps what fill writes in a private file for as long as use runs.
func withSpooled(fill func(io.Writer) error, use func(path string) error) error {
	spool, err := os.CreateTemp("", "snapshot-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(spool.Name()) }()
	if err := errors.Join(fill(spool), spool.Close()); err != nil {
		return fmt.Errorf("writing the snapshot to a temporary file: %w", err)
	}
	return use(spool.Name())
}
