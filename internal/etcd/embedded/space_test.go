package embedded

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	clientv3 "go.etcd.io/etcd/client/v3"
)

var largeValue = strings.Repeat("x", 256<<10)

// putWhenThereIsRoom waits out a full database.
func putWhenThereIsRoom(t *testing.T, client *clientv3.Client, key string) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(50 * time.Millisecond) {
		_, err := client.Put(t.Context(), key, largeValue)
		if err == nil {
			return
		}
		if !errors.Is(err, rpctypes.ErrNoSpace) || time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func TestUpdatesNeverFillTheDatabaseForGood(t *testing.T) {
	t.Parallel()
	etcd := start(t, open(t, t.TempDir()), MinQuota)
	defer etcd.Close()
	client := connect(t, etcd.Endpoint())
	for range 4 * MinQuota / len(largeValue) {
		putWhenThereIsRoom(t, client, "key")
	}
}

func TestFullQuotaKeepsReadsAndRecovers(t *testing.T) {
	t.Parallel()
	folder := open(t, t.TempDir())
	etcd := start(t, folder, MinQuota)
	defer func() { etcd.Close() }()
	client := connect(t, etcd.Endpoint())
	fill := func() {
		for i := 0; ; i++ {
			_, err := client.Put(t.Context(), fmt.Sprint("key", i), largeValue)
			if errors.Is(err, rpctypes.ErrNoSpace) {
				return
			}
			if err != nil || i > 2*MinQuota/len(largeValue) {
				t.Fatalf("after %d values: %v", i, err)
			}
		}
	}

	fill()
	if found := must(client.Get(t.Context(), "key0"))(t); len(found.Kvs) != 1 {
		t.Error("a full database cannot be read")
	}
	must(client.Delete(t.Context(), "key", clientv3.WithPrefix()))(t)
	putWhenThereIsRoom(t, client, "after deleting")

	fill()
	etcd.Close()
	etcd = start(t, folder, 2*MinQuota)
	must(connect(t, etcd.Endpoint()).Put(t.Context(), "after raising the quota", largeValue))(t)
}

func TestFullDiskKeepsReadsAndRecovers(t *testing.T) {
	t.Parallel()
	folder := open(t, t.TempDir())
	var free atomic.Int64
	free.Store(1 << 30)
	folder.freeBytes = free.Load
	etcd := start(t, folder, DefaultQuota)
	defer etcd.Close()
	client := connect(t, etcd.Endpoint())
	must(client.Put(t.Context(), "key", largeValue))(t)
	if !fileutil.Exist(folder.Path(reserveFile)) {
		t.Error("no space is held in reserve")
	}

	free.Store(0)
	if _, err := client.Txn(t.Context()).Then(clientv3.OpPut("other", largeValue)).Commit(); !errors.Is(err, rpctypes.ErrNoSpace) {
		t.Errorf("a write to a full disk: %v", err)
	}
	if _, err := client.Grant(t.Context(), 10); !errors.Is(err, rpctypes.ErrNoSpace) {
		t.Errorf("a lease on a full disk: %v", err)
	}
	if fileutil.Exist(folder.Path(reserveFile)) {
		t.Error("the reserve is still held")
	}
	if deleted := must(client.Delete(t.Context(), "key", clientv3.WithPrevKV()))(t); len(deleted.PrevKvs) != 1 {
		t.Error("the value is gone")
	}

	free.Store(1 << 30)
	must(client.Put(t.Context(), "other", largeValue))(t)
}
