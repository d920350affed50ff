package membership_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/store/membership"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// files describes a server's CRD, whose first version is the stored one.
type files struct{ kind, scope, versions string }

func (f files) catalog() *kind.Catalog {
	text := fmt.Sprintf("apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: lamps.example.com}\n"+
		"spec:\n  group: example.com\n  scope: %s\n  names: {kind: %s, plural: lamps}\n  versions:\n", f.scope, f.kind)
	for i, version := range strings.Fields(f.versions) {
		text += fmt.Sprintf("  - {name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object}}}\n", version, i == 0)
	}
	kinds := must(must(crdfiles.ReadFS(fstest.MapFS{"lamps.yaml": {Data: []byte(text)}})).Kinds())
	return must(kind.NewCatalog("strata", nil, nil, []kind.Declaration{kinds[0]}))
}

func TestWhoMayJoin(t *testing.T) {
	const lamp = `{"kind":"Lamp","apiVersion":"example.com/v1","metadata":{"name":"a","namespace":"b"}}`
	at := func(versions string) files { return files{"Lamp", "Namespaced", versions} }
	client := servertest.StartEtcd(t).Client
	for name, c := range map[string]struct {
		// live is the server that is there first, and stored is what etcd holds under b/a.
		live    files
		stored  string
		joining files
		refusal string
	}{
		"the first server":                      {joining: at("v1")},
		"one with a new version":                {live: at("v1"), stored: lamp, joining: at("v1 v2")},
		"one that writes what a live one lacks": {live: at("v1"), joining: at("v2 v1"), refusal: "use --storage-version lamps=v1 until every server has v2"},
		"one that lacks what a live one writes": {live: at("v2 v1"), joining: at("v1"), refusal: "restart that server with --storage-version lamps=v1"},
		"another kind than a live one's":        {live: at("v1"), joining: files{"Light", "Namespaced", "v1"}, refusal: "neither can change"},
		"another scope than a live one's":       {live: at("v1"), joining: files{"Lamp", "Cluster", "v1"}, refusal: "neither can change"},
		"one that lacks a stored version":       {stored: lamp, joining: at("v2"), refusal: "1 object at v1"},
		"another kind than the stored one":      {stored: lamp, joining: files{"Light", "Namespaced", "v1"}, refusal: "1 object of the kind Lamp"},
		"another scope than the stored one":     {stored: lamp, joining: files{"Lamp", "Cluster", "v1"}, refusal: "1 object of the other scope"},
		"one without the key of a value":        {stored: "k8s:enc:aescbc:v1:main:xxxx", joining: at("v1"), refusal: "would be stored as plain text"},
		// A server must be running to be repaired from.
		"one that finds garbage": {stored: "junk", joining: at("v1")},
	} {
		t.Run(name, func(t *testing.T) {
			prefix := layout.Prefix("/" + name)
			join := func(id string, f files) (etcd.Live, error) {
				live := etcd.NewLive(client, f.catalog(), prefix, encryption.Config{})
				member, err := membership.Join(t.Context(), live, membership.Settings{
					ID: id, Log: slog.New(slog.DiscardHandler), Fail: func(err error) { t.Error(err) },
					StorageVersion: func(k *kind.Kind) string { return k.StorageVersion }, Served: func(*kind.Kind, string) bool { return true },
				})
				if err == nil {
					t.Cleanup(member.Leave)
				}
				return live, err
			}
			if c.stored != "" {
				must(client.Put(t.Context(), prefix.Root()+"example.com/lamps/b/a", c.stored))
			}
			if c.live != (files{}) {
				must(join("first", c.live))
			}
			live, err := join("second", c.joining)
			if (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("got %v, want %q", err, c.refusal)
			}
			servers, _, listErr := live.Servers.List(t.Context())
			if recorded := len(servers) > 0 && servers[len(servers)-1].ID == "second"; listErr != nil || recorded != (err == nil) {
				t.Errorf("after %v the live servers are %v, %v", err, servers, listErr)
			}
		})
	}
}
