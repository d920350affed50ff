package overrides_test

import (
	"fmt"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/etcdtest"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/etcd/overrides"
)

func TestParse(t *testing.T) {
	servers, err := overrides.Parse([]string{"a.example.com/things#https://two;https://one", "b.example.com/things#unix:///run/etcd"})
	etcdtest.Check(t, err)
	etcdtest.Same(t, "the servers", servers, overrides.Servers{
		{Group: "a.example.com", Resource: "things"}: {"https://one", "https://two"},
		{Group: "b.example.com", Resource: "things"}: {"unix:///run/etcd"},
	})
	etcdtest.Says(t, servers.CheckResources(etcdtest.Catalog(t, nil)), "/things, which this API lacks", etcdtest.Group+"/workerpools")
	for entries, want := range map[string]string{
		"a.b/c":                         "entry 1",
		"c.a.b#http://x":                "is not GROUP/PLURAL#URL",
		"/events#http://x":              "is not GROUP/PLURAL#URL",
		"a.b/v1/c#http://x":             "is not GROUP/PLURAL#URL",
		"a.b/c#http://x,http://me:pw@y": "entry 2",
		"a.b/c#":                        "empty URL",
		"a.b/c#http://x;":               "empty URL",
		"a.b/c#http://me:pw@x":          "names a user",
		"a.b/c#http://x,a.b/c#http://y": "twice",
	} {
		_, err := overrides.Parse(strings.Split(entries, ","))
		if etcdtest.Says(t, err, want, "--etcd-servers-overrides"); strings.Contains(fmt.Sprint(err), "pw") {
			t.Errorf("the error shows a password: %v", err)
		}
	}
}

func TestPlacement(t *testing.T) {
	main := etcdtest.Start(t)
	with := func(client *clientv3.Client) etcdtest.Store {
		return etcdtest.On(t, etcd.Clients{Main: main.Client, Overrides: map[schema.GroupResource]*clientv3.Client{main.Kind.GroupResource(): client}})
	}
	own, other := with(etcdtest.StartEtcd(t)), with(etcdtest.StartEtcd(t))
	alone := etcdtest.On(t, etcd.Clients{Main: own.For(own.Kind).Client})
	of := func(s etcdtest.Store) overrides.Placement { return overrides.PlacementOf(s.Live, s.Kind) }
	ctx := t.Context()

	for name, run := range map[string]func(t *testing.T){
		"a forgotten flag, another etcd and swapped flags": func(t *testing.T) {
			etcdtest.Check(t, of(own).Claim(ctx, ""))
			etcdtest.Check(t, of(own).Check(ctx))
			etcdtest.Says(t, of(main).Check(ctx), "has an etcd of its own", alone.Client.Endpoints()[0])
			etcdtest.Says(t, of(other).Claim(ctx, ""), "another etcd than the one that holds")
			etcdtest.Says(t, of(alone).Check(ctx), "not the main one")
		},
		"an etcd that has lost its data": func(t *testing.T) {
			etcdtest.Check(t, of(own).Claim(ctx, ""))
			alone.In(t)
			etcdtest.Says(t, of(own).Check(ctx), "has lost its data")
		},
		"objects in the main etcd are never hidden by mistake": func(t *testing.T) {
			main.Plant(1)
			etcdtest.Says(t, of(own).Claim(ctx, ""), "would hide", etcdtest.Name(0))
			etcdtest.Check(t, of(main).Check(ctx))
			etcdtest.Check(t, of(own).Accept(ctx))
			etcdtest.Check(t, of(own).Check(ctx))
			main.Put("of-an-older-release", "value")
			etcdtest.Says(t, of(own).Check(ctx), "would hide", "of-an-older-release")
		},
		"the objects of another store are not taken": func(t *testing.T) {
			own.Plant(1)
			etcdtest.Says(t, of(own).Claim(ctx, ""), "holds objects of it already")
		},
		"the main etcd is no override": func(t *testing.T) {
			etcdtest.Says(t, of(with(main.Client)).Claim(ctx, ""), "gives the main etcd")
			etcdtest.Check(t, of(main).Check(ctx))
		},
		"a live server holds its resource in place": func(t *testing.T) {
			leave := main.AddServer("old", "v1")
			etcdtest.Says(t, of(own).Claim(ctx, "new"), "the live server old keeps")
			etcdtest.Check(t, of(own).Claim(ctx, "old"))
			leave()
			defer own.AddServer("new", "v1")()
			etcdtest.Check(t, of(own).CheckServers(ctx, ""))
			etcdtest.Says(t, of(other).CheckServers(ctx, ""), "the live server new keeps")
			etcdtest.Says(t, of(main).CheckServers(ctx, ""), "the live server new keeps")
		},
		"a resource gets its etcd while a server without the flag registers": func(t *testing.T) {
			late := etcdtest.On(t, etcd.Clients{Main: etcdtest.Interrupted(main.Client, 1, func() { etcdtest.Check(t, of(own).Claim(ctx, "new")) })})
			_, err := overrides.Register(ctx, late.Live, liveservers.Server{ID: "old", Resources: map[string]liveservers.Resource{etcdtest.Resource: {}}})
			etcdtest.Says(t, err, "has an etcd of its own")
			etcdtest.Check(t, of(own).CheckServers(ctx, ""))
		},
		"a server without the flag registers while a resource gets its etcd": func(t *testing.T) {
			var leave func()
			// The first transaction lists the servers, and the second writes the ID.
			late := with(etcdtest.Interrupted(alone.Client, 2, func() { leave = main.AddServer("old", "v1") }))
			etcdtest.Says(t, of(late).Claim(ctx, "new"), "the live server old keeps")
			etcdtest.Check(t, of(main).Check(ctx))
			leave()
		},
		"only the last etcd that was accepted passes": func(t *testing.T) {
			for _, next := range []etcdtest.Store{own, other, main, own} {
				etcdtest.Check(t, of(next).Accept(ctx))
				etcdtest.Check(t, of(next).Check(ctx))
			}
			etcdtest.Says(t, of(other).Check(ctx), "another etcd")
		},
		"a snapshot of the main etcd alone": func(t *testing.T) {
			etcdtest.Check(t, overrides.CheckSnapshot(ctx, main.Store, main.Kind))
			etcdtest.Check(t, of(own).Claim(ctx, ""))
			etcdtest.Says(t, overrides.CheckSnapshot(ctx, main.Store, main.Kind), "the snapshot lacks "+etcdtest.Resource)
			etcdtest.Check(t, overrides.CheckSnapshot(ctx, alone.Store, alone.Kind))
		},
	} {
		own.In(t)
		other.In(t)
		t.Run(name, run)
	}
}
