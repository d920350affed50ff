package adopt

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/cluster/aggregation"
	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/adoption"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/etcd/rewrite"
	"github.com/strata/strata/internal/support/printable"
)

// reachPatience lets the cluster get to servers that have only just started.
const reachPatience = 5 * time.Second

// rehearse is a dry run.
func (m *move) rehearse(ctx context.Context) (err error) {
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
		_, err = m.inspectReturn(ctx, record.TakenOver)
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

func (m *move) adviseOnFindings() string {
	if len(m.report.Problems) == 0 {
		return "Nothing was changed. Add rules to the Conversion until the answers agree, or run this again with --accept-differences."
	}
	return m.adviseOnProblems()
}

// inspect reports all that stands in the way of an adoption, and returns the CRDs to move.
func (m *move) inspect(ctx context.Context, allowed bool) ([]*crd, error) {
	m.Step("Checking the CRDs and the servers")
	all, err := m.host.definitions(ctx)
	if err != nil {
		return nil, err
	}
	if len(all) == 0 {
		m.problem("the cluster has no CRD of %s: the servers register a group that has none by themselves", m.Group)
		return nil, nil
	}
	crds := m.checkDefinitions(all)
	m.checkCanHide(all)
	if err := m.checkCanFreeze(ctx); err != nil {
		return nil, err
	}
	if allowed {
		m.checkCanOpen(ctx, crds)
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
	missing, err := aggregation.MissingAdoptRights(ctx, m.host.client, m.Catalog, m.Group)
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
	if err := m.host.client.AdmissionregistrationV1().RESTClient().Get().Do(ctx).Into(&listed); err != nil {
		return fmt.Errorf("asking the cluster for its admission APIs: %w", err)
	}
	if !slices.ContainsFunc(listed.APIResources, func(r metav1.APIResource) bool { return r.Name == "validatingadmissionpolicies" }) {
		m.problem("the cluster lacks the v1 ValidatingAdmissionPolicy, which pauses writes: upgrade it to Kubernetes 1.30 or later")
	}
	return nil
}

// checkCanOpen finds an admission rule that guards the CRDs, before it could stop a move halfway.
func (m *move) checkCanOpen(ctx context.Context, crds []*crd) {
	for _, c := range crds {
		if err := m.host.tryAddingVersion(ctx, c.Name, oldcrds.RawVersion); err != nil {
			m.problem("the cluster refuses to add a version to the CRD %s, as the move does for a moment: %s", c.Name, printable.String(err.Error()))
		}
	}
}

// checkStore looks at Strata's side: the servers, the way to them, and their etcd.
func (m *move) checkStore(ctx context.Context, crds []*crd) error {
	servers, err := m.servers(ctx)
	if err != nil {
		return err
	}
	if len(servers) == 0 {
		m.problem("no server of %s is live in this etcd: start them with the same --api, or correct --etcd-servers and --etcd-prefix", m.Group)
	} else if err := m.checkReach(ctx); err != nil {
		m.problem("%v", err)
	} else if err := m.checkIdentity(ctx, true); err != nil {
		m.problem("%v", err)
	}
	for _, c := range crds {
		for _, server := range servers {
			served := server.Resources[c.Name].ServedVersions
			if lacking := slices.DeleteFunc(oldcrds.ServedVersions(c), func(v string) bool { return slices.Contains(served, v) }); len(lacking) > 0 {
				m.problem("the server %s does not serve %s at %s, as the cluster does: correct its --api or --runtime-config", printable.String(server.ID), c.Name, strings.Join(lacking, ", "))
			}
		}
		if _, err := rewrite.NewWriter(ctx, *m.Live, m.kindOf(c), "", 0); err != nil {
			m.problem("%v", err)
		}
	}

	// Strata and kube-apiserver name an object's key alike.
	if shared, err := m.countKeys(ctx, m.Live.Prefix.Root()+"apiextensions.k8s.io/customresourcedefinitions/"); err != nil {
		return err
	} else if shared > 0 {
		m.problem("a cluster keeps its own data under the prefix %s of this etcd, so the CRDs and the servers would share their keys: give the servers, and this command, an --etcd-prefix of their own", m.Live.Prefix.Root())
		return nil
	}
	for _, k := range m.kinds {
		prefix := m.Live.Resource(k).Objects
		if count, err := m.countKeys(ctx, prefix); err != nil {
			return err
		} else if count > 0 {
			m.problem("%s already holds %s of %s, under %s in etcd: delete those keys, or give the servers another --etcd-prefix", m.Catalog.Name, printable.Count(count, "object"), k.GroupResource(), prefix)
		}
	}
	return nil
}

func (m *move) countKeys(ctx context.Context, prefix string) (int, error) {
	response, err := etcd.Retry(ctx, func(ctx context.Context) (*clientv3.GetResponse, error) {
		return m.Live.Client.Get(ctx, prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	})
	if err != nil {
		return 0, fmt.Errorf("reading from etcd: %w", err)
	}
	return int(response.Count), nil
}

// checkReach sees that the cluster gets an answer from one of this etcd's servers.
func (m *move) checkReach(ctx context.Context) error {
	probe := aggregation.Probe(m.Group)
	var id string
	err := await(ctx, reachPatience, func(ctx context.Context) (err error) {
		id, err = m.host.whoServes(ctx, probe)
		return err
	})
	if err != nil {
		return fmt.Errorf("the servers are not reachable from the cluster (%s): they need --service, and 'kubectl describe apiservice %s.%s' says more",
			printable.String(err.Error()), probe.Version, probe.Group)
	}
	if err := m.checkIsLive(ctx, id); err != nil {
		return err
	}
	if _, err := send(ctx, m.host.rest.Get().AbsPath("apis", probe.Group, probe.Version).Param(aggregation.ParameterCheck, "true")); err != nil {
		return fmt.Errorf("the servers would not admit writes as the cluster does: %s", printable.String(err.Error()))
	}
	return nil
}

func (m *move) checkIsLive(ctx context.Context, id string) error {
	servers, err := m.servers(ctx)
	if err == nil && !slices.ContainsFunc(servers, func(s liveservers.Server) bool { return s.ID == id }) {
		return fmt.Errorf("the cluster reaches the server %s, which is not live in this etcd: give the servers' --etcd-servers and --etcd-prefix", printable.String(id))
	}
	return err
}
