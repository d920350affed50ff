package etcd

import (
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/internal/kind"
)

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

// PeekQuarantined is Peek for a value in quarantine. Its Key is the original one.
func (r Resource) PeekQuarantined(ctx context.Context, kv *mvccpb.KeyValue) Value {
	return r.Peek(ctx, &mvccpb.KeyValue{Key: []byte(r.Objects + string(kv.Key[len(r.Quarantine):])), Value: kv.Value})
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
	return ScanPrefix(ctx, r.source, prefix, visit)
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
