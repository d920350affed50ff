package liveservers

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/storage/etcdtest"
	"github.com/strata/strata/internal/storage/layout"
)

var groups = []string{"a.example", "b.example"}

func serving(id string, versions ...string) Server {
	resource := Resource{StorageVersion: "v1", ServedVersions: versions, WriteKey: Identity}
	return Server{ID: id, Resources: map[string]Resource{"apples.a.example": resource, "boxes.b.example": resource}}
}

func register(t *testing.T, r *Registry, server Server) func() {
	t.Helper()
	leave, err := r.Register(t.Context(), server)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(leave)
	return leave
}

// watch returns a function that waits until exactly the given servers are live.
func watch(t *testing.T, r *Registry) func(want ...Server) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	changes := make(chan []Server, 100)
	go r.Watch(ctx, func(servers []Server) { changes <- servers })
	return func(want ...Server) {
		t.Helper()
		for got := []Server{{ID: "nothing seen yet"}}; !cmp.Equal(got, want); {
			select {
			case got = <-changes:
			case <-ctx.Done():
				t.Fatalf("live servers (-want +got):\n%s", cmp.Diff(want, got))
			}
		}
	}
}

func TestRegistry(t *testing.T) {
	client := etcdtest.Start(t)
	run := func(name string, test func(*testing.T, *Registry)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, New(client, layout.Prefix(t.Name()), groups))
		})
	}

	run("servers come and go", func(t *testing.T, r *Registry) {
		await := watch(t, r)
		await()
		leave := register(t, r, serving("two", "v1"))
		register(t, r, serving("one", "v1", "v2"))
		await(serving("one", "v1", "v2"), serving("two", "v1"))
		leave()
		await(serving("one", "v1", "v2"))
	})

	run("a lost lease is replaced", func(t *testing.T, r *Registry) {
		register(t, r, serving("one", "v1"))
		records, err := client.Get(t.Context(), r.prefix.Records(), clientv3.WithPrefix())
		if err != nil {
			t.Fatal(err)
		}
		if _, err := client.Revoke(t.Context(), clientv3.LeaseID(records.Kvs[0].Lease)); err != nil {
			t.Fatal(err)
		}
		watch(t, r)(serving("one", "v1"))
	})

	run("a deleted record is replaced", func(t *testing.T, r *Registry) {
		register(t, r, serving("one", "v1"))
		if _, err := client.Delete(t.Context(), r.prefix.Servers("b.example"), clientv3.WithPrefix()); err != nil {
			t.Fatal(err)
		}
		watch(t, r)(serving("one", "v1"))
	})

	run("a server replaces its killed predecessor", func(t *testing.T, r *Registry) {
		if _, err := r.put(t.Context(), serving("one", "v1"), nil); err != nil {
			t.Fatal(err)
		}
		register(t, r, serving("one", "v2"))
		got, _, err := r.List(t.Context())
		if diff := cmp.Diff([]Server{serving("one", "v2")}, got); err != nil || diff != "" {
			t.Fatalf("error %v, (-want +got):\n%s", err, diff)
		}
	})

	run("a transaction notices a new server", func(t *testing.T, r *Registry) {
		_, revision, err := r.List(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range []bool{true, false} {
			response, err := client.Txn(t.Context()).If(r.NoneJoined("b.example", revision)).Commit()
			if err != nil || response.Succeeded != want {
				t.Fatalf("got %v, %v; want success to be %v", response, err, want)
			}
			register(t, r, serving("one", "v1"))
		}
	})

	run("an unreadable record is named", func(t *testing.T, r *Registry) {
		key := r.prefix.Servers("a.example") + "1"
		if _, err := client.Put(t.Context(), key, "junk"); err != nil {
			t.Fatal(err)
		}
		if _, _, err := r.List(t.Context()); err == nil || !strings.Contains(err.Error(), key) {
			t.Fatalf("got %v, want an error that names %s", err, key)
		}
	})
}

func TestServedByAll(t *testing.T) {
	servers := []Server{serving("one", "v1", "v2"), serving("two", "v1")}
	candidates := []schema.GroupVersion{{Group: "a.example", Version: "v1"}, {Group: "a.example", Version: "v2"}, {Group: "c.example", Version: "v1"}}
	for i, gv := range candidates {
		if got := ServedByAll(servers, gv); got != (i == 0) {
			t.Errorf("%s: got %v", gv, got)
		}
	}
	if ServedByAll(nil, candidates[0]) {
		t.Error("a version is served with no server")
	}
}
