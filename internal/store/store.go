// Package store is what a server reads and writes through: for each resource, one
// chain of layers from a request down to etcd. Open builds it, and each layer has a
// file of its own. Every layer is a storage.Interface of atrest.Objects.
package store

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"

	"github.com/strata/strata/internal/store/atrest"
	"github.com/strata/strata/internal/store/etcdstore"
	"github.com/strata/strata/internal/store/membership"
	"github.com/strata/strata/internal/store/watchcache"
)

// Config is what a resource's store is made from.
type Config struct {
	Resource *membership.Resource
	// Etcd holds the resource's objects.
	Etcd       *Etcd
	WatchCache bool
	Adoption   *AdoptionGate
	// Identity is nil for a server that registers with no cluster.
	Identity *IdentityGuard
	// Override is nil for a resource in the main etcd.
	Override *OverrideGuard
}

// Store is the top of a resource's chain. Reads use it as it is, and writes through Hubs.
type Store struct {
	storage.Interface
	// Close ends the store's watches, and frees its cache.
	Close func()

	resource *membership.Resource
	objects  *atrest.Codec
	location etcdstore.Resource
}

// Open builds a resource's chain, from etcd upward.
func Open(c Config) (*Store, error) {
	r := c.Resource
	damage := &damage{resource: r, events: map[string]uint64{}}
	objects := atrest.NewCodec(r.Kind, r.Format, observer{damage, &effectLog{resource: r}})
	location := etcdstore.Resource{
		GroupResource: r.Kind.GroupResource(), Prefix: r.Live.Prefix, New: objects.New, NewList: objects.NewList,
		Codec: objects, Transformer: decrypter{r.Keyring, damage},
	}
	damage.location = location

	// At the bottom are etcd and the watch cache, with the layer that compares a request's revision with theirs.
	open := func() (bottom storage.Interface, closeBottom func(), err error) {
		if c.WatchCache {
			bottom, closeBottom, err = watchcache.Open(c.Etcd.stores, location, c.Etcd.reader)
		} else {
			bottom, closeBottom, err = c.Etcd.stores.Open(location, location.Codec)
		}
		return futureRevisionStore{bottom, objects}, closeBottom, err
	}
	// The guards of each etcd's identity come next, as they replace all beneath them when an etcd has been replaced.
	if c.Override != nil {
		open = c.Override.guard(r.Kind, open)
	}
	if c.Identity != nil {
		open = c.Identity.guard(r.Kind, open)
	}
	chain, closeChain, err := open()
	if err != nil {
		return nil, err
	}
	// An unreadable value gets named. That asks etcd, and so lies beneath the layer that watches over such calls.
	chain = damageStore{chain, damage}
	// A write needs every live server to be able to read it. This lies beneath the next layer, so that its retry is checked too.
	chain = readableStore{chain, r}
	// A full etcd still takes the writes that delete an object. This needs etcd's own error, which the next layer rewords.
	chain = deletingStore{chain}
	// An etcd that is away or full becomes a 503 or a 507, whichever layer above etcd made the call.
	chain = outageStore{chain, c.Etcd}
	// Adoption is on top. It waits for the writes in flight, so each must count from its start to its end.
	chain = adoptionStore{chain, c.Adoption, r.Kind.GroupResource()}

	return &Store{Interface: chain, Close: closeChain, resource: r, objects: objects, location: location}, nil
}

// New returns an empty object for Get.
func (s *Store) New() runtime.Object { return s.objects.New() }

// NewList returns an empty list for GetList.
func (s *Store) NewList() runtime.Object { return s.objects.NewList() }

// Path returns the start of the store's keys.
func (s *Store) Path() string { return s.location.Path() }

// StorageVersion returns the version that the store writes.
func (s *Store) StorageVersion() string { return s.resource.Own.StorageVersion }

// observer is told of each value that a request has decoded.
type observer struct {
	*damage
	*effectLog
}
