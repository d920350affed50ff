package etcd_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/servertest"
)

// failingTransactions stands for a store such as kine.
type failingTransactions struct {
	clientv3.KV
	tried *atomic.Int64
}

func (f failingTransactions) Txn(ctx context.Context) clientv3.Txn {
	f.tried.Add(1)
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	return f.KV.Txn(ctx)
}

func TestASharedReadSeesEveryEarlierWrite(t *testing.T) {
	client := servertest.StartEtcd(t).Client
	var tried atomic.Int64
	const readers, rounds = 8, 10
	for _, kv := range []clientv3.KV{client, failingTransactions{client, &tried}} {
		reader := etcd.NewSharedReader(kv)
		var all sync.WaitGroup
		for i := range readers {
			all.Go(func() {
				key := fmt.Sprint("/key/", i)
				for round := range rounds {
					written, err := client.Put(t.Context(), key, fmt.Sprint(round))
					if err != nil {
						t.Error(err)
						return
					}
					if got, err := reader.Get(t.Context(), key); err != nil || string(got.GetValue()) != fmt.Sprint(round) {
						t.Errorf("%s is %v, %v in round %d", key, got, err, round)
					}
					if got, err := reader.Revision(t.Context(), key); err != nil || got != written.Header.Revision {
						t.Errorf("%s is at %d, %v, and was written at %d", key, got, err, written.Header.Revision)
					}
					if got, err := reader.Get(t.Context(), "/absent"); err != nil || got != nil {
						t.Errorf("an absent key is %v, %v", got, err)
					}
				}
			})
		}
		all.Wait()
	}
	if tried.Load() > rounds {
		t.Errorf("%d transactions were tried on a store that has none", tried.Load())
	}
}
