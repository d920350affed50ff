// Package identity tells the store that a cluster knows from any other. To the
// cluster, another store looks as if every object had been deleted, and its
// garbage collector would delete all that they owned.
//
// Each API group has an ID in etcd, and the cluster has a record of that ID.
package identity

import (
	"context"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/layout"
)

// Record is what etcd says of one group's store. Its JSON form is stored.
type Record struct {
	// ID is empty until a server with --service has taken the store.
	ID string `json:"id,omitempty"`
	// Former holds the IDs of the stores whose place this one has taken.
	Former []string `json:"former,omitempty"`
	// Awaited is the ID that servers want in place of this store's, while they refuse it.
	Awaited string `json:"awaited,omitempty"`
	// Accepted asks those servers to take this store. They clear it when they have.
	Accepted bool `json:"accepted,omitempty"`
}

// Parse reads the record from its key, if there is one. It takes a damaged record for none, which is another store's.
func Parse(kvs ...*mvccpb.KeyValue) Record {
	if len(kvs) == 0 {
		return Record{}
	}
	return etcd.ParseRecord[Record](kvs[0])
}

// Read returns a group's record, from an etcd or a snapshot.
func Read(ctx context.Context, store etcd.Store, group string) (Record, error) {
	kv, err := etcd.Lookup(ctx, store.Source, store.Prefix.Identity(group))
	return Parse(kv), err
}

// Update edits a group's record and returns it. It writes only if that changes it.
func Update(ctx context.Context, live etcd.Live, group string, edit func(*Record)) (Record, error) {
	record, err := etcd.UpdateRecord(ctx, live.Clients.Main, live.Prefix.Identity(group), edit)
	if err != nil {
		return Record{}, fmt.Errorf("writing the store's identity to etcd: %w", err)
	}
	return record, nil
}

// Accept asks the servers to take a store as it is, now or when they next start.
func Accept(ctx context.Context, live etcd.Live) error {
	for _, group := range live.Catalog.Groups() {
		if _, err := Update(ctx, live, group, func(r *Record) { r.Accepted = true }); err != nil {
			return err
		}
	}
	return nil
}

// Lost returns a group whose servers have found a store that nobody has taken in
// place of their own, as after the loss of a volume. It returns "" if there is none.
func Lost(ctx context.Context, source etcd.Source, prefix layout.Prefix) (lost string, err error) {
	err = etcd.EachKey(ctx, source, prefix.Records(), func(kv *mvccpb.KeyValue) error {
		if group, _ := prefix.ParseRecord(string(kv.Key)); string(kv.Key) == prefix.Identity(group) {
			if record := etcd.ParseRecord[Record](kv); record.ID == "" && record.Refused() {
				lost = group
			}
		}
		return nil
	})
	return lost, err
}

// Refused reports whether the servers that last looked at the store refuse it.
func (r Record) Refused() bool { return r.Awaited != "" && r.Awaited != r.ID && !r.Accepted }

// Related reports whether a snapshot with another record may be of this store,
// or of the one that it stands in for. A snapshot with no ID may be of any.
func (r Record) Related(snapshot Record) bool {
	id := snapshot.ID
	return id == "" || id == r.ID || id == r.Awaited || slices.Contains(r.Former, id)
}

// Succeed notes that the store takes the place of another.
func (r *Record) Succeed(id string) {
	if id != "" && id != r.ID && !slices.Contains(r.Former, id) {
		r.Former = append(r.Former, id)
	}
}

// Become makes the store count as that of a snapshot, all of which it now holds.
func (r *Record) Become(snapshot Record) {
	switch {
	case r.ID == "" && snapshot.ID != "" && (r.Awaited == "" || r.Awaited == snapshot.ID):
		r.ID, r.Former = snapshot.ID, snapshot.Former
	case r.ID == "" || r.Refused():
		r.Accepted = true
	}
}
