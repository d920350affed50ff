package snapshot

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"k8s.io/apiserver/pkg/storage/storagebackend"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/embedded"
	"github.com/strata/strata/internal/etcd/layout"
)

func TestOlderSnapshotsStayUntilTheNewOneIsSynced(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	folder, err := embedded.Open(t.TempDir())
	check(t, err)
	defer func() { _ = folder.Close() }()
	running, err := folder.StartEtcd(t.Context(), embedded.DefaultQuota, log)
	check(t, err)
	defer running.Close()
	client, err := etcd.Dial(t.Context(), storagebackend.TransportConfig{ServerList: []string{running.Endpoint()}}, layout.DefaultPrefix)
	check(t, err)
	defer func() { _ = client.Close() }()
	defer func() { syncDir = embedded.SyncDir }()

	const older = "2020-01-01T000000Z.db"
	for _, diskError := range []error{nil, errors.New("the disk has failed")} {
		s := Schedule{
			Origin: Origin{Client: client, Prefix: layout.DefaultPrefix}, Dir: t.TempDir(), Every: time.Hour, Keep: 1,
			Check: func(context.Context) error { return nil }, Log: log,
		}
		check(t, os.WriteFile(filepath.Join(s.Dir, older), nil, 0o600))
		var atLastSync []string
		var linkAtLastSync string
		syncDir = func(dir string) error {
			atLastSync, _, _, _ = s.list()
			linkAtLastSync, _ = os.Readlink(filepath.Join(dir, Latest))
			return diskError
		}
		if err := s.saveIfDue(t.Context()); !errors.Is(err, diskError) {
			t.Fatalf("got %v, want %v", err, diskError)
		}
		if len(atLastSync) != 2 || (diskError == nil && linkAtLastSync != atLastSync[1]) {
			t.Errorf("at the last sync the folder had %q, and a link to %q", atLastSync, linkAtLastSync)
		}
		left, _, _, err := s.list()
		check(t, err)
		if slices.Contains(left, older) != (diskError != nil) {
			t.Errorf("after a sync that gave %v, the folder has %q", diskError, left)
		}
	}
}
