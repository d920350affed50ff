package adopt

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/support/printable"
)

const restoreWorkers = 16

// restorer makes a CRD's old objects match Strata's, through its raw version.
type restorer struct {
	*move
	etcd.Resource
	crd *crd

	mu sync.Mutex
	// restored has the revision in Strata of each object as it was last written back.
	restored map[objectID]int64
	// created has Strata's UID of each object that this run has given a new one.
	created map[objectID]types.UID
	// behind holds the objects whose generation could not be reached.
	behind map[objectID]bool
}

func (m *move) newRestorer(c *crd) *restorer {
	return &restorer{
		move: m, Resource: m.Live.Resource(m.kindOf(c)), crd: c,
		restored: map[objectID]int64{}, created: map[objectID]types.UID{}, behind: map[objectID]bool{},
	}
}

// restoreAll visits each object that the CRD has.
func (r *restorer) restoreAll(ctx context.Context) error {
	r.Step("Writing back " + r.crd.Name)
	old := &pager{host: r.host, crd: r.crd, version: oldcrds.RawVersion}
	var all []object
	// Writing takes longer than the cluster keeps a list open.
	for !old.done {
		page, err := old.next(ctx)
		if err != nil {
			return err
		}
		all = append(all, page...)
	}
	done := 0
	for page := range slices.Chunk(all, pageLen) {
		if err := r.restoreEach(ctx, page); err != nil {
			return err
		}
		done += len(page)
		r.Progress(done, len(all))
	}
	return nil
}

// restoreChanged visits what Strata has created, changed or deleted since the last visit.
func (r *restorer) restoreChanged(ctx context.Context) error {
	current, err := revisionsOf(ctx, r.Resource)
	if err != nil {
		return err
	}
	var changed []object
	for id, revision := range current {
		if r.restored[id] != revision {
			changed = append(changed, object{id: id})
		}
	}
	for id := range r.restored {
		if current[id] == 0 {
			changed = append(changed, object{id: id})
		}
	}
	return r.restoreEach(ctx, changed)
}

// revisionsOf returns the revision of each of Strata's objects.
func revisionsOf(ctx context.Context, r etcd.Resource) (map[objectID]int64, error) {
	revisions := map[objectID]int64{}
	return revisions, r.Scan(ctx, r.Objects, func(page etcd.Page) error {
		for _, kv := range page.KVs {
			revisions[idOf(r, kv.Key)] = kv.ModRevision
		}
		return nil
	})
}

// restoreEach reads those of the CRD's objects that come without JSON.
func (r *restorer) restoreEach(ctx context.Context, objects []object) error {
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(restoreWorkers)
	for _, o := range objects {
		workers.Go(func() error {
			err := r.restore(ctx, o)
			if status, ok := err.(apierrors.APIStatus); ok && apierrors.IsNotFound(err) && status.Status().Details != nil && status.Status().Details.Kind == "namespaces" {
				err = fmt.Errorf("its old copy has finalizers, and its namespace is gone: create %s again until the undo is over", o.id.Namespace)
			}
			if err != nil {
				return fmt.Errorf("writing back %s %s: %w", r.crd.Name, printable.String(o.id.String()), err)
			}
			return nil
		})
	}
	return workers.Wait()
}

func (r *restorer) restore(ctx context.Context, o object) (err error) {
	if o.json == nil {
		if o.json, err = send(ctx, r.host.at(http.MethodGet, r.crd, oldcrds.RawVersion, o.id)); isAbsent(err, o.id) {
			o.json = nil
		} else if err != nil {
			return err
		}
	}
	w := &rawWriter{host: r.host, crd: r.crd, kind: r.Kind, id: o.id}
	if o.json != nil {
		w.current = &unstructured.Unstructured{}
		if err := w.current.UnmarshalJSON(o.json); err != nil {
			return err
		}
	}
	ours, err := r.Get(ctx, r.Objects+o.id.String())
	switch {
	case err != nil:
		return err
	case ours == nil:
		err := w.remove(ctx)
		r.record(func() { delete(r.restored, o.id); delete(r.created, o.id); delete(r.behind, o.id) })
		return err
	case ours.Err != nil:
		return fmt.Errorf("%w; repair it first, as '%s storage status' advises", ours.Err, r.Catalog.Name)
	case len(ours.UnknownFields) > 0:
		return fmt.Errorf("it is stored with %s; use the files that wrote them", ours.DescribeUnknown())
	}

	uid, standsIn := ours.Hub.GetUID(), false
	r.record(func() { standsIn = r.created[o.id] == uid })
	// No write takes back a deletion.
	if w.current == nil || (w.current.GetUID() != uid && !standsIn) || (w.current.GetDeletionTimestamp() != nil && ours.Hub.GetDeletionTimestamp() == nil) {
		if !r.Force {
			return errors.New("the CRD lacks it, so it would get a new UID, and the garbage collector would then delete what it owns: add --force to go on")
		}
		if err := w.remove(ctx); err != nil {
			return err
		}
		r.record(func() { r.created[o.id] = uid })
	}
	if err := w.write(ctx, ours.Hub); err != nil {
		return err
	}
	r.record(func() {
		if r.restored[o.id] = ours.Revision; w.current.GetGeneration() < ours.Hub.GetGeneration() {
			r.behind[o.id] = true
		}
	})
	return nil
}

func (r *restorer) record(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// summarize puts the outcome in the report.
func (r *restorer) summarize() {
	resource := r.report.resource(r.crd.Name)
	resource.Objects, resource.Created = len(r.restored), sortedNames(r.created)
	if len(r.behind) > 0 {
		r.note("the generation of %s is lower than it was, as it had grown by over %d: %s", printable.Count(len(r.behind), "object"), maxGenerationSteps,
			printable.String(printable.FirstFew(sortedNames(r.behind))))
	}
}

func sortedNames[V any](set map[objectID]V) (names []string) {
	for id := range set {
		names = append(names, id.String())
	}
	slices.Sort(names)
	return names
}
