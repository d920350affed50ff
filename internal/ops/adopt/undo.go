package adopt

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/strata/strata/internal/cluster/crdobjects"
	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/etcd/adoption"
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
		crds, err := m.inspectUndo(ctx, m.lock.Record)
		if err != nil {
			return err
		} else if m.report.Failed() {
			m.report.Next = m.adviseOnProblems()
			return nil
		}
		if pausedAt, err = m.writeBack(ctx, crds); err != nil {
			return rollBack(ctx, err, func(ctx context.Context) error {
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
	crds, err := m.ownCRDs(ctx)
	if err == nil {
		err = m.unfreeze(ctx, crds)
	}
	if err == nil {
		m.report.Next = m.adviseAfterUndo()
	}
	return err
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
	if err := sleep(ctx, m.SettleTime/2); err != nil {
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
	all, err := m.host.groupCRDs(ctx)
	if err != nil {
		return err
	}
	hidden := slices.DeleteFunc(all, func(c *crd) bool { return m.kindOf(c) == nil || len(oldcrds.ServedVersions(c)) > 0 })
	if err := m.markServedAfterUndo(ctx, hidden); err != nil {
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

// release sends the clients to the CRDs, or back to Strata if those cannot answer them.
func (m *move) release(ctx context.Context) error {
	m.Step("Removing the APIServices")
	crds, err := m.ownCRDs(ctx)
	if err != nil {
		return err
	}
	if err := m.awaitRawVersions(ctx, crds, false); err != nil {
		return err
	}
	if err := sleep(ctx, m.SettleTime/2); err != nil {
		return err
	}
	if err := m.enter(ctx, adoption.Releasing, m.lock.Record.Copies); err != nil {
		return err
	}
	// The servers do this too, but the way out must not need them. An APIService
	// that was changed in place would stay in the cluster's discovery.
	routed, err := m.host.aggregatedAPIServices(ctx, m.Group)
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
		return rollBack(ctx, err, func(ctx context.Context) error {
			if err := m.resume(ctx, adoption.Releasing); err != nil {
				return err
			}
			return m.finishAdoption(ctx)
		})
	}
	return sleep(ctx, m.SettleTime/2)
}

// checkCRDsAnswer is the first chance to try the conversion webhook, as only the cluster can call it.
func (m *move) checkCRDsAnswer(ctx context.Context, crds []*crd) error {
	for _, c := range crds {
		for _, version := range oldcrds.ServedVersions(c) {
			if err := crdobjects.Do(ctx, m.host.Request(http.MethodGet, c, version, crdobjects.ID{}).Param("limit", "1"), nil); err != nil {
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
	crds, err := m.ownCRDs(ctx)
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
