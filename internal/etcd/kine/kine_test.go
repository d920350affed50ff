package kine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/strata/strata/internal/etcd/embedded"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// clients returns a plain and an adapted client of one etcd, which can do all that
// kine can. "make stores" runs the real kine. beforeWrite precedes each adapted write.
func clients(t *testing.T, beforeWrite func(key string)) (plain, adapted *clientv3.Client) {
	folder := must(embedded.Open(t.TempDir()))
	etcd := must(folder.StartEtcd(t.Context(), embedded.DefaultQuota, slog.New(slog.DiscardHandler)))
	config := clientv3.Config{Endpoints: []string{etcd.Endpoint()}, Logger: zap.NewNop()}
	plain = must(clientv3.New(config))
	config.DialOptions = []grpc.DialOption{grpc.WithChainUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, next grpc.UnaryInvoker, options ...grpc.CallOption) error {
			if txn, ok := request.(*pb.TxnRequest); ok {
				if len(txn.Compare) != 1 || len(txn.Success) != 1 {
					t.Errorf("kine would refuse %v", txn)
				}
				beforeWrite(string(txn.Compare[0].Key))
			}
			if read, ok := request.(*pb.RangeRequest); ok && read.KeysOnly {
				t.Errorf("an older kine would refuse %v", read)
			}
			return next(ctx, method, request, reply, conn, options...)
		})}
	adapted = must(clientv3.New(config))
	Adapt(adapted)
	t.Cleanup(func() {
		_, _ = plain.Close(), adapted.Close()
		etcd.Close()
		_ = folder.Close()
	})
	return plain, adapted
}

func contents(t *testing.T, client *clientv3.Client, prefix string) (text string) {
	for _, kv := range must(client.Get(t.Context(), prefix, clientv3.WithPrefix())).Kvs {
		text += fmt.Sprintf("%s=%s ", kv.Key[len(prefix):], kv.Value)
	}
	return text
}

func TestTransactionsDoWhatEtcdsDo(t *testing.T) {
	plain, adapted := clients(t, func(string) {})
	for seed := range uint64(80) {
		run := func(client *clientv3.Client, prefix string) string {
			random := rand.New(rand.NewPCG(seed, 0))
			keys := random.Perm(4)
			key := func(i int) string { return fmt.Sprint(prefix, keys[i]) }
			put := clientv3.OpPut(key(1), fmt.Sprint(seed))
			response := must(client.Txn(t.Context()).
				If(clientv3.Compare(clientv3.CreateRevision(key(random.IntN(4))), []string{"=", ">", "!="}[random.IntN(3)], 0)).
				Then(clientv3.OpDelete(key(0)), put).Else(put, clientv3.OpGet(key(2), clientv3.WithCountOnly())).Commit())
			return fmt.Sprint(response.Succeeded, response.Responses[0].GetResponseDeleteRange().GetDeleted(), response.Responses[1].GetResponseRange().GetCount(), contents(t, plain, prefix))
		}
		if got, want := run(adapted, "/adapted/"), run(plain, "/plain/"); got != want {
			t.Fatalf("seed %d: got %s, want %s", seed, got, want)
		}
	}
}

func TestKeysAreReadWithoutAskingForKeysOnly(t *testing.T) {
	plain, adapted := clients(t, func(string) {})
	revision := must(plain.Put(t.Context(), "/servers/a", "value")).Header.Revision
	// This is what a migration reads after a conflict.
	read := clientv3.OpGet("/servers/", clientv3.WithPrefix(), clientv3.WithKeysOnly(), clientv3.WithMinCreateRev(revision))
	kvs := must(adapted.Txn(t.Context()).Then(read).Commit()).Responses[0].GetResponseRange().Kvs
	if len(kvs) != 1 || string(kvs[0].Key) != "/servers/a" || kvs[0].Value != nil {
		t.Errorf("got %v", kvs)
	}
}

func TestAnOvertakenMoveIsTakenBack(t *testing.T) {
	var plain, adapted *clientv3.Client
	plain, adapted = clients(t, func(key string) {
		if key == "/from" {
			must(plain.Put(t.Context(), key, "new"))
		}
	})
	revision := must(plain.Put(t.Context(), "/from", "old")).Header.Revision
	response := must(adapted.Txn(t.Context()).If(clientv3.Compare(clientv3.ModRevision("/from"), "=", revision)).
		Then(clientv3.OpPut("/to", "old"), clientv3.OpDelete("/from")).Commit())
	if got := contents(t, plain, "/"); response.Succeeded || got != "from=new " {
		t.Errorf("succeeded: %v, leaving %s", response.Succeeded, got)
	}
}

func TestLocksAndLeases(t *testing.T) {
	const ttl = 3
	plain, adapted := clients(t, func(string) {})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	// To kine, a lease's ID is its time to live.
	must(pb.NewLeaseClient(plain.ActiveConnection()).LeaseGrant(ctx, &pb.LeaseGrantRequest{ID: ttl, TTL: 3600}))
	first, second := must(concurrency.NewSession(adapted, concurrency.WithTTL(ttl))), must(concurrency.NewSession(adapted, concurrency.WithTTL(ttl)))
	held, wanted := concurrency.NewMutex(first, "/lock"), concurrency.NewMutex(second, "/lock")
	if err := held.TryLock(ctx); err != nil {
		t.Fatal(err)
	}
	if renewal := <-plain.Watch(ctx, held.Key()); len(renewal.Events) == 0 || !renewal.Events[0].IsModify() {
		t.Fatalf("the key was not written again: %v", renewal)
	}
	if err := wanted.TryLock(ctx); !errors.Is(err, concurrency.ErrLocked) {
		t.Fatalf("a second lock: %v", err)
	}
	if err := errors.Join(first.Close(), wanted.TryLock(ctx)); err != nil {
		t.Fatalf("after the first was revoked: %v", err)
	}
	must(plain.Delete(ctx, wanted.Key()))
	select {
	case <-second.Done():
	case <-ctx.Done():
		t.Error("a lease outlasts its key")
	}
}
