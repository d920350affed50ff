package etcd

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/kind"
)

// Clients are the connections to the etcds of one store.
type Clients struct {
	Main *clientv3.Client
	// Overrides has the resources whose objects are not in the main etcd. Several may share a client.
	Overrides map[schema.GroupResource]*clientv3.Client
}

// Of returns the client of the etcd that holds a resource's objects.
func (c Clients) Of(resource schema.GroupResource) *clientv3.Client {
	return cmp.Or(c.Overrides[resource], c.Main)
}

// All returns each client once: the main one, and then the others in order of their URLs.
func (c Clients) All() []*clientv3.Client {
	others := sets.New(slices.Collect(maps.Values(c.Overrides))...).UnsortedList()
	slices.SortFunc(others, func(a, b *clientv3.Client) int { return slices.Compare(a.Endpoints(), b.Endpoints()) })
	return append([]*clientv3.Client{c.Main}, others...)
}

// Live returns a catalog's part of the etcds.
func (c Clients) Live(catalog *kind.Catalog, prefix layout.Prefix, keys encryption.Config) Live {
	return Live{
		Store:  Store{Source: c.Source(prefix), Catalog: catalog, Prefix: prefix, Encryption: keys},
		Client: c.Main, Clients: c, Servers: liveservers.New(c.Main, prefix, catalog.Groups()),
	}
}

// Close closes every client.
func (c Clients) Close() {
	for _, client := range c.All() {
		_ = client.Close()
	}
}

// Source returns a Source that reads each key from the etcd which holds it.
func (c Clients) Source(prefix layout.Prefix) Source { return c.source(prefix, nil) }

// Frozen returns a Source whose scans all see each etcd as it is now. The main etcd
// is asked last, so that it has the definitions which the objects of the others name.
func (c Clients) Frozen(ctx context.Context, prefix layout.Prefix) (Source, error) {
	revisions := map[*clientv3.Client]int64{}
	for _, client := range slices.Backward(c.All()) {
		var err error
		if revisions[client], err = Revision(ctx, client, prefix); err != nil {
			return nil, err
		}
	}
	return c.source(prefix, revisions), nil
}

// source reads each etcd at its revision in the map, or else at the newest.
func (c Clients) source(prefix layout.Prefix, revisions map[*clientv3.Client]int64) Source {
	s := routedSource{main: etcdSource{c.Main, revisions[c.Main]}, byPrefix: map[string]Source{}}
	for resource, client := range c.Overrides {
		s.byPrefix[prefix.Objects(resource)] = etcdSource{client, revisions[client]}
	}
	return s
}

// routedSource sends a scan to the etcd that holds its first key. No scan spans the objects of two resources.
type routedSource struct {
	main     Source
	byPrefix map[string]Source
}

func (s routedSource) Scan(ctx context.Context, start, end string, visit func(Page) error) error {
	for prefix, source := range s.byPrefix {
		if strings.HasPrefix(start, prefix) {
			return source.Scan(ctx, start, end, visit)
		}
	}
	return s.main.Scan(ctx, start, end, visit)
}
