package storage_test

import (
	"fmt"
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
