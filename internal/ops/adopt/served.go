package adopt

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/strata/strata/internal/cluster/aggregation"
	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/etcd/adoption"
	"github.com/strata/strata/internal/etcd/liveservers"
)

// The CRDs stop serving, and serve again, only while both sides hold the same
// objects and the APIServices lead to Strata. A request that reached an unserved
// CRD would get a 404, on which the garbage collector deletes the object's dependents.

const crdWorkers = 8

func (m *move) checkCanHide(crds []*crd) {
	for _, c := range crds {
		if err := oldcrds.CheckCanHide(c); err != nil {
			m.problem("%v", err)
		}
	}
}

// hideCRDs sets "served: false" on every version but the raw one.
func (m *move) hideCRDs(ctx context.Context) error {
	var names []string
	for _, k := range m.kinds {
		names = append(names, k.GroupResource().String())
	}
	return m.setServedVersions(ctx, names, nil)
}

// serveCRDs makes each CRD serve the versions that ownCRDs gave it.
func (m *move) serveCRDs(ctx context.Context, crds []*crd) error {
	// The cluster's /openapi/v2 would else define each kind twice.
	document := aggregation.OpenAPIProbe(m.Group)
	probes, err := m.host.aggregatedAPIServices(ctx, document.Group)
	if err == nil {
		err = m.host.removeAPIServices(ctx, slices.DeleteFunc(probes, func(item apiregistrationv1.APIService) bool { return item.Spec.Version != document.Version }))
	}
	if err != nil {
		return err
	}
	var names []string
	versions := map[string][]string{}
	for _, c := range crds {
		names, versions[c.Name] = append(names, c.Name), oldcrds.ServedVersions(c)
	}
	return m.setServedVersions(ctx, names, versions)
}

func (m *move) setServedVersions(ctx context.Context, names []string, versions map[string][]string) error {
	if err := m.lock.Check(ctx); err != nil {
		return err
	}
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(crdWorkers)
	for _, name := range names {
		workers.Go(func() error {
			return m.host.crds.Serve(ctx, name, func(*crd) ([]string, error) { return versions[name], nil })
		})
	}
	return workers.Wait()
}

// reopen lets Strata take writes again after an undo that stopped before it removed the APIServices.
// The servers hide the CRDs too, so a failure to do that here need not keep writers waiting.
func (m *move) reopen(ctx context.Context, copies map[string]adoption.Copy) error {
	return errors.Join(m.hideCRDs(ctx), m.enter(ctx, adoption.Adopted, copies))
}

// markServedAfterUndo edits each hidden CRD, in memory, to serve those of its versions that Strata serves.
func (m *move) markServedAfterUndo(ctx context.Context, crds []*crd) error {
	servers, err := m.servers(ctx)
	for _, c := range crds {
		k := m.kindOf(c)
		if k == nil || len(oldcrds.ServedVersions(c)) > 0 {
			continue
		}
		for i, v := range c.Spec.Versions {
			if own := k.Version(v.Name); own != nil {
				c.Spec.Versions[i].Served = !own.Unserved || slices.ContainsFunc(servers, func(s liveservers.Server) bool {
					return slices.Contains(s.Resources[c.Name].ServedVersions, v.Name)
				})
			}
		}
	}
	return err
}
