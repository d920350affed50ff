package adopt

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/adoption"
	"github.com/strata/strata/internal/support/printable"
)

// undo goes from any phase to None.
func (m *move) undo(ctx context.Context, phase adoption.Phase) error {
	var pausedAt time.Time
	switch phase {
	case adoption.None:
		return m.undoWithoutRecord(ctx)
	case adoption.Returning:
		// Writers need not wait while every object is looked at again.
		if err := m.reopen(ctx, nil); err != nil {
			return err
		}
		fallthrough
	case adoption.Adopted:
		// A late write would else be taken for an object's old form, and replaced.
		if err := m.finishAdoption(ctx); err != nil {
			return err
		}
		crds, err := m.inspectReturn(ctx, m.lock.Record.TakenOver)
		if err != nil {
			return err
		} else if m.report.Failed() {
			m.report.Next = m.adviseOnProblems()
			return nil
		}
		if pausedAt, err = m.writeBack(ctx, crds); err != nil {
			return tidy(ctx, err, func(ctx context.Context) error {
				if err := m.reopen(ctx, nil); err != nil {
					return err
				}
				return m.closeRawVersions(ctx)
			})
		}
		if err := m.release(ctx); err != nil {
			return err
		}
	case adoption.Switching, adoption.Releasing:
		if err := m.serveIfHidden(ctx); err != nil {
			return err
		}
		if err := m.release(ctx); err != nil {
			return err
		}
	}
	if err := m.leaveToCRDs(ctx); err != nil {
		return err
	}
	if !pausedAt.IsZero() {
		m.note("writes were paused for %.1f s", time.Since(pausedAt).Seconds())
	}
	m.report.Next = m.adviseAfterUndo()
	return nil
}

// undoWithoutRecord is for a group that the CRDs serve. They may have been left
// frozen by a move whose etcd is lost.
func (m *move) undoWithoutRecord(ctx context.Context) error {
	frozen, err := m.isFrozen(ctx)
	switch {
	case err != nil:
		return err
	case !frozen:
		m.report.Next = "The cluster serves " + m.Group + " itself: there is nothing to undo."
		return nil
	case !m.Force:
		m.problem("the CRDs are closed to writes by a move of which this etcd has no record: give that move's etcd, or add --force to open them as they are, without what was written in %s", m.Catalog.Name)
		m.report.Next = m.adviseOnProblems()
		return nil
	}
	crds, err := m.ownDefinitions(ctx)
	if err == nil {
		err = m.unfreeze(ctx, crds)
	}
	if err == nil {
		m.report.Next = m.adviseAfterUndo()
	}
	return err
}

func (m *move) adviseAfterUndo() string {
	return fmt.Sprintf("The cluster serves %s from its CRDs. You can uninstall %s, or run '%s' again.", m.Group, m.Catalog.Name, m.command())
}

// inspectReturn reports all that stands in the way of an undo, and returns the CRDs to fill.
func (m *move) inspectReturn(ctx context.Context, takenOver int64) ([]*crd, error) {
	m.Step("Checking the CRDs")
	all, err := m.host.definitions(ctx)
	if err == nil {
		err = m.asAfterUndo(ctx, all)
	}
	if err != nil {
		return nil, err
	}
	crds := m.checkDefinitions(all)
	m.checkCanOpen(ctx, crds)
	for _, c := range all {
		if m.kindOf(c) != nil {
			continue
		}
		if count, err := m.countKeys(ctx, m.Live.Prefix.Objects(schema.ParseGroupResource(c.Name))); err != nil {
			return nil, err
		} else if count > 0 {
			m.problem("the files lack %s, whose objects would not be written back: add it to --api", c.Name)
		} else if len(oldcrds.ServedVersions(c)) == 0 {
			m.note("the files lack %s, so its CRD stays unserved, with the objects that it had when it was adopted", c.Name)
		}
	}
	created := 0
	for _, k := range m.kinds {
		r := m.Live.Resource(k)
		resource := m.report.resource(r.Name())
		resource.Objects = 0
		err := r.Scan(ctx, r.Objects, func(page etcd.Page) error {
			for _, kv := range page.KVs {
				if resource.Objects++; takenOver > 0 && kv.CreateRevision > takenOver {
					resource.Created = append(resource.Created, idOf(r, kv.Key).String())
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		created += len(resource.Created)
		if (resource.Objects > 0 || len(all) == 0) && !slices.ContainsFunc(all, func(c *crd) bool { return c.Name == r.Name() }) {
			m.problem("%v", lacksCRD(r.Name()))
		}
	}
	if takenOver == 0 && !m.Force {
		m.problem("this etcd has no record of the adoption, so it may be a new one, and the undo would delete from the CRDs every object that it lacks: see that '%s storage status' counts them all, and add --force", m.Catalog.Name)
	}
	if created > 0 && !m.Force {
		m.problem("%s would get a new UID, as only the cluster can give one, and the garbage collector would then delete what they own: add --force to go on", printable.Count(created, "object"))
	}
	return crds, nil
}

// writeBack leaves both sides with the same objects, and closed to writes. Most of
// the work is done before the pause, while no client can see the CRDs.
func (m *move) writeBack(ctx context.Context, crds []*crd) (pausedAt time.Time, err error) {
	if err := m.freeze(ctx, crds); err != nil {
		return pausedAt, err
	}
	if err := m.openRawVersions(ctx, crds, true); err != nil {
		return pausedAt, err
	}
	if err := m.awaitRawVersions(ctx, crds, true); err != nil {
		return pausedAt, err
	}
	// A kube-apiserver that has yet to see it would answer 404 for every object.
	if err := sleep(ctx, m.Settle/2); err != nil {
		return pausedAt, err
	}
	var restorers []*restorer
	for _, c := range crds {
		r := m.newRestorer(c)
		if err := r.restoreAll(ctx); err != nil {
			return pausedAt, err
		}
		restorers = append(restorers, r)
	}
	catchUp := func() error {
		for _, r := range restorers {
			if err := r.restoreChanged(ctx); err != nil {
				return err
			}
		}
		return nil
	}
	if err := catchUp(); err != nil {
		return pausedAt, err
	}

	m.Step("Pausing writes")
	pausedAt = time.Now()
	if err := m.enter(ctx, adoption.Returning, nil); err != nil {
		return pausedAt, err
	}
	if err := catchUp(); err != nil {
		return pausedAt, err
	}
	if err := m.checkNoneLeftBehind(ctx, crds); err != nil {
		return pausedAt, err
	}
	for _, r := range restorers {
		r.summarize()
	}
	// A kube-apiserver that no longer has the raw version has seen this too.
	if err := m.serveCRDs(ctx, crds); err != nil {
		return pausedAt, err
	}
	return pausedAt, m.closeRawVersions(ctx)
}

// serveIfHidden follows an adoption that was killed after it had hidden the CRDs.
// Only the raw version shows when the cluster has noticed a change to them.
func (m *move) serveIfHidden(ctx context.Context) error {
	all, err := m.host.definitions(ctx)
	if err != nil {
		return err
	}
	hidden := slices.DeleteFunc(all, func(c *crd) bool { return m.kindOf(c) == nil || len(oldcrds.ServedVersions(c)) > 0 })
	if err := m.asAfterUndo(ctx, hidden); err != nil {
		return err
	}
	if err := m.openRawVersions(ctx, hidden, false); err != nil {
		return err
	}
	if err := m.awaitRawVersions(ctx, hidden, true); err != nil {
		return err
	}
	if err := m.serveCRDs(ctx, hidden); err != nil {
		return err
	}
	return m.closeRawVersions(ctx)
}

// checkNoneLeftBehind finds objects that were created during the undo, of a kind that has no CRD to take them.
func (m *move) checkNoneLeftBehind(ctx context.Context, filled []*crd) error {
	for _, k := range m.kinds {
		name := k.GroupResource().String()
		if slices.ContainsFunc(filled, func(c *crd) bool { return c.Name == name }) {
			continue
		}
		if count, err := m.countKeys(ctx, m.Live.Prefix.Objects(k.GroupResource())); err != nil {
			return err
		} else if count > 0 {
			return lacksCRD(name)
		}
	}
	return nil
}

func lacksCRD(name string) error {
	return fmt.Errorf("the cluster lacks the CRD %s: apply it, and its objects come back with new UIDs", name)
}

// release sends the clients to the CRDs, or back to Strata if those cannot answer them.
func (m *move) release(ctx context.Context) error {
	m.Step("Removing the APIServices")
	crds, err := m.ownDefinitions(ctx)
	if err != nil {
		return err
	}
	if err := m.awaitRawVersions(ctx, crds, false); err != nil {
		return err
	}
	if err := sleep(ctx, m.Settle/2); err != nil {
		return err
	}
	if err := m.enter(ctx, adoption.Releasing, m.lock.Record.Copies); err != nil {
		return err
	}
	// The servers do this too, but the way out must not need them. An APIService
	// that was changed in place would stay in the cluster's discovery.
	routed, err := m.host.routedElsewhere(ctx, m.Group)
	if err == nil {
		err = m.lock.Check(ctx)
	}
	if err == nil {
		err = m.host.removeAPIServices(ctx, routed)
	}
	if err != nil {
		return err
	}
	if err := m.awaitRoutes(ctx, crds, false); err != nil {
		return err
	}
	if err := m.checkCRDsAnswer(ctx, crds); err != nil {
		if ctx.Err() != nil {
			return err
		}
		return tidy(ctx, err, func(ctx context.Context) error {
			if err := m.resume(ctx, adoption.Releasing); err != nil {
				return err
			}
			return m.finishAdoption(ctx)
		})
	}
	return sleep(ctx, m.Settle/2)
}

// checkCRDsAnswer is the first chance to try the conversion webhook, as only the cluster can call it.
func (m *move) checkCRDsAnswer(ctx context.Context, crds []*crd) error {
	for _, c := range crds {
		for _, version := range oldcrds.ServedVersions(c) {
			if _, err := send(ctx, m.host.at(http.MethodGet, c, version, objectID{}).Param("limit", "1")); err != nil {
				return fmt.Errorf("the CRD %s cannot serve %s (%w): switch its conversion webhook on again", c.Name, version, err)
			}
		}
	}
	return nil
}

// leaveToCRDs ends a move in which the CRDs have every object, and the APIServices.
func (m *move) leaveToCRDs(ctx context.Context) error {
	m.Step("Leaving the group to the CRDs")
	if err := m.enter(ctx, adoption.Returned, nil); err != nil {
		return err
	}
	crds, err := m.ownDefinitions(ctx)
	if err != nil {
		return err
	}
	if err := m.unfreeze(ctx, crds); err != nil {
		return err
	}
	for _, k := range m.kinds {
		if err := m.lock.DeleteObjects(ctx, m.Live.Resource(k)); err != nil {
			return err
		}
	}
	return m.lock.Forget(ctx)
}
