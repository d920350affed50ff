package adopt

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/strata/strata/internal/etcd/adoption"
)

const (
	// A kube-apiserver stops a changed CRD's watches after teardownDelay, or as
	// late as teardownTimeout while requests are in flight.
	teardownDelay   = time.Second
	teardownTimeout = 2*time.Minute + 10*time.Second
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
			return rollBack(ctx, err, m.leaveToCRDs)
		}
		if err := m.switchOver(ctx, crds, mirrors); err != nil {
			return err
		}
		m.note("writes were paused for %.1f s", time.Since(pausedAt).Seconds())
	case adoption.Adopted:
		// An earlier release left the CRDs serving.
		all, err := m.host.groupCRDs(ctx)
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
	m.report.Next = fmt.Sprintf("%s serves %s. You can switch its conversion webhook off, until an undo. Keep the CRDs, which no longer serve: some tools read them, and so does '%s --undo'.", m.Catalog.Name, m.Group, m.command())
	return nil
}

// resume opens Strata from a phase in which it has every object.
func (m *move) resume(ctx context.Context, phase adoption.Phase) error {
	crds, err := m.ownCRDs(ctx)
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

// switchOver brings the clients to Strata, and opens it to writes.
func (m *move) switchOver(ctx context.Context, crds []*crd, mirrors []*mirror) error {
	m.Step("Switching the APIServices")
	if err := m.enter(ctx, adoption.Switching, m.copies(mirrors)); err != nil {
		return err
	}
	if err := m.awaitRoutes(ctx, crds, true); err != nil {
		return err
	}
	if err := keepCopying(ctx, mirrors, m.SettleTime/4); err != nil {
		return err
	}

	m.Step("Ending the watches on the CRDs")
	if err := m.openRawVersions(ctx, crds, false); err != nil {
		return err
	}
	if err := keepCopying(ctx, mirrors, teardownDelay+m.SettleTime/4); err != nil {
		return err
	}
	err := await(ctx, teardownTimeout, func(ctx context.Context) error {
		for _, r := range mirrors {
			select {
			case <-r.watchEnded:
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

// enterAdopted opens Strata to writes, at a revision above every resourceVersion that the cluster has handed out.
func (m *move) enterAdopted(ctx context.Context, copies map[string]adoption.Copy) error {
	theirs, err := m.host.revision(ctx)
	if err := errors.Join(err, m.advanceRevision(ctx, theirs)); err != nil {
		return err
	}
	return m.enter(ctx, adoption.Adopted, copies)
}

// finishAdoption does what is left once Strata takes writes.
func (m *move) finishAdoption(ctx context.Context) error {
	if len(m.lock.Record.Copies) > 0 {
		if err := m.copyLateWrites(ctx); err != nil {
			return rollBack(ctx, err, m.closeRawVersions)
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
		if m.report.resource(r.Name()).Objects, err = m.countStored(ctx, k.GroupResource()); err != nil {
			return err
		}
	}
	return nil
}
