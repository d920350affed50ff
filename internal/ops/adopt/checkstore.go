package adopt

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/cluster/aggregation"
	"github.com/strata/strata/internal/cluster/crdobjects"
	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/cluster/storerecord"
	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/identity"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/etcd/rewrite"
	"github.com/strata/strata/internal/support/printable"
)

// reachTimeout lets the cluster get to servers that have only just started.
const reachTimeout = 5 * time.Second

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
		if _, err := rewrite.NewWriter(ctx, *m.Live, m.kindOf(c), rewrite.Options{}); err != nil {
			m.problem("%v", err)
		}
	}

	// Strata and kube-apiserver name an object's key alike.
	for _, client := range m.etcds() {
		if shared, err := etcd.HasKeys(ctx, etcd.NewSource(client), m.Live.Prefix.Root()+"apiextensions.k8s.io/customresourcedefinitions/"); err != nil {
			return err
		} else if shared {
			m.problem("a cluster keeps its own data under the prefix %s of this etcd, so the CRDs and the servers would share their keys: give the servers, and this command, an --etcd-prefix of their own", m.Live.Prefix.Root())
			return nil
		}
	}
	for _, k := range m.kinds {
		prefix := m.Live.Resource(k).Objects
		if count, err := m.countStored(ctx, k.GroupResource()); err != nil {
			return err
		} else if count > 0 {
			m.problem("%s already holds %s of %s, under %s in etcd: delete those keys, or give the servers another --etcd-prefix", m.Catalog.Name, printable.Count(count, "object"), k.GroupResource(), prefix)
		}
	}
	return nil
}

// countStored counts the objects that Strata has of a resource.
func (m *move) countStored(ctx context.Context, resource schema.GroupResource) (int, error) {
	response, err := etcd.Get(ctx, m.Live.Clients.Of(resource), m.Live.Prefix.Objects(resource), clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil {
		return 0, err
	}
	return int(response.Count), nil
}

// checkReach sees that the cluster gets an answer from one of this etcd's servers.
func (m *move) checkReach(ctx context.Context) error {
	probe := aggregation.Probe(m.Group)
	var id string
	err := await(ctx, reachTimeout, func(ctx context.Context) (err error) {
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
	if err := crdobjects.Do(ctx, m.host.REST.Get().AbsPath("apis", probe.Group, probe.Version).Param(aggregation.ParameterCheck, "true"), nil); err != nil {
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

// checkIdentity refuses an etcd that is not the store which the cluster knows. An
// undo from it would replace the CRDs' objects with another store's, or with none.
func (m *move) checkIdentity(ctx context.Context, mustBeInstalled bool) error {
	probe := aggregation.Probe(m.Group)
	installed, err := m.host.aggregatedAPIServices(ctx, m.Group, probe.Group)
	if err != nil {
		return err
	}
	if len(installed) == 0 {
		if !mustBeInstalled {
			return nil
		}
		return fmt.Errorf("this etcd has a record of adopting %s, but the cluster at %s has no APIService of its servers: correct --kubeconfig, or install them again", m.Group, m.Cluster.Host)
	}
	known, err := storerecord.ConfigMap{Client: m.host.Kubernetes, Namespace: installed[0].Spec.Service.Namespace, Program: m.Catalog.Name}.Stores(ctx)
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
	asking, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	if id, err := m.host.whoServes(asking, probe); err == nil {
		return m.checkIsLive(ctx, id)
	}
	return nil
}
