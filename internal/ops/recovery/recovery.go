// Package recovery copies objects from a snapshot into a running etcd, with
// their UIDs, status and owners, while servers take writes.
//
// It keeps no state of its own, so it can be killed at any moment and run again.
package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/adoption"
	"github.com/strata/strata/internal/etcd/definitions"
	"github.com/strata/strata/internal/etcd/overrides"
	"github.com/strata/strata/internal/etcd/rewrite"
	"github.com/strata/strata/internal/kind"
)

// Options says what to recover, and how.
type Options struct {
	Kinds []*kind.Kind
	// Namespace and Name narrow the choice. With a Name, the Namespace defaults to "default".
	Namespace, Name string

	Overwrite, Prune, DryRun bool
	// Force takes a snapshot of another installation, or one from the middle of an adoption.
	Force bool
	// NewEtcd lets the kinds go to other etcds than the store records for them. It takes no Namespace or Name.
	NewEtcd bool
	// To and Rate are as for a migration. With neither To nor a live server, an
	// object keeps the version that it has in the snapshot.
	To   string
	Rate float64
	// Progress is told how far a step has come.
	Progress func(step string, done, total int)
}

type recovery struct {
	Options
	live     etcd.Live
	snapshot etcd.Store
	parts    []*part
	// resources holds every kind of the catalog, as any may be an owner.
	resources map[schema.GroupKind]*etcd.Resource
	// dependents are the chosen objects that have owners of the catalog's kinds.
	dependents, owners keySet
	// done and total count the chosen objects of the snapshot.
	done, total int
}

// part is the recovery of one resource: its writer, its counts and its range of keys.
type part struct {
	*rewrite.Writer
	Result
	// saved reads the snapshot's values, with the definitions that wrote them.
	saved etcd.Resource
	// start and end bound the chosen keys.
	start, end string
	// client is that of the resource's etcd, and startedAt its revision at the start. What is created later is never pruned.
	client    *clientv3.Client
	startedAt int64
	// placement is the resource's etcd, and moves is set if the store does not record that one yet.
	placement overrides.Placement
	moves     bool
}

// Run checks the whole of what it is to copy before it writes anything.
func Run(ctx context.Context, live etcd.Live, snapshot etcd.Source, options Options) (Report, error) {
	r := &recovery{Options: options, live: live, snapshot: live.Store, dependents: keySet{}, owners: keySet{}}
	r.snapshot.Source = snapshot
	if err := r.prepare(ctx); err != nil {
		return Report{}, err
	}
	if err := r.check(ctx); err != nil {
		return Report{}, fmt.Errorf("nothing was written: %w", err)
	}
	var report Report
	for _, p := range r.parts {
		report.Resources = append(report.Resources, &p.Result)
	}
	err := r.write(ctx, &report)
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	if err != nil {
		return report, fmt.Errorf("the recovery stopped, and can be run again: %w", err)
	}
	return report, nil
}

// write copies the objects, and then lets the servers take the store if it is whole.
func (r *recovery) write(ctx context.Context, report *Report) (err error) {
	if !r.DryRun {
		if err := r.claimEtcds(ctx); err != nil {
			return err
		}
		if err := r.noteLineage(ctx); err != nil {
			return err
		}
	}
	if err := r.copyAll(ctx); err != nil {
		return err
	}
	if r.Prune {
		if err := r.prune(ctx); err != nil {
			return err
		}
	}
	if report.LeftOut, err = r.findLeftOut(ctx); err != nil || r.DryRun {
		return err
	}
	if err := definitions.RecordMissing(ctx, r.live, r.Kinds); err != nil {
		return err
	}
	if err := r.acceptEtcds(ctx); err != nil {
		return err
	}
	report.Refused, err = r.takeIdentity(ctx, report.LeftOut)
	return err
}

func (r *recovery) prepare(ctx context.Context) error {
	r.resources = map[schema.GroupKind]*etcd.Resource{}
	for _, k := range r.live.Catalog.Kinds {
		r.resources[k.GroupKind()] = new(r.live.Resource(k))
	}
	for _, k := range r.Kinds {
		if err := adoption.CheckAtRest(ctx, r.live, k.Group); err != nil {
			return err
		}
		writer, err := rewrite.NewWriter(ctx, r.live, k, rewrite.Options{Version: r.To, Rate: r.Rate})
		if err != nil {
			return err
		}
		p := &part{Writer: writer, Result: Result{Resource: writer.Name(), Skipped: []etcd.Finding{}}, start: writer.Objects}
		p.client, p.placement = r.live.For(k).Client, overrides.PlacementOf(r.live, k)
		if p.startedAt, err = etcd.Revision(ctx, p.client, r.live.Prefix); err != nil {
			return err
		}
		p.saved = r.snapshot.Resource(k).ContinuedBy(writer.Resource)
		if !k.ClusterScoped && r.Namespace+r.Name != "" {
			p.start += cmp.Or(r.Namespace, metav1.NamespaceDefault) + "/"
		}
		if p.end = clientv3.GetPrefixRangeEnd(p.start); r.Name != "" {
			p.start, p.end = p.start+r.Name, p.start+r.Name+"\x00"
		}
		r.parts = append(r.parts, p)
	}
	return nil
}

// copyAll writes owners before what they own. The garbage collector would
// otherwise find a dependent whose owner is absent, and delete it.
func (r *recovery) copyAll(ctx context.Context) error {
	copyKeys := func(p *part, keys []string) error {
		return r.converge(ctx, p, keys, func(n int) {
			r.done += n
			r.Progress("Recovering", r.done, r.total)
		})
	}
	copyWhere := func(wanted func(*part, *mvccpb.KeyValue) bool) error {
		for _, p := range r.parts {
			err := r.snapshot.Source.Scan(ctx, p.start, p.end, func(page etcd.Page) error {
				return copyKeys(p, keysWhere(page, func(kv *mvccpb.KeyValue) bool { return wanted(p, kv) }))
			})
			if err != nil {
				return err
			}
		}
		return nil
	}

	// First come the objects that have no owner, and last those that own nothing.
	// Only the ones between need sorting.
	links := map[string]*link{}
	err := copyWhere(func(p *part, kv *mvccpb.KeyValue) bool {
		key := string(kv.Key)
		if r.dependents.has(key) && r.owners.has(key) {
			links[key] = &link{part: p, owners: r.ownersOf(p.saved.Read(ctx, kv))}
		}
		return !r.dependents.has(key)
	})
	if err != nil || len(r.dependents) == 0 {
		return err
	}
	for _, level := range byDepth(links) {
		for _, p := range r.parts {
			if err := copyKeys(p, level[p]); err != nil {
				return err
			}
		}
	}
	return copyWhere(func(_ *part, kv *mvccpb.KeyValue) bool {
		return r.dependents.has(string(kv.Key)) && !r.owners.has(string(kv.Key))
	})
}

func (r *recovery) prune(ctx context.Context) error {
	for _, p := range r.parts {
		seen := 0
		err := r.live.Source.Scan(ctx, p.start, p.end, func(page etcd.Page) (err error) {
			extra := keysWhere(page, func(kv *mvccpb.KeyValue) bool {
				saved, lookupErr := etcd.Lookup(ctx, r.snapshot.Source, string(kv.Key))
				err = cmp.Or(err, lookupErr)
				return saved == nil
			})
			if err != nil {
				return err
			}
			seen += len(page.KVs)
			r.Progress("Pruning "+p.Kind.Plural, seen, seen+int(page.Remaining))
			return r.converge(ctx, p, extra, func(int) {})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func keysWhere(page etcd.Page, wanted func(*mvccpb.KeyValue) bool) (keys []string) {
	for _, kv := range page.KVs {
		if wanted(kv) {
			keys = append(keys, string(kv.Key))
		}
	}
	return keys
}
