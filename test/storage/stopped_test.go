package storage

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/ops/recovery"
	"github.com/strata/strata/internal/ops/retire"
	"github.com/strata/strata/internal/ops/snapshot"
)

var errDead = errors.New("the command is dead")

// mortalKV lets some transactions through, and then no more, as if its process had been killed.
type mortalKV struct {
	clientv3.KV
	left atomic.Int64
}

func (kv *mortalKV) Txn(ctx context.Context) clientv3.Txn {
	if kv.left.Add(-1) < 0 {
		return deadTxn{}
	}
	return kv.KV.Txn(ctx)
}

type deadTxn struct{}

func (t deadTxn) If(...clientv3.Cmp) clientv3.Txn      { return t }
func (t deadTxn) Then(...clientv3.Op) clientv3.Txn     { return t }
func (t deadTxn) Else(...clientv3.Op) clientv3.Txn     { return t }
func (deadTxn) Commit() (*clientv3.TxnResponse, error) { return nil, errDead }

// values returns all that etcd holds of the group, quarantined values too.
func (s site) values() map[string]string {
	s.t.Helper()
	all := map[string]string{}
	for _, prefix := range []string{keyOf, "/registry/_strata/" + group + "/quarantine/"} {
		response, err := s.etcd.Get(s.t.Context(), prefix, clientv3.WithPrefix())
		check(s.t, err)
		for _, kv := range response.Kvs {
			all[string(kv.Key)] = string(kv.Value)
		}
	}
	return all
}

// stopAtEveryWrite stops a command before its first transaction, then before its second, and so on,
// each time from the start. A second run must end where one that was never stopped does.
func (s site) stopAtEveryWrite(prepare func(), command func(etcd.Live) error, whenStopped func()) {
	s.t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: s.etcd.Endpoints()})
	check(s.t, err)
	defer func() { _ = client.Close() }()
	kv, leave := &mortalKV{KV: client.KV}, func() {}
	client.KV = kv
	start := func() {
		leave()
		s.wipe()
		// With a live server, each object has a transaction of its own.
		leave = s.record("server", v1, nil)
		prepare()
	}
	start()
	before := s.values()
	check(s.t, command(s.live()))
	want := s.values()
	for n := int64(0); ; n++ {
		start()
		kv.left.Store(n)
		live := s.live()
		live.Client, live.Clients.Main = client, client
		err := command(live)
		if !errors.Is(err, errDead) {
			if check(s.t, err); n < 4 {
				s.t.Fatalf("the command made only %d transactions", n)
			}
			return
		}
		for key, value := range s.values() {
			if value != before[key] && value != want[key] {
				s.t.Errorf("after %d transactions, %s is neither as it was nor as it is to be: %s", n, key, value)
			}
		}
		whenStopped()
		check(s.t, command(s.live()))
		same(s.t, fmt.Sprint("the values after a stop at transaction ", n, " and a second run"), s.values(), want)
	}
}

func noProgress(string, int, int) {}

func TestRetireStoppedAtEveryWrite(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const n = 4
	s.stopAtEveryWrite(func() {
		for i := range n {
			s.put(poolName(i), managedValue(poolName(i), poolName(i+1)))
		}
	}, func(live etcd.Live) error {
		report, err := retire.Run(t.Context(), live, live.Catalog.Kinds[0], v1alpha1, retire.Options{Progress: noProgress})
		if err == nil && report.Unfinished() {
			err = fmt.Errorf("it is unfinished: %+v", report)
		}
		return err
	}, func() { same(t, "the pools", len(s.values()), n) })
}

func TestRecoverStoppedAtEveryWrite(t *testing.T) {
	t.Parallel()
	const sealed = "k8s:enc:aesgcm:v1:lost:data"
	s, cluster := newSite(t), clusterRecord{}
	cluster.knows(s, true, "its first store")
	s.plant(3)
	s.put("child", managedValue("child", "parent"))
	s.put("parent", managedValue("parent", ""))
	file, err := snapshot.Open(strings.TrimPrefix(s.backUp(), "--from="))
	check(t, err)
	defer file.Close()

	s.stopAtEveryWrite(func() {
		s.put(poolName(0), oldValue(poolName(0), 9))
		s.put(poolName(1), strings.Replace(oldValue(poolName(1), 1), "uid-", "another-", 1))
		s.put(poolName(2), sealed)
		s.put("later", oldValue("later", 1))
		cluster.knows(s, false, "another store")
	}, func(live etcd.Live) error {
		report, err := recovery.Run(t.Context(), live, file, recovery.Options{Kinds: live.Catalog.Kinds, Overwrite: true, Prune: true, Progress: noProgress})
		return errors.Join(err, report.Err())
	}, func() {
		if s.raw("child") != "" && s.raw("parent") == "" {
			t.Error("a pool came back before its owner")
		}
		contains(t, fmt.Sprint(s.values()), sealed)
		cluster.knows(s, false, "a store that is recovered in part")
	})
	cluster.knows(s, true, "the recovered store")
}
