package snapshot

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/strata/strata/internal/etcd/embedded"
	"github.com/strata/strata/internal/etcd/etcdtest"
)

func TestOlderSnapshotsStayUntilTheNewOneIsSynced(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	store := etcdtest.Start(t)
	defer func() { syncDir = embedded.SyncDir }()

	const older = "2020-01-01T000000Z.db"
	for _, diskError := range []error{nil, errors.New("the disk has failed")} {
		s := Schedule{Origin: Origin{Clients: store.Clients, Prefix: store.Prefix}, Dir: t.TempDir(), Every: time.Hour, Keep: 1, Log: log}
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
