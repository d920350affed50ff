package adopt

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/cluster/aggregation"
	"github.com/strata/strata/internal/cluster/storerecord"
	"github.com/strata/strata/internal/etcd/adoption"
	"github.com/strata/strata/internal/etcd/identity"
)

// phase returns the phase to go on from. The record is believed only as far as the
// cluster bears it out: the etcd may be another cluster's, a new one, or a restored one.
func (m *move) phase(ctx context.Context, record adoption.Record) (adoption.Phase, error) {
	routed, err := m.host.routedElsewhere(ctx, m.Group)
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
		// Unfreezing must not need an installation.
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

func (m *move) isFrozen(ctx context.Context) (bool, error) {
	_, err := m.host.client.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().Get(ctx, m.policyName(), metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("reading the ValidatingAdmissionPolicyBinding %s: %w", m.policyName(), err)
	}
	return err == nil, nil
}

// checkIdentity refuses an etcd that is not the store which the cluster knows. An
// undo from it would replace the CRDs' objects with another store's, or with none.
func (m *move) checkIdentity(ctx context.Context, mustBeInstalled bool) error {
	probe := aggregation.Probe(m.Group)
	installed, err := m.host.routedElsewhere(ctx, m.Group, probe.Group)
	if err != nil {
		return err
	}
	if len(installed) == 0 {
		if !mustBeInstalled {
			return nil
		}
		return fmt.Errorf("this etcd has a record of adopting %s, but the cluster at %s has no APIService of its servers: correct --kubeconfig, or install them again", m.Group, m.Cluster.Host)
	}
	known, err := storerecord.ConfigMap{Client: m.host.client, Namespace: installed[0].Spec.Service.Namespace, Program: m.Catalog.Name}.Stores(ctx)
	if err != nil {
		return err
	}
	ours, err := identity.Read(ctx, m.Live.Store, m.Group)
	if err != nil {
		return err
	}
	if ours.ID == "" || ours.ID != known[m.Group] {
		return fmt.Errorf("this etcd is not the store that the cluster knows for %s: correct --kubeconfig, --etcd-servers and --etcd-prefix, or follow '%s storage status'", m.Group, m.Catalog.Name)
	}

	// A restored copy has the same ID. Servers that are down prove nothing, and an undo can do without them.
	asking, cancel := context.WithTimeout(ctx, reachPatience)
	defer cancel()
	if id, err := m.host.whoServes(asking, probe); err == nil {
		return m.checkIsLive(ctx, id)
	}
	return nil
}
