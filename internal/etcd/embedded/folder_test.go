package embedded

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Folder {
	folder := must(Open(dir))(t)
	t.Cleanup(func() { _ = folder.Close() })
	return folder
}

func connect(t *testing.T, endpoint string) *clientv3.Client {
	client := must(clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Logger: zap.NewNop()}))(t)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func start(t *testing.T, folder *Folder, quota int64) *Etcd {
	return must(folder.StartEtcd(t.Context(), quota, slog.New(slog.DiscardHandler)))(t)
}

func readAttached(t *testing.T, dir, key string) string {
	t.Helper()
	endpoint, detach, err := Attach(t.Context(), dir)
	check(t, err)
	defer detach()
	found := must(connect(t, endpoint).Get(t.Context(), key))(t)
	if len(found.Kvs) != 1 {
		t.Fatalf("%s is not in %s", key, dir)
	}
	return string(found.Kvs[0].Value)
}

func TestFolderWorksAtAnyPathAndCanBeMoved(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), strings.Repeat("a long name ", 15))
	folder := open(t, dir)
	etcd := start(t, folder, DefaultQuota)
	must(connect(t, etcd.Endpoint()).Put(t.Context(), "key", "kept"))(t)
	if got := readAttached(t, dir, "key"); got != "kept" {
		t.Errorf("the running server holds %q", got)
	}
	etcd.Close()
	check(t, folder.Close())
	if _, err := os.Stat(etcd.socket.detour); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the detour to the socket is left behind: %v", err)
	}

	moved := filepath.Join(t.TempDir(), "50% é?#")
	check(t, os.Rename(dir, moved))
	if got := readAttached(t, moved, "key"); got != "kept" {
		t.Errorf("the moved folder holds %q", got)
	}
	open(t, moved)
}

func TestEverythingInAFolderIsPrivate(t *testing.T) {
	t.Parallel()
	folder := open(t, filepath.Join(t.TempDir(), "new"))
	defer start(t, folder, DefaultQuota).Close()
	check(t, folder.WriteFile("file", []byte("whole")))
	sockets := 0
	check(t, filepath.Walk(folder.path, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		if info.Mode().Type() == fs.ModeSocket {
			sockets++
		}
		return nil
	}))
	if sockets != 1 {
		t.Errorf("found %d sockets, want 1", sockets)
	}
}

func TestWhatAFirstStartLeftUnfinishedIsDiscarded(t *testing.T) {
	t.Parallel()
	folder := open(t, t.TempDir())
	wal := filepath.Join(folder.Path(etcdDir+unfinished), "member", "wal")
	check(t, os.MkdirAll(wal, 0o700))
	for _, path := range []string{filepath.Join(wal, "0000000000000000-0000000000000000.wal"), folder.Path("file" + unfinished)} {
		check(t, os.WriteFile(path, []byte("half"), 0o600))
	}
	start(t, folder, DefaultQuota).Close()
	check(t, folder.WriteFile("file", []byte("whole")))
}

func TestDamagedDatabaseIsReportedAndKept(t *testing.T) {
	t.Parallel()
	folder := open(t, t.TempDir())
	start(t, folder, DefaultQuota).Close()
	database, garbage := filepath.Join(folder.Path(etcdDir), "member", "snap", "db"), strings.Repeat("garbage ", 4096)
	check(t, os.WriteFile(database, []byte(garbage), 0o600))
	_, err := folder.StartEtcd(t.Context(), DefaultQuota, slog.New(slog.DiscardHandler))
	if err == nil || !strings.Contains(err.Error(), "restore a snapshot") {
		t.Errorf("got %v, want the way out", err)
	}
	if string(must(os.ReadFile(database))(t)) != garbage {
		t.Error("the damaged file was changed")
	}
}

func TestAttachMakesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "misspelt")
	if _, _, err := Attach(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "no database") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder was made: %v", err)
	}
}

func TestCreateIsAllOrNothingAndNeverOverwrites(t *testing.T) {
	dir, broken := t.TempDir(), errors.New("broken")
	if err := Create(dir, func(path string) error { return errors.Join(os.Mkdir(path, 0o700), broken) }); !errors.Is(err, broken) {
		t.Fatalf("got %v", err)
	}
	fill := func(path string) error { return os.Mkdir(path, 0o700) }
	check(t, Create(dir, fill))
	if err := Create(dir, fill); err == nil || !strings.Contains(err.Error(), "never overwritten") {
		t.Errorf("got %v", err)
	}
}
