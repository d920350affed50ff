package adopt

import (
	"context"
	"fmt"

	"github.com/strata/strata/internal/etcd/adoption"
)

// phase returns the phase to go on from. The record is believed only as far as the
// cluster bears it out: the etcd may be another cluster's, a new one, or a restored one.
func (m *move) phase(ctx context.Context, record adoption.Record) (adoption.Phase, error) {
	routed, err := m.host.aggregatedAPIServices(ctx, m.Group)
	if err != nil {
		return adoption.None, err
	}
	switch record.Phase {
	case adoption.None:
		if len(routed) == 0 {
			return adoption.None, nil
		}
		// A group whose objects were recovered into a new etcd has no record.
		if m.Live == nil {
			return adoption.Adopted, nil
		}
		return adoption.Adopted, m.checkIdentity(ctx, true)
	case adoption.Copying, adoption.Copied, adoption.Returned:
		if len(routed) > 0 {
			return record.Phase, m.checkIdentity(ctx, true)
		}
		// The CRDs can be opened to writes again even if the servers have been uninstalled.
		return record.Phase, m.checkIdentity(ctx, false)
	}
	if err := m.checkIdentity(ctx, true); err != nil || len(routed) > 0 {
		return record.Phase, err
	}

	frozen, err := m.isFrozen(ctx)
	switch {
	case err != nil || frozen:
		return record.Phase, err
	case record.Phase == adoption.Switching || record.Phase == adoption.Releasing:
		// Strata has nothing that the CRDs lack, and they may have more by now.
		return adoption.Returned, nil
	}
	return record.Phase, fmt.Errorf("this etcd says that %s is adopted, but its CRDs serve and take writes, as they do if a snapshot from before an undo was restored: "+
		"to keep what the CRDs have, delete the keys under %s in etcd", m.Group, m.journal().Prefix())
}
