package etcd_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/etcdtest"
)

// walkCounter adds up the keys that etcd walks, which are all those of each range.
type walkCounter struct {
	clientv3.KV
	walked, reads int64
}

func (c *walkCounter) Get(ctx context.Context, key string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	response, err := c.KV.Get(ctx, key, options...)
	if err == nil {
		c.walked, c.reads = c.walked+response.Count, c.reads+1
	}
	return response, err
}

func TestAScanOfManyPagesVisitsEachKeyOnce(t *testing.T) {
	const count, pageLen = 140_000, 2000
	random := rand.New(rand.NewPCG(1, 2))
	for name, keyOf := range map[string]func(i int) string{
		"numbered":   func(i int) string { return fmt.Sprintf("/keys/default/pool-%07d", i) },
		"namespaces": func(i int) string { return fmt.Sprintf("/keys/team-%d/%x", i%700, random.Uint64()) },
		"any bytes": func(i int) string {
			return "/keys/" + strings.Repeat("\xff", i%3) + strings.Repeat("\x00", i%2) + string(binary.BigEndian.AppendUint64(nil, random.Uint64()))
		},
	} {
		keys := make([]string, count)
		for i := range keys {
			keys[i] = keyOf(i)
		}
		t.Run(name, func(t *testing.T) {
			running := etcdtest.StartEtcd(t)
			for chunk := range slices.Chunk(append([]string{"/keys.", "/keys0"}, keys...), 125) {
				var puts []clientv3.Op
				for _, key := range chunk {
					puts = append(puts, clientv3.OpPut(key, ""))
				}
				if _, err := running.Txn(t.Context()).Then(puts...).Commit(); err != nil {
					t.Fatal(err)
				}
			}
			slices.Sort(keys)
			client, err := clientv3.NewFromURL(running.Endpoints()[0])
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = client.Close() }()
			counter, seen, compacted := &walkCounter{KV: client.KV}, 0, false
			client.KV = counter
			err = etcd.NewSource(client).Scan(t.Context(), "/keys/", "/keys0", func(page etcd.Page) error {
				for _, kv := range page.KVs {
					if seen == count || string(kv.Key) != keys[seen] {
						return fmt.Errorf("%q came as key %d", kv.Key, seen)
					}
					seen++
				}
				if len(page.KVs) > pageLen || page.Remaining != int64(count-seen) {
					return fmt.Errorf("after %d keys, a page has %d and says that %d remain", seen, len(page.KVs), page.Remaining)
				}
				if seen < count/2 || compacted {
					return nil
				}
				written, err := client.Put(t.Context(), "/other", "")
				if compacted = true; err == nil {
					_, err = client.Compact(t.Context(), written.Header.Revision)
				}
				return err
			})
			if err != nil || seen != count {
				t.Errorf("saw %d keys: %v", seen, err)
			}
			const pages = count / pageLen
			if unbounded := int64(pages * count / 2); counter.walked > unbounded/2 || counter.reads > count/50 {
				t.Errorf("%d reads made etcd walk %d keys; %d reads to the end would walk %d", counter.reads, counter.walked, pages, unbounded)
			}
		})
	}
}

func TestAScanGetsPastValuesThatOutgrowItsPage(t *testing.T) {
	const small, large = 200, 200
	running := etcdtest.StartEtcd(t)
	for i := range small + large {
		if _, err := running.Put(t.Context(), fmt.Sprintf("/keys/%03d", i), strings.Repeat("x", i/small*10<<10)); err != nil {
			t.Fatal(err)
		}
	}
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{running.Endpoints()[0]}, MaxCallSendMsgSize: 1 << 20, MaxCallRecvMsgSize: 3 << 19})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = client.Close() }()
	seen := 0
	if err := etcd.NewSource(client).Scan(t.Context(), "/keys/", "/keys0", func(page etcd.Page) error {
		seen += len(page.KVs)
		return nil
	}); err != nil || seen != small+large {
		t.Errorf("saw %d keys: %v", seen, err)
	}
}
