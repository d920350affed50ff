package definitions

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
)

// Archive adds a kind's definition to its history in etcd. Call it before writing a value that names it.
func Archive(ctx context.Context, live etcd.Live, k *kind.Kind) error {
	if k.Definition == nil {
		return nil
	}
	if err := archiveUnnamed(ctx, live, k); err != nil {
		return err
	}
	if held, err := hasEntry(ctx, live, k, k.Definition.Name()); held || err != nil {
		return err
	}
	return putEntry(ctx, live, k, k.Definition.Name(), k.Definition.Pack())
}

// archiveUnnamed looks for a recorded definition that is not in the history. Only a
// release whose values name no definition leaves one, so it is the one that wrote them.
func archiveUnnamed(ctx context.Context, live etcd.Live, k *kind.Kind) error {
	recorded, err := etcd.Lookup(ctx, live.Source, live.Prefix.Definitions()+k.GroupResource().String())
	if recorded == nil {
		return err
	}
	name := recordedName(recorded, k)
	if name == "" {
		// A damaged record tells nothing, and is about to be replaced.
		return nil
	}
	if held, err := hasEntry(ctx, live, k, name); held || err != nil {
		return err
	}
	// The entry comes last, so that a server which is killed in between leaves the work to the next.
	err = editHistory(ctx, live, k, func(record *etcd.HistoryRecord) {
		succeed(record, name)
		record.Unnamed = name
	})
	if err != nil {
		return err
	}
	return putEntry(ctx, live, k, name, recorded.Value)
}

// makeLatest notes that a kind's definition has replaced the one before.
// recorded is what Record is about to replace, or nil.
func makeLatest(ctx context.Context, live etcd.Live, k *kind.Kind, recorded *mvccpb.KeyValue) error {
	if k.Definition == nil {
		return nil
	}
	name := k.Definition.Name()
	if kv, err := etcd.Lookup(ctx, live.Source, live.Prefix.History(k.GroupResource())); err != nil || etcd.ParseRecord[etcd.HistoryRecord](kv).Latest == name {
		return err
	}
	if err := Archive(ctx, live, k); err != nil {
		return err
	}
	replaced := recordedName(recorded, k)
	return editHistory(ctx, live, k, func(record *etcd.HistoryRecord) {
		// Values with no name that are there already go by the first definition that has read them.
		record.Unnamed = cmp.Or(record.Unnamed, record.Latest, name)
		// A release whose values name no definition records its files and leaves the order alone, also when it is rolled back to.
		if replaced != "" && replaced != record.Latest && record.Latest != name {
			succeed(record, replaced)
		}
		succeed(record, name)
	})
}

// recordedName returns the name of a recorded definition. It is empty if the record is absent or damaged.
func recordedName(recorded *mvccpb.KeyValue, k *kind.Kind) string {
	if recorded == nil {
		return ""
	}
	if k.Source != nil && bytes.Equal(recorded.Value, k.Definition.Pack()) {
		return k.SourceDigest()
	}
	d, err := crdfiles.Unpack(string(recorded.Key), recorded.Value)
	if err != nil {
		return ""
	}
	return d.Digest()
}

// AdvanceUnnamed records that values which name no definition are to be read with the kind's present one, if no such
// value is left. An older release, which writes such values, can then be rolled back to with these files.
// Call it while no live server has other files.
func AdvanceUnnamed(ctx context.Context, live etcd.Live, r etcd.Resource) error {
	k := r.Kind
	if k.Definition == nil {
		return nil
	}
	kv, err := etcd.Lookup(ctx, live.Source, live.Prefix.History(k.GroupResource()))
	if record, name := etcd.ParseRecord[etcd.HistoryRecord](kv), k.Definition.Name(); err != nil || record.Latest != name || record.Unnamed == name {
		return err
	}
	errUnnamed := errors.New("a value may have no name")
	check := func(v etcd.Value) error {
		if v.Err == nil && !stored.IsNamed(v.JSON) || v.JSON == nil && v.Encrypted() {
			return errUnnamed
		}
		return nil
	}
	if err = r.Each(ctx, r.Objects, r.Peek, check); err == nil {
		err = r.Each(ctx, r.Quarantine, r.PeekQuarantined, check)
	}
	if errors.Is(err, errUnnamed) {
		return nil
	} else if err != nil {
		return err
	}
	return editHistory(ctx, live, k, func(record *etcd.HistoryRecord) {
		if record.Latest == k.Definition.Name() {
			record.Unnamed = record.Latest
		}
	})
}

// succeed makes a definition the latest, and notes that it follows the one that was.
func succeed(record *etcd.HistoryRecord, name string) {
	if record.Latest != "" {
		if record.Next == nil {
			record.Next = map[string]string{}
		}
		record.Next[record.Latest] = name
	}
	delete(record.Next, name)
	record.Latest = name
}

func editHistory(ctx context.Context, live etcd.Live, k *kind.Kind, edit func(*etcd.HistoryRecord)) error {
	_, err := etcd.UpdateRecord(ctx, live.Clients.Main, live.Prefix.History(k.GroupResource()), edit)
	return err
}

func hasEntry(ctx context.Context, live etcd.Live, k *kind.Kind, name string) (bool, error) {
	entry, err := etcd.Lookup(ctx, live.Source, live.Prefix.HistoryEntry(k.GroupResource(), name))
	return entry != nil, err
}

func putEntry(ctx context.Context, live etcd.Live, k *kind.Kind, name string, packed []byte) error {
	return etcd.Do(ctx, live.Clients.Main, clientv3.OpPut(live.Prefix.HistoryEntry(k.GroupResource(), name), string(packed)))
}
