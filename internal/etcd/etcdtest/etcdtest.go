// Package etcdtest gives tests a store of WorkerPools in a real etcd, with no API server.
package etcdtest

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apiserver/pkg/storage/storagebackend"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/embedded"
	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/etcd/overrides"
	"github.com/strata/strata/internal/kind"
)

// Store is a store of WorkerPools, whose methods fail the test on an error.
type Store struct {
	etcd.Live
	Kind *kind.Kind
	t    testing.TB
}

// Start returns an empty store in an etcd of its own.
func Start(t testing.TB) Store { return On(t, etcd.Clients{Main: StartEtcd(t)}) }

// On returns the store in some etcds.
func On(t testing.TB, clients etcd.Clients) Store {
	catalog := Catalog(t, nil)
	return Store{Live: clients.Live(catalog, layout.DefaultPrefix, encryption.Config{}), Kind: catalog.Kinds[0], t: t}
}

// In returns the store for a subtest, after deleting every key.
func (s Store) In(t testing.TB) Store {
	s.t = t
	for _, client := range s.Clients.All() {
		Check(t, etcd.Do(t.Context(), client, clientv3.OpDelete("/", clientv3.WithPrefix())))
	}
	return s
}

// StartEtcd starts an empty etcd that ends with the test.
func StartEtcd(t testing.TB) *clientv3.Client {
	t.Helper()
	folder, err := embedded.Open(t.TempDir())
	Check(t, err)
	t.Cleanup(func() { _ = folder.Close() })
	running, err := folder.StartEtcd(t.Context(), embedded.DefaultQuota, slog.New(slog.DiscardHandler))
	Check(t, err)
	t.Cleanup(running.Close)
	client, err := etcd.Dial(t.Context(), storagebackend.TransportConfig{ServerList: []string{running.Endpoint()}}, layout.DefaultPrefix)
	Check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// Interrupted returns a client of the same etcd that calls first before its nth transaction.
func Interrupted(client *clientv3.Client, n int, first func()) *clientv3.Client {
	other := clientv3.NewCtxClient(client.Ctx())
	other.Lease, other.KV = client.Lease, hookedKV{client.KV, func() {
		if n--; n == 0 {
			first()
		}
	}}
	return other
}

type hookedKV struct {
	clientv3.KV
	hook func()
}

func (kv hookedKV) Txn(ctx context.Context) clientv3.Txn {
	kv.hook()
	return kv.KV.Txn(ctx)
}

// Put stores a pool's value.
func (s Store) Put(name, value string) {
	s.t.Helper()
	Check(s.t, etcd.Do(s.t.Context(), s.For(s.Kind).Client, clientv3.OpPut(Key+name, value)))
}

// PutKey writes any key of the main etcd.
func (s Store) PutKey(key, value string) {
	s.t.Helper()
	Check(s.t, etcd.Do(s.t.Context(), s.Clients.Main, clientv3.OpPut(key, value)))
}

// Delete removes the pools whose names have a prefix.
func (s Store) Delete(prefix string) {
	s.t.Helper()
	Check(s.t, etcd.Do(s.t.Context(), s.For(s.Kind).Client, clientv3.OpDelete(Key+prefix, clientv3.WithPrefix())))
}

// Plant stores n pools at v1alpha1. The pool Name(i) has the size i.
func (s Store) Plant(n int) {
	s.t.Helper()
	s.PlantValues(n, func(i int) string { return Value(Name(i), i) })
}

// PlantValues stores n values, under Name(0) and up.
func (s Store) PlantValues(n int, value func(i int) string) {
	s.t.Helper()
	var puts []clientv3.Op
	for i := range n {
		puts = append(puts, clientv3.OpPut(Key+Name(i), value(i)))
	}
	for batch := range slices.Chunk(puts, 100) {
		_, err := s.For(s.Kind).Client.Txn(s.t.Context()).Then(batch...).Commit()
		Check(s.t, err)
	}
}

// Raw returns a pool's value, or "" if it has none.
func (s Store) Raw(name string) string {
	s.t.Helper()
	kv, err := etcd.Lookup(s.t.Context(), s.Source, Key+name)
	Check(s.t, err)
	return string(kv.GetValue())
}

// Revisions returns the revision of each pool, by name.
func (s Store) Revisions() map[string]int64 {
	s.t.Helper()
	revisions := map[string]int64{}
	Check(s.t, etcd.EachKey(s.t.Context(), s.Source, Key, func(kv *mvccpb.KeyValue) error {
		revisions[string(kv.Key[len(Key):])] = kv.ModRevision
		return nil
	}))
	return revisions
}

// Versions counts the pools by the version at which they are stored, or by "" if they have none.
func (s Store) Versions() map[string]int {
	s.t.Helper()
	r, counts := s.Resource(s.Kind), map[string]int{}
	Check(s.t, r.Each(s.t.Context(), r.Objects, r.Peek, func(v etcd.Value) error {
		counts[v.Version]++
		return nil
	}))
	return counts
}

// AddServer registers a live server that writes a version and serves all. adjust may change its record.
func (s Store) AddServer(id, version string, adjust ...func(*liveservers.Resource)) (leave func()) {
	s.t.Helper()
	server := liveservers.Describe(id, s.Catalog, func(*kind.Kind) string { return version }, func(*kind.Kind, string) bool { return true })
	entry := server.Resources[Resource]
	for _, adjust := range adjust {
		adjust(&entry)
	}
	server.Resources[Resource] = entry
	leave, err := overrides.Register(s.t.Context(), s.Live, server)
	Check(s.t, err)
	s.t.Cleanup(leave)
	return leave
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Same reports a difference between two values.
func Same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.4000s", what, diff)
	}
}

// Says reports each part that a text, an error or a list lacks when it is printed.
func Says[T any](t testing.TB, got T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text := fmt.Sprint(got); !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.4000s", part, text)
		}
	}
}
