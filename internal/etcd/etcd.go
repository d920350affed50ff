// Package etcd reads a catalog's objects straight from etcd, or from a
// snapshot of it, with no API server in between. Its sub-packages count,
// migrate, back up and guard them.
package etcd

import (
	"context"
	"errors"
	"runtime"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/client-go/util/workqueue"

	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/internal/kind"
)

// Source is a store of keys and values: an etcd, or a snapshot of one.
type Source interface {
	// Scan visits the keys from start up to but not including end, in order
	// and in pages. It stops at visit's first error.
	Scan(ctx context.Context, start, end string, visit func(Page) error) error
}

// Page is some consecutive keys.
type Page struct {
	KVs []*mvccpb.KeyValue
	// Remaining counts the keys of the range that follow.
	Remaining int64
}

// Store is a catalog's part of a Source.
type Store struct {
	Source     Source
	Catalog    *kind.Catalog
	Prefix     layout.Prefix
	Encryption encryption.Config
}

// Live is a Store in a running etcd, which also has servers and takes writes.
type Live struct {
	Store
	Client  *clientv3.Client
	Servers *liveservers.Registry
}

// EtcdSource returns a running etcd as a Source.
func EtcdSource(client *clientv3.Client) Source { return etcdSource{client: client} }

// EtcdSourceAt is EtcdSource for several scans that are to see the same revision.
func EtcdSourceAt(client *clientv3.Client, revision int64) Source {
	return etcdSource{client: client, revision: revision}
}

// NewLive returns a catalog's part of an etcd.
func NewLive(client *clientv3.Client, catalog *kind.Catalog, prefix layout.Prefix, keys encryption.Config) Live {
	return Live{
		Store:   Store{Source: EtcdSource(client), Catalog: catalog, Prefix: prefix, Encryption: keys},
		Client:  client,
		Servers: liveservers.New(client, prefix, catalog.Groups()),
	}
}

// Resource is the stored objects of one kind.
type Resource struct {
	Kind    *kind.Kind
	Keyring encryption.Keyring
	Format  stored.Format
	// Objects and Quarantine are key prefixes.
	Objects, Quarantine string
	// Callers is the key of the record of who calls the resource.
	Callers string

	source  Source
	history *history
}

// Resource returns the part of the store that holds a kind.
func (s Store) Resource(k *kind.Kind) Resource {
	history := &history{store: s, kind: k}
	return Resource{
		Kind: k, Keyring: s.Encryption.For(k), Format: stored.NewFormat(k).WithHistory(history), history: history,
		Objects: s.Prefix.Objects(k.GroupResource()), Quarantine: s.Prefix.Quarantine(k.GroupResource()),
		Callers: s.Prefix.Callers(k.GroupResource()), source: s.Source,
	}
}

// Name returns PLURAL.GROUP.
func (r Resource) Name() string { return r.Kind.GroupResource().String() }

// Value is one stored value, read as far as it could be.
type Value struct {
	Key      string
	Revision int64
	stored.Plain
	stored.Object
	// Err says why the value is unreadable, in words that are safe to print.
	Err error
}

// Unconvertible reports whether Err is the fault of a converter, and not of the value.
func (v Value) Unconvertible() bool {
	_, is := errors.AsType[*stored.ConversionError](v.Err)
	return is
}

// Peek decrypts a value and finds its version, which the build may lack. It is
// much quicker than Read, but leaves Hub nil and misses most damage.
func (r Resource) Peek(ctx context.Context, kv *mvccpb.KeyValue) Value {
	v := Value{Key: string(kv.Key), Revision: kv.ModRevision}
	if v.Plain, v.Err = stored.Decrypt(ctx, r.Keyring, v.Key, kv.Value); v.Err == nil {
		v.Version, v.Err = r.Format.Version(v.JSON)
	}
	return v
}

// Read decrypts and decodes a value, as a server would.
func (r Resource) Read(ctx context.Context, kv *mvccpb.KeyValue) Value {
	v := r.Peek(ctx, kv)
	if v.Err != nil {
		return v
	}
	if object, err := r.Format.Decode(v.JSON); err != nil {
		v.Err = err
	} else {
		v.Object = object
	}
	return v
}

// Scan visits the keys that have a prefix.
func (r Resource) Scan(ctx context.Context, prefix string, visit func(Page) error) error {
	return r.source.Scan(ctx, prefix, clientv3.GetPrefixRangeEnd(prefix), visit)
}

// Each calls visit, in order, with what read makes of each key that has a prefix.
func (r Resource) Each(ctx context.Context, prefix string, read func(context.Context, *mvccpb.KeyValue) Value, visit func(Value) error) error {
	return r.Scan(ctx, prefix, func(page Page) error {
		values, err := Map(ctx, page.KVs, read)
		for i := 0; err == nil && i < len(values); i++ {
			err = visit(values[i])
		}
		return err
	})
}

// Get reads one key. It returns nil if there is none.
func (r Resource) Get(ctx context.Context, key string) (*Value, error) {
	kv, err := r.Raw(ctx, key)
	if kv == nil {
		return nil, err
	}
	return new(r.Read(ctx, kv)), nil
}

// Raw is Get for a value that is not to be decoded.
func (r Resource) Raw(ctx context.Context, key string) (*mvccpb.KeyValue, error) {
	return Lookup(ctx, r.source, key)
}

// Lookup returns one key of a source, or nil if there is none.
func Lookup(ctx context.Context, source Source, key string) (found *mvccpb.KeyValue, err error) {
	err = source.Scan(ctx, key, key+"\x00", func(page Page) error {
		if len(page.KVs) > 0 {
			found = page.KVs[0]
		}
		return nil
	})
	return found, err
}

// Map applies f to a page's keys on every processor.
func Map[T any](ctx context.Context, kvs []*mvccpb.KeyValue, f func(context.Context, *mvccpb.KeyValue) T) ([]T, error) {
	results := make([]T, len(kvs))
	workqueue.ParallelizeUntil(ctx, runtime.GOMAXPROCS(0), len(kvs), func(i int) { results[i] = f(ctx, kvs[i]) }, workqueue.WithChunkSize(32))
	return results, ctx.Err()
}
