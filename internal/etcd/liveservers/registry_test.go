package liveservers_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/servertest"
)

var groups = []string{"a.example", "b.example"}

func serving(id string, versions ...string) liveservers.Server {
	resource := liveservers.Resource{StorageVersion: "v1", ServedVersions: versions, WriteKey: encryption.Identity}
	return liveservers.Server{ID: id, Resources: map[string]liveservers.Resource{"apples.a.example": resource, "boxes.b.example": resource}}
}

func register(t *testing.T, r *liveservers.Registry, server liveservers.Server) func() {
	t.Helper()
	leave, err := r.Register(t.Context(), server)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(leave)
	return leave
}

// watch returns a function that waits until exactly the given servers are live.
func watch(t *testing.T, r *liveservers.Registry) func(want ...liveservers.Server) {
	ctx, cancel := context.WithTimeout(t.Context(), servertest.WaitTimeout)
	t.Cleanup(cancel)
	changes := make(chan []liveservers.Server, 100)
	go r.Watch(ctx, func(servers []liveservers.Server) { changes <- servers })
	return func(want ...liveservers.Server) {
		t.Helper()
		for got := []liveservers.Server{{ID: "nothing seen yet"}}; !cmp.Equal(got, want); {
			select {
			case got = <-changes:
			case <-ctx.Done():
				t.Fatalf("live servers (-want +got):\n%s", cmp.Diff(want, got))
			}
		}
	}
}

// silentLease acts as etcd's client does when it is closed during its first KeepAlive.
type silentLease struct {
	clientv3.Lease
	renewing chan<- struct{}
}

func (l silentLease) KeepAlive(context.Context, clientv3.LeaseID) (<-chan *clientv3.LeaseKeepAliveResponse, error) {
	close(l.renewing)
	return make(chan *clientv3.LeaseKeepAliveResponse), nil
}

func TestRegistry(t *testing.T) {
	etcd := servertest.StartEtcd(t)
	client := etcd.Client
	run := func(name string, test func(*testing.T, *liveservers.Registry)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, liveservers.New(client, layout.Prefix(t.Name()), groups))
		})
	}

	run("servers come and go", func(t *testing.T, r *liveservers.Registry) {
		await := watch(t, r)
		await()
		leave := register(t, r, serving("two", "v1"))
		register(t, r, serving("one", "v1", "v2"))
		await(serving("one", "v1", "v2"), serving("two", "v1"))
		leave()
		await(serving("one", "v1", "v2"))
	})

	t.Run("a server of 256 groups replaces its predecessor", func(t *testing.T) {
		var many []string
		server := liveservers.Server{ID: "one", Resources: map[string]liveservers.Resource{}}
		for i := range 256 {
			many = append(many, fmt.Sprintf("g%d.example", i))
			server.Resources["apples."+many[i]] = liveservers.Resource{StorageVersion: "v1", WriteKey: encryption.Identity}
		}
		r := liveservers.New(client, "many", many)
		leave := register(t, r, server)
		register(t, r, server)
		leave()
		watch(t, r)(server)
	})

	run("a lost lease is replaced", func(t *testing.T, r *liveservers.Registry) {
		register(t, r, serving("one", "v1"))
		records, err := client.Get(t.Context(), layout.Prefix(t.Name()).Records(), clientv3.WithPrefix())
		if err != nil {
			t.Fatal(err)
		}
		if _, err := client.Revoke(t.Context(), clientv3.LeaseID(records.Kvs[0].Lease)); err != nil {
			t.Fatal(err)
		}
		watch(t, r)(serving("one", "v1"))
	})

	run("a deleted record is replaced", func(t *testing.T, r *liveservers.Registry) {
		register(t, r, serving("one", "v1"))
		if _, err := client.Delete(t.Context(), layout.Prefix(t.Name()).Servers("b.example"), clientv3.WithPrefix()); err != nil {
			t.Fatal(err)
		}
		watch(t, r)(serving("one", "v1"))
	})

	run("a server replaces its killed predecessor", func(t *testing.T, r *liveservers.Registry) {
		doomed := servertest.Connect(t, etcd.Endpoint)
		register(t, liveservers.New(doomed, layout.Prefix(t.Name()), groups), serving("one", "v1"))
		_ = doomed.Close()
		register(t, r, serving("one", "v2"))
		got, _, err := r.List(t.Context())
		if diff := cmp.Diff([]liveservers.Server{serving("one", "v2")}, got); err != nil || diff != "" {
			t.Fatalf("error %v, (-want +got):\n%s", err, diff)
		}
	})

	run("a server leaves though its renewals never end", func(t *testing.T, _ *liveservers.Registry) {
		own := servertest.Connect(t, etcd.Endpoint)
		renewing := make(chan struct{})
		own.Lease = silentLease{own.Lease, renewing}
		leave, err := liveservers.New(own, layout.Prefix(t.Name()), groups).Register(t.Context(), serving("one", "v1"))
		if err != nil {
			t.Fatal(err)
		}
		select {
		case <-renewing:
		case <-time.After(servertest.WaitTimeout):
			t.Fatal("the server has not begun to renew its lease")
		}
		left := make(chan struct{})
		go func() { leave(); close(left) }()
		select {
		case <-left:
		case <-time.After(servertest.WaitTimeout):
			t.Fatal("the server has not left")
		}
	})

	run("a transaction notices a new server", func(t *testing.T, r *liveservers.Registry) {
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

	run("an unreadable record is named", func(t *testing.T, r *liveservers.Registry) {
		key := layout.Prefix(t.Name()).Servers("a.example") + "1"
		if _, err := client.Put(t.Context(), key, "junk"); err != nil {
			t.Fatal(err)
		}
		if _, _, err := r.List(t.Context()); err == nil || !strings.Contains(err.Error(), key) {
			t.Fatalf("got %v, want an error that names %s", err, key)
		}
	})
}

func TestServedByAll(t *testing.T) {
	servers := []liveservers.Server{serving("one", "v1", "v2"), serving("two", "v1")}
	candidates := []schema.GroupVersion{{Group: "a.example", Version: "v1"}, {Group: "a.example", Version: "v2"}, {Group: "c.example", Version: "v1"}}
	for i, gv := range candidates {
		if got := liveservers.ServedByAll(servers, gv); got != (i == 0) {
			t.Errorf("%s: got %v", gv, got)
		}
	}
	if liveservers.ServedByAll(nil, candidates[0]) {
		t.Error("a version is served with no server")
	}
}
