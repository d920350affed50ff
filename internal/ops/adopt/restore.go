package adopt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/strata/strata/internal/cluster/crdobjects"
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
	restored map[crdobjects.ID]int64
	// created has Strata's UID of each object that this run has given a new one.
	created map[crdobjects.ID]types.UID
	// behind holds the objects whose generation could not be reached.
	behind map[crdobjects.ID]bool
}

func (m *move) newRestorer(c *crd) *restorer {
	return &restorer{
		move: m, Resource: m.Live.Resource(m.kindOf(c)), crd: c,
		restored: map[crdobjects.ID]int64{}, created: map[crdobjects.ID]types.UID{}, behind: map[crdobjects.ID]bool{},
	}
}

// restoreAll visits each object that the CRD has.
func (r *restorer) restoreAll(ctx context.Context) error {
	r.Step("Writing back " + r.crd.Name)
	// Writing takes longer than the cluster keeps a list open, so the list is read first.
	var all []crdobjects.Object
	err := r.host.EachPage(ctx, crdobjects.List{CRD: r.crd, Version: oldcrds.RawVersion}, func(page crdobjects.Page) error {
		all = append(all, page.Objects...)
		return nil
	})
	if err != nil {
		return err
	}
	done := 0
	for page := range slices.Chunk(all, crdobjects.PageSize) {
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
	var changed []crdobjects.Object
	for id, revision := range current {
		if r.restored[id] != revision {
			changed = append(changed, crdobjects.Object{ID: id})
		}
	}
	for id := range r.restored {
		if current[id] == 0 {
			changed = append(changed, crdobjects.Object{ID: id})
		}
	}
	return r.restoreEach(ctx, changed)
}

// revisionsOf returns the revision of each of Strata's objects.
func revisionsOf(ctx context.Context, r etcd.Resource) (map[crdobjects.ID]int64, error) {
	revisions := map[crdobjects.ID]int64{}
	return revisions, r.Scan(ctx, r.Objects, func(page etcd.Page) error {
		for _, kv := range page.KVs {
			revisions[idOf(r, kv.Key)] = kv.ModRevision
		}
		return nil
	})
}

// restoreEach writes objects back. Each has the CRD's present JSON, or none if that is yet to be read.
func (r *restorer) restoreEach(ctx context.Context, objects []crdobjects.Object) error {
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(restoreWorkers)
	for _, o := range objects {
		workers.Go(func() error {
			err := r.restore(ctx, o)
			if status, ok := err.(apierrors.APIStatus); ok && apierrors.IsNotFound(err) && status.Status().Details != nil && status.Status().Details.Kind == "namespaces" {
				err = fmt.Errorf("its old copy has finalizers, and its namespace is gone: create %s again until the undo is over", o.ID.Namespace)
			}
			if err != nil {
				return fmt.Errorf("writing back %s %s: %w", r.crd.Name, printable.String(o.ID.String()), err)
			}
			return nil
		})
	}
	return workers.Wait()
}

func (r *restorer) restore(ctx context.Context, o crdobjects.Object) (err error) {
	if o.JSON == nil {
		if o, err = r.host.Get(ctx, r.crd, oldcrds.RawVersion, o.ID); err != nil {
			return err
		}
	}
	w := &rawWriter{host: r.host, crd: r.crd, kind: r.Kind, id: o.ID}
	if o.JSON != nil {
		w.current = &unstructured.Unstructured{}
		if err := w.current.UnmarshalJSON(o.JSON); err != nil {
			return err
		}
	}
	ours, err := r.Get(ctx, r.Objects+o.ID.String())
	switch {
	case err != nil:
		return err
	case ours == nil:
		err := w.remove(ctx)
		r.locked(func() { delete(r.restored, o.ID); delete(r.created, o.ID); delete(r.behind, o.ID) })
		return err
	case ours.Err != nil:
		return fmt.Errorf("%w; repair it first, as '%s storage status' advises", ours.Err, r.Catalog.Name)
	case len(ours.UnknownFields) > 0:
		return fmt.Errorf("it is stored with %s; use the files that wrote them", ours.DescribeUnknown())
	}

	uid, isReplacement := ours.Hub.GetUID(), false
	r.locked(func() { isReplacement = r.created[o.ID] == uid })
	// A deletionTimestamp cannot be removed, so an old copy that has one is replaced too.
	if w.current == nil || (w.current.GetUID() != uid && !isReplacement) || (w.current.GetDeletionTimestamp() != nil && ours.Hub.GetDeletionTimestamp() == nil) {
		if !r.Force {
			return errors.New("the CRD lacks it, so it would get a new UID, and the garbage collector would then delete what it owns: add --force to go on")
		}
		if err := w.remove(ctx); err != nil {
			return err
		}
		r.locked(func() { r.created[o.ID] = uid })
	}
	if err := w.write(ctx, ours.Hub); err != nil {
		return err
	}
	r.locked(func() {
		if r.restored[o.ID] = ours.Revision; w.current.GetGeneration() < ours.Hub.GetGeneration() {
			r.behind[o.ID] = true
		}
	})
	return nil
}

func (r *restorer) locked(change func()) {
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

func sortedNames[V any](set map[crdobjects.ID]V) (names []string) {
	for id := range set {
		names = append(names, id.String())
	}
	slices.Sort(names)
	return names
}
