// Package definitions keeps in etcd the CRD and the Conversion of each kind that
// is served from files, so that the objects can be read without those files. It
// also keeps the earlier ones, with which a value that they wrote is still read.
package definitions

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
)

// Record makes etcd hold a kind's definition. For a built-in kind it holds
// none: only the binary that has it can read it.
func Record(ctx context.Context, live etcd.Live, k *kind.Kind) error {
	key := live.Prefix.Definitions() + k.GroupResource().String()
	current, err := etcd.Lookup(ctx, live.Source, key)
	if err != nil {
		return err
	}
	if err := makeLatest(ctx, live, k, current); err != nil {
		return err
	}
	switch {
	case k.Source == nil && current != nil:
		return etcd.Do(ctx, live.Clients.Main, clientv3.OpDelete(key))
	case k.Source != nil && !bytes.Equal(current.GetValue(), k.Definition.Pack()):
		return etcd.Do(ctx, live.Clients.Main, clientv3.OpPut(key, string(k.Definition.Pack())))
	}
	return nil
}

// RecordMissing records the definitions that etcd lacks, for a command that has
// written objects where no server may have run.
func RecordMissing(ctx context.Context, live etcd.Live, kinds []*kind.Kind) error {
	for _, k := range kinds {
		if k.Source == nil {
			continue
		}
		current, err := etcd.Lookup(ctx, live.Source, live.Prefix.Definitions()+k.GroupResource().String())
		if err == nil && current == nil {
			err = Record(ctx, live, k)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Read returns the recorded definitions. Its error is crdfiles.Mistakes if some
// cannot be read; the set then has the others.
func Read(ctx context.Context, source etcd.Source, prefix layout.Prefix) (*crdfiles.Set, error) {
	set := &crdfiles.Set{}
	var unreadable []error
	err := etcd.EachKey(ctx, source, prefix.Definitions(), func(kv *mvccpb.KeyValue) error {
		if d, err := crdfiles.Unpack(string(kv.Key), kv.Value); err != nil {
			unreadable = append(unreadable, err)
		} else {
			set.Definitions = append(set.Definitions, d)
		}
		return nil
	})
	if err != nil {
		return set, err
	}
	return set, crdfiles.Join(unreadable...)
}

// Catalog returns the kinds that some stores are for: the recorded ones, with
// those built-in ones of which they have any trace. Of two records of a kind, the
// first store's counts. With no record, it is builtIn.
func Catalog(ctx context.Context, prefix layout.Prefix, builtIn *kind.Catalog, sources ...etcd.Source) (*kind.Catalog, error) {
	all := &crdfiles.Set{}
	var mistakes error
	for _, source := range sources {
		set, err := Read(ctx, source, prefix)
		if err != nil && !errors.As(err, &crdfiles.Mistakes{}) {
			return nil, err
		}
		mistakes = crdfiles.Join(mistakes, err)
		for _, d := range set.Definitions {
			if !slices.ContainsFunc(all.Definitions, func(other crdfiles.Definition) bool { return other.CRD.Name == d.CRD.Name }) {
				all.Definitions = append(all.Definitions, d)
			}
		}
	}
	all.Sort()
	kinds, err := all.Kinds()
	if err := crdfiles.Join(mistakes, err); err != nil {
		return nil, fmt.Errorf("this build cannot use the definitions that the servers recorded, so use theirs, or give the files with --api: %w", err)
	}
	if len(kinds) == 0 {
		return builtIn, nil
	}
	for _, k := range builtIn.Kinds {
		resource := k.GroupResource()
		for _, source := range sources {
			held, err := etcd.HasKeys(ctx, source, prefix.Objects(resource), prefix.Quarantine(resource), prefix.Servers(k.Group))
			if err != nil {
				return nil, err
			}
			if held && !slices.ContainsFunc(kinds, func(other *kind.Kind) bool { return other.GroupResource() == resource }) {
				kinds = append(kinds, k)
			}
		}
	}
	return kind.Collect(builtIn.Name, kinds), nil
}
