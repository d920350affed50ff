// Package adoption keeps, in etcd, how far a group has moved between a cluster's
// CRDs and Strata. The adopt command writes that record, and each server
// obeys it, so that the two sides never both take writes.
package adoption

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/strata/strata/internal/etcd"
)

// Phase is one step of a move. Its text is stored.
type Phase string

// The phases, in the order of an adoption and then of its undoing.
const (
	// None is the phase of a group that has no record.
	None Phase = ""
	// Copying fills Strata's store while the CRDs serve.
	Copying Phase = "copying"
	// Copied has the CRDs frozen, and the servers get ready for reads.
	Copied Phase = "copied"
	// Switching turns the APIServices to Strata.
	Switching Phase = "switching"
	// Adopted is the one phase of a move in which Strata takes writes.
	Adopted Phase = "adopted"
	// Returning has Strata frozen, while its last changes go to the CRDs.
	Returning Phase = "returning"
	// Releasing removes the APIServices. A kube-apiserver that lags still gets its reads.
	Releasing Phase = "releasing"
	// Returned unfreezes the CRDs and empties Strata's store.
	Returned Phase = "returned"
)

// RoutesToStrata reports whether the group's APIServices should lead to Strata.
func (p Phase) RoutesToStrata() bool { return p == Switching || p == Adopted || p == Returning }

// AtRest reports whether the group is wholly on one side.
func (p Phase) AtRest() bool { return p == None || p == Adopted }

// ServesReads reports whether Strata answers reads.
func (p Phase) ServesReads() bool { return p.RoutesToStrata() || p == Copied || p == Releasing }

// FloorIsProvisional reports whether the CRDs may still hand out resourceVersions.
func (p Phase) FloorIsProvisional() bool { return p == Copied || p == Switching }

// Record is the state of one group's move.
type Record struct {
	Phase Phase `json:"phase"`
	// Copies is set, by CRD name, until the CRDs have been searched for late writes.
	Copies map[string]Copy `json:"copies,omitempty"`

	// Revision is that of the record itself.
	Revision int64 `json:"-"`
	// Marks are those of the main etcd. For gives a resource's own.
	Marks     `json:"-"`
	overrides map[schema.GroupResource]Marks
}

// Marks are revisions of one etcd.
type Marks struct {
	// TakenOver is the revision at which Strata took over.
	TakenOver int64
	// Floor starts at TakenOver, and later rises past the CRDs' late writes. A lower
	// resourceVersion may be the cluster's, and says nothing about Strata's history.
	Floor int64
}

// For returns the marks of the etcd that holds a resource's objects.
func (r Record) For(resource schema.GroupResource) Marks {
	if marks, ok := r.overrides[resource]; ok {
		return marks
	}
	return r.Marks
}

// Copy says how much of a CRD's history Strata has.
type Copy struct {
	UID types.UID `json:"uid"`
	// Revision is the cluster's.
	Revision int64 `json:"revision"`
}

// Journal is the keys of one group's move.
type Journal struct {
	client *clientv3.Client
	// overrides has the group's resources that have an etcd of their own.
	overrides map[schema.GroupResource]*clientv3.Client
	base      string
}

// NewJournal returns the journal of a group.
func NewJournal(live etcd.Live, group string) Journal {
	overrides := maps.Clone(live.Clients.Overrides)
	maps.DeleteFunc(overrides, func(resource schema.GroupResource, _ *clientv3.Client) bool { return resource.Group != group })
	return Journal{client: live.Clients.Main, overrides: overrides, base: live.Prefix.Records() + group + "/adoption/"}
}

// Etcds returns the main etcd, and then the others that hold objects of the group.
func (j Journal) Etcds() []*clientv3.Client {
	return etcd.Clients{Main: j.client, Overrides: j.overrides}.All()
}

// Prefix returns the start of the journal's keys.
func (j Journal) Prefix() string { return j.base }

func (j Journal) recordKey() string { return j.base + "state/record" }

// The keys of the Marks have no value. Their own revisions are the marks, and so hold after a copy to another etcd.
func (j Journal) takenOverKey() string { return j.base + "state/taken-over" }
func (j Journal) floorKey() string     { return j.base + "state/floor" }

// seenKey holds the revision of the record that a server obeys.
func (j Journal) seenKey(server string) string { return j.base + "state/seen/" + server }

func (j Journal) savedKey(crd string) string { return j.base + "state/crds/" + crd }

// CheckAtRest refuses while a group is on the move, when whatever else is written to its store may be lost.
func CheckAtRest(ctx context.Context, live etcd.Live, group string) error {
	record, err := NewJournal(live, group).Read(ctx)
	if err == nil && !record.Phase.AtRest() {
		return fmt.Errorf("%s is moving between its CRDs and %s: let '%[2]s adopt %[1]s' end, or if it was killed, run it again", group, live.Catalog.Name)
	}
	return err
}

// IsPartial reports whether a store, such as a snapshot, is one that a move was filling or emptying.
func IsPartial(ctx context.Context, store etcd.Store, group string) (bool, error) {
	kv, err := etcd.Lookup(ctx, store.Source, NewJournal(etcd.Live{Store: store}, group).recordKey())
	phase := etcd.ParseRecord[Record](kv).Phase
	return phase == Copying || phase == Returned, err
}

// Read returns the group's record.
func (j Journal) Read(ctx context.Context) (Record, error) {
	record, _, err := j.read(ctx)
	return record, err
}

func (j Journal) read(ctx context.Context) (record Record, readAt int64, err error) {
	response, err := etcd.Get(ctx, j.client, j.recordKey())
	if err != nil {
		return record, 0, err
	}
	if len(response.Kvs) == 0 {
		return record, response.Header.Revision, nil
	}
	if err := json.Unmarshal(response.Kvs[0].Value, &record); err != nil {
		return record, 0, fmt.Errorf("the adoption record %q cannot be read (%w): restore it from a snapshot", j.recordKey(), err)
	}
	record.Revision = response.Kvs[0].ModRevision
	record.Marks, err = j.readMarks(ctx, j.client, response.Header.Revision)
	record.overrides = map[schema.GroupResource]Marks{}
	for resource, client := range j.overrides {
		if err == nil {
			record.overrides[resource], err = j.readMarks(ctx, client, 0)
		}
	}
	return record, response.Header.Revision, err
}

func (j Journal) readMarks(ctx context.Context, client *clientv3.Client, revision int64) (Marks, error) {
	source := etcd.NewSourceAt(client, revision)
	takenOver, err := etcd.Lookup(ctx, source, j.takenOverKey())
	if err != nil {
		return Marks{}, err
	}
	floor, err := etcd.Lookup(ctx, source, j.floorKey())
	return Marks{TakenOver: takenOver.GetModRevision(), Floor: floor.GetModRevision()}, err
}
