package adopt

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/strata/strata/internal/etcd/adoption"
)

// fewChanges is a backlog that is small enough to be copied during the pause.
const fewChanges = 200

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
	// If writers outpace the copy, the pause begins after ten rounds all the same.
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
		if lastChange.Sub(m.frozenBy) > stepTimeout {
			return nil, pausedAt, fmt.Errorf("the CRDs still take writes, or cannot be watched: see that every kube-apiserver enforces the ValidatingAdmissionPolicy %s, and that the conversion webhook answers", m.policyName())
		}
		quiet = time.Since(m.frozenBy) >= m.SettleTime && time.Since(lastChange) >= m.SettleTime/2
	}
	if err := m.checkNoNewCRD(ctx, crds); err != nil {
		return nil, pausedAt, err
	}
	for _, r := range mirrors {
		r.isLastWatch.Store(true)
	}
	return mirrors, pausedAt, m.enter(ctx, adoption.Copied, m.copies(mirrors))
}

// checkNoNewCRD finds one that was applied during the copy. The APIServices would hide its objects.
func (m *move) checkNoNewCRD(ctx context.Context, copied []*crd) error {
	all, err := m.host.groupCRDs(ctx)
	for _, now := range all {
		if !slices.ContainsFunc(copied, func(c *crd) bool { return c.UID == now.UID }) {
			return fmt.Errorf("the CRD %s was created during the copy: pause whatever applies it", now.Name)
		}
	}
	return err
}

// flush flushes each mirror. It returns the number of changes, and when the last one may have come.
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

// copies returns how far each mirror has copied. With no mirrors, it returns what an earlier run recorded.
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
