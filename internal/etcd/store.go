package etcd

import (
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/kind"
)

// Store is a catalog's part of a Source.
type Store struct {
	Source     Source
	Catalog    *kind.Catalog
	Prefix     layout.Prefix
	Encryption encryption.Config
}

// Live is a Store in a running etcd, which also has servers and takes writes. A resource may
// keep its objects in an etcd of its own. Source reads each key from the etcd that holds it,
// and all of Strata's records stay in the main etcd.
type Live struct {
	Store
	// Client is that of the main etcd, or after For, that of one kind's objects.
	Client  *clientv3.Client
	Clients Clients
	Servers *liveservers.Registry
}

// NewLive returns a catalog's part of one etcd.
func NewLive(client *clientv3.Client, catalog *kind.Catalog, prefix layout.Prefix, keys encryption.Config) Live {
	return Clients{Main: client}.Live(catalog, prefix, keys)
}

// For returns the Live whose Client is that of the etcd which holds a kind's objects.
// The kind's resourceVersions are revisions of that etcd.
func (l Live) For(k *kind.Kind) Live {
	l.Client = l.Clients.Of(k.GroupResource())
	return l
}
