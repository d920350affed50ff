package adopt

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/cluster/aggregation"
	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/etcd/adoption"
	"github.com/strata/strata/internal/support/printable"
)

// dryRun reports what a run would find, and takes no lock.
func (m *move) dryRun(ctx context.Context) (err error) {
	allowed, err := m.checkRights(ctx)
	if err != nil {
		return err
	}
	var record adoption.Record
	if m.Live != nil {
		if record, err = m.journal().Read(ctx); err != nil {
			return err
		}
	}
	phase, err := m.phase(ctx, record)
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	again := "Run this again without --dry-run."
	switch {
	case m.Undo && phase == adoption.Adopted:
		_, err = m.inspectUndo(ctx, record)
	case m.Undo && phase == adoption.None:
		again = "The cluster serves " + m.Group + " itself: there is nothing to undo."
	case phase == adoption.Adopted:
		again = "The cluster no longer serves " + m.Group + " from CRDs: there is nothing to adopt."
	case phase != adoption.None:
		m.problem("a run is under way, or was killed, in the phase %q: run '%s' to finish, or '%[2]s --undo' to go back", phase, m.command())
	default:
		_, err = m.inspect(ctx, allowed)
	}
	if err != nil {
		return err
	}
	if m.report.Next = again; m.report.Failed() {
		m.report.Next = m.adviseOnFindings()
	}
	return nil
}

// inspect reports all that stands in the way of an adoption, and returns the CRDs to move.
func (m *move) inspect(ctx context.Context, allowed bool) ([]*crd, error) {
	m.Step("Checking the CRDs and the servers")
	all, err := m.host.groupCRDs(ctx)
	if err != nil {
		return nil, err
	}
	if len(all) == 0 {
		m.problem("the cluster has no CRD of %s: the servers register a group that has none by themselves", m.Group)
		return nil, nil
	}
	crds := m.checkCRDs(all)
	m.checkCanHide(all)
	if err := m.checkCanFreeze(ctx); err != nil {
		return nil, err
	}
	if allowed {
		m.checkCanAddRawVersion(ctx, crds)
		if frozen, err := m.isFrozen(ctx); err != nil {
			return nil, err
		} else if frozen {
			m.problem("the CRDs are closed to writes by an earlier move, so their objects may be out of date: run '%s' with that move's etcd, or if it is lost, '%[1]s --undo --force'", m.command())
		}
	}
	if m.Live == nil {
		m.note("no etcd was named, so the servers and their data were not checked")
	} else if err := m.checkStore(ctx, crds); err != nil {
		return nil, err
	}
	for _, c := range crds {
		if err := m.compare(ctx, c); err != nil {
			if ctx.Err() != nil {
				return nil, err
			}
			m.problem("%s", printable.String(err.Error()))
		}
	}
	return crds, nil
}

func (m *move) checkRights(ctx context.Context) (bool, error) {
	missing, err := aggregation.MissingAdoptRights(ctx, m.host.Kubernetes, m.Catalog, m.Group)
	if err != nil {
		return false, fmt.Errorf("asking the cluster at %s for this user's rights: %w", m.Cluster.Host, err)
	}
	if len(missing) > 0 {
		m.problem("this user may not %s: use an administrator's kubeconfig, or in the servers' pod apply '%s manifests --adopt'", strings.Join(missing, "; "), m.Catalog.Name)
	}
	return len(missing) == 0, nil
}

func (m *move) checkCanFreeze(ctx context.Context) error {
	var listed metav1.APIResourceList
	if err := m.host.Kubernetes.AdmissionregistrationV1().RESTClient().Get().Do(ctx).Into(&listed); err != nil {
		return fmt.Errorf("asking the cluster for its admission APIs: %w", err)
	}
	if !slices.ContainsFunc(listed.APIResources, func(r metav1.APIResource) bool { return r.Name == "validatingadmissionpolicies" }) {
		m.problem("the cluster lacks the v1 ValidatingAdmissionPolicy, which pauses writes: upgrade it to Kubernetes 1.30 or later")
	}
	return nil
}

// checkCanAddRawVersion finds an admission rule that guards the CRDs, before it could stop a move halfway.
func (m *move) checkCanAddRawVersion(ctx context.Context, crds []*crd) {
	for _, c := range crds {
		if err := m.host.tryAddingVersion(ctx, c.Name, oldcrds.RawVersion); err != nil {
			m.problem("the cluster refuses to add a version to the CRD %s, as the move does for a moment: %s", c.Name, printable.String(err.Error()))
		}
	}
}
