package storage_test

import (
	"fmt"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/storage"
)

func TestAScanOfManyPagesVisitsEachKeyOnce(t *testing.T) {
	const keys, pageLen = 140_000, 2000
	key := func(i int) string { return fmt.Sprintf("/keys/%06d", i) }
	etcd := servertest.StartEtcd(t).Client
	for first := 0; first < keys; first += 125 {
		puts := make([]clientv3.Op, 125)
		for i := range puts {
			puts[i] = clientv3.OpPut(key(first+i), "")
		}
		if _, err := etcd.Txn(t.Context()).Then(puts...).Commit(); err != nil {
			t.Fatal(err)
		}
	}
	seen := 0
	err := storage.EtcdSource(etcd).Scan(t.Context(), "/keys/", "/keys0", func(page storage.Page) error {
		for _, kv := range page.KVs {
			if string(kv.Key) != key(seen) {
				return fmt.Errorf("%s came in place of %s", kv.Key, key(seen))
			}
			seen++
		}
		if len(page.KVs) > pageLen || page.Remaining != int64(keys-seen) {
			return fmt.Errorf("after %d keys, a page has %d and says that %d remain", seen, len(page.KVs), page.Remaining)
		}
		return nil
	})
	if err != nil || seen != keys {
		t.Errorf("saw %d keys: %v", seen, err)
	}
}

func TestAScanGetsPastValuesThatOutgrowItsPage(t *testing.T) {
	const small, large = 200, 200
	etcd := servertest.StartEtcd(t)
	for i := range small + large {
		if _, err := etcd.Client.Put(t.Context(), fmt.Sprintf("/keys/%03d", i), strings.Repeat("x", i/small*10<<10)); err != nil {
			t.Fatal(err)
		}
	}
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{etcd.Endpoint}, MaxCallSendMsgSize: 1 << 20, MaxCallRecvMsgSize: 3 << 19})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = client.Close() }()
	seen := 0
	if err := storage.EtcdSource(client).Scan(t.Context(), "/keys/", "/keys0", func(page storage.Page) error {
		seen += len(page.KVs)
		return nil
	}); err != nil || seen != small+large {
		t.Errorf("saw %d keys: %v", seen, err)
	}
}
