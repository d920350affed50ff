package adopt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/etcd/adoption"
)

const (
	// fewChanges is a backlog that may be left for the pause.
	fewChanges = 200
	// A kube-apiserver stops a changed CRD's watches after teardownDelay, or as
	// late as teardownPatience while requests are in flight.
	teardownDelay    = time.Second
	teardownPatience = 2*time.Minute + 10*time.Second
)

// adopt goes from any phase to Adopted.
func (m *move) adopt(ctx context.Context, phase adoption.Phase) (err error) {
	// The mirrors' watches end with it.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	switch phase {
	case adoption.Copying, adoption.Copied, adoption.Returned:
		// Strata has nothing that the CRDs lack, and writers need not wait for a new copy.
		if err := m.leaveToCRDs(ctx); err != nil {
			return err
		}
		fallthrough
	case adoption.None:
		crds, err := m.inspect(ctx, true)
		if err != nil {
			return err
		} else if m.report.Failed() {
			m.report.Next = m.adviseOnFindings()
			return nil
		}
		mirrors, pausedAt, err := m.copyAndFreeze(ctx, crds)
		if err != nil {
			return tidy(ctx, err, m.leaveToCRDs)
		}
		if err := m.switchOver(ctx, crds, mirrors); err != nil {
			return err
		}
		m.note("writes were paused for %.1f s", time.Since(pausedAt).Seconds())
	case adoption.Adopted:
		// An earlier release left the CRDs serving.
		all, err := m.host.definitions(ctx)
		if err != nil {
			return err
		} else if m.checkCanHide(all); m.report.Failed() {
			m.report.Next = m.adviseOnProblems()
			return nil
		}
		fallthrough
	default:
		if err := m.resume(ctx, phase); err != nil {
			return err
		}
	}
	if err := m.finishAdoption(ctx); err != nil {
		return err
	}
	m.report.Next = fmt.Sprintf("%s serves %s. You can switch its conversion webhook off. Keep the CRDs, which no longer serve: some tools read them, and so does '%s --undo'.", m.Catalog.Name, m.Group, m.command())
	return nil
}

// resume opens Strata from a phase in which it has every object.
func (m *move) resume(ctx context.Context, phase adoption.Phase) error {
	crds, err := m.ownDefinitions(ctx)
	if err != nil {
		return err
	}
	// The policy may be gone, or be that of an earlier release.
	if err := m.freeze(ctx, crds); err != nil {
		return err
	}
	switches := phase == adoption.Switching || phase == adoption.Releasing
	if switches || len(m.lock.Record.Copies) > 0 {
		if err := m.planRevisions(ctx); err != nil {
			return err
		}
	}
	if switches {
		return m.switchOver(ctx, crds, nil)
	}
	return m.reopen(ctx, m.lock.Record.Copies)
}

// ownDefinitions returns the cluster's CRDs of the catalog's kinds, as they are when they serve.
func (m *move) ownDefinitions(ctx context.Context) ([]*crd, error) {
	all, err := m.host.definitions(ctx)
	if err == nil {
		err = m.asAfterUndo(ctx, all)
	}
	return slices.DeleteFunc(all, func(c *crd) bool { return m.kindOf(c) == nil || c.DeletionTimestamp != nil }), err
}

// copyAndFreeze leaves both sides with the same objects, and closed to writes.
func (m *move) copyAndFreeze(ctx context.Context, crds []*crd) (mirrors []*mirror, pausedAt time.Time, err error) {
	if err := m.enter(ctx, adoption.Copying, nil); err != nil {
		return nil, pausedAt, err
	}
	if err := m.planRevisions(ctx); err != nil {
		return nil, pausedAt, err
	}
	for _, c := range crds {
		r, err := m.newMirror(ctx, c)
		if err == nil {
			err = r.start(ctx)
		}
		if err != nil {
			return nil, pausedAt, err
		}
		mirrors = append(mirrors, r)
	}
	// Writers that outpace the copy get the pause sooner rather than never.
	for range 10 {
		if changes, _, err := flush(ctx, mirrors); err != nil {
			return nil, pausedAt, err
		} else if changes <= fewChanges {
			break
		}
	}

	m.Step("Pausing writes")
	pausedAt = time.Now()
	if err := m.freeze(ctx, crds); err != nil {
		return nil, pausedAt, err
	}
	// Other kube-apiservers load the policy in their own time, and writes are in flight.
	for quiet := false; !quiet; {
		if err := sleep(ctx, pollInterval); err != nil {
			return nil, pausedAt, err
		}
		_, lastChange, err := flush(ctx, mirrors)
		if err != nil {
			return nil, pausedAt, err
		}
		if lastChange.Sub(m.frozenBy) > patience {
			return nil, pausedAt, fmt.Errorf("the CRDs still take writes, or cannot be watched: see that every kube-apiserver enforces the ValidatingAdmissionPolicy %s, and that the conversion webhook answers", m.policyName())
		}
		quiet = time.Since(m.frozenBy) >= m.Settle && time.Since(lastChange) >= m.Settle/2
	}
	if err := m.checkNoNewCRD(ctx, crds); err != nil {
		return nil, pausedAt, err
	}
	for _, r := range mirrors {
		r.last.Store(true)
	}
	return mirrors, pausedAt, m.enter(ctx, adoption.Copied, m.copies(mirrors))
}

// checkNoNewCRD finds one that was applied during the copy. The APIServices would hide its objects.
func (m *move) checkNoNewCRD(ctx context.Context, copied []*crd) error {
	all, err := m.host.definitions(ctx)
	for _, now := range all {
		if !slices.ContainsFunc(copied, func(c *crd) bool { return c.UID == now.UID }) {
			return fmt.Errorf("the CRD %s was created during the copy: pause whatever applies it", now.Name)
		}
	}
	return err
}

func flush(ctx context.Context, mirrors []*mirror) (changes int, lastChange time.Time, err error) {
	for _, r := range mirrors {
		n, at, err := r.flush(ctx)
		if err != nil {
			return 0, at, err
		}
		if changes += n; at.After(lastChange) {
			lastChange = at
		}
	}
	return changes, lastChange, nil
}

// keepCopying waits, and lets readers of Strata see any write that was still in flight.
func keepCopying(ctx context.Context, mirrors []*mirror, d time.Duration) (err error) {
	for end := time.Now().Add(d); err == nil && time.Now().Before(end); {
		if _, _, err = flush(ctx, mirrors); err == nil {
			err = sleep(ctx, pollInterval)
		}
	}
	return err
}

// copies is how far the mirrors have got, or without any, those of an earlier run.
func (m *move) copies(mirrors []*mirror) map[string]adoption.Copy {
	if len(mirrors) == 0 {
		return m.lock.Record.Copies
	}
	copies := map[string]adoption.Copy{}
	for _, r := range mirrors {
		copies[r.crd.Name] = r.progress()
	}
	return copies
}

// switchOver brings the clients to Strata, and opens it to writes.
func (m *move) switchOver(ctx context.Context, crds []*crd, mirrors []*mirror) error {
	m.Step("Switching the APIServices")
	if err := m.enter(ctx, adoption.Switching, m.copies(mirrors)); err != nil {
		return err
	}
	if err := m.awaitRoutes(ctx, crds, true); err != nil {
		return err
	}
	if err := keepCopying(ctx, mirrors, m.Settle/4); err != nil {
		return err
	}

	m.Step("Ending the watches on the CRDs")
	if err := m.openRawVersions(ctx, crds, false); err != nil {
		return err
	}
	if err := keepCopying(ctx, mirrors, teardownDelay+m.Settle/4); err != nil {
		return err
	}
	err := await(ctx, teardownPatience, func(ctx context.Context) error {
		for _, r := range mirrors {
			select {
			case <-r.ended:
			default:
				return fmt.Errorf("the cluster still serves watches from the CRD %s", r.crd.Name)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if _, _, err := flush(ctx, mirrors); err != nil {
		return err
	}

	m.Step("Resuming writes")
	if err := m.hideCRDs(ctx); err != nil {
		return err
	}
	return m.enterAdopted(ctx, m.copies(mirrors))
}

// enterAdopted raises the floor above every resourceVersion that the cluster has handed out.
func (m *move) enterAdopted(ctx context.Context, copies map[string]adoption.Copy) error {
	theirs, err := m.host.revision(ctx)
	if err := errors.Join(err, m.passRevision(ctx, theirs)); err != nil {
		return err
	}
	return m.enter(ctx, adoption.Adopted, copies)
}

// awaitRoutes waits until this kube-apiserver sends each of the CRDs' versions to Strata, or none.
func (m *move) awaitRoutes(ctx context.Context, crds []*crd, toStrata bool) error {
	return await(ctx, patience, func(ctx context.Context) error {
		for _, c := range crds {
			for _, version := range oldcrds.ServedVersions(c) {
				gv := schema.GroupVersion{Group: m.Group, Version: version}
				if server, err := m.host.whoServes(ctx, gv); err != nil {
					return err
				} else if (server != "") != toStrata {
					return fmt.Errorf("the APIService of %s has not changed sides: see that the servers run, and read their logs", gv)
				}
			}
		}
		return nil
	})
}

// finishAdoption does what is left once Strata takes writes.
func (m *move) finishAdoption(ctx context.Context) error {
	if len(m.lock.Record.Copies) > 0 {
		if err := m.copyLateWrites(ctx); err != nil {
			return tidy(ctx, err, m.closeRawVersions)
		}
		if err := m.enterAdopted(ctx, nil); err != nil {
			return err
		}
	}
	if err := m.closeRawVersions(ctx); err != nil {
		return err
	}
	return m.countObjects(ctx)
}

func (m *move) countObjects(ctx context.Context) (err error) {
	for _, k := range m.kinds {
		r := m.Live.Resource(k)
		if m.report.resource(r.Name()).Objects, err = m.countKeys(ctx, r.Objects); err != nil {
			return err
		}
	}
	return nil
}
