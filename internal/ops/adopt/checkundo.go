package adopt

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/adoption"
	"github.com/strata/strata/internal/support/printable"
)

// inspectUndo reports all that stands in the way of an undo, and returns the CRDs to fill.
func (m *move) inspectUndo(ctx context.Context, record adoption.Record) ([]*crd, error) {
	m.Step("Checking the CRDs")
	all, err := m.host.groupCRDs(ctx)
	if err == nil {
		err = m.markServedAfterUndo(ctx, all)
	}
	if err != nil {
		return nil, err
	}
	crds := m.checkCRDs(all)
	m.checkCanAddRawVersion(ctx, crds)
	for _, c := range all {
		if m.kindOf(c) != nil {
			continue
		}
		if count, err := m.countStored(ctx, schema.ParseGroupResource(c.Name)); err != nil {
			return nil, err
		} else if count > 0 {
			m.problem("the files lack %s, whose objects would not be written back: add it to --api", c.Name)
		} else if len(oldcrds.ServedVersions(c)) == 0 {
			m.note("the files lack %s, so its CRD stays unserved, with the objects that it had when it was adopted", c.Name)
		}
	}
	created := 0
	for _, k := range m.kinds {
		r := m.Live.Resource(k)
		resource := m.report.resource(r.Name())
		resource.Objects = 0
		takenOver := record.For(k.GroupResource()).TakenOver
		err := r.Scan(ctx, r.Objects, func(page etcd.Page) error {
			for _, kv := range page.KVs {
				if resource.Objects++; takenOver > 0 && kv.CreateRevision > takenOver {
					resource.Created = append(resource.Created, idOf(r, kv.Key).String())
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		created += len(resource.Created)
		if (resource.Objects > 0 || len(all) == 0) && !slices.ContainsFunc(all, func(c *crd) bool { return c.Name == r.Name() }) {
			m.problem("%v", lacksCRD(r.Name()))
		}
	}
	if record.TakenOver == 0 && !m.Force {
		m.problem("this etcd has no record of the adoption, so it may be a new one, and the undo would delete from the CRDs every object that it lacks: see that '%s storage status' counts them all, and add --force", m.Catalog.Name)
	}
	if created > 0 && !m.Force {
		m.problem("%s would get a new UID, as only the cluster can give one, and the garbage collector would then delete what they own: add --force to go on", printable.Count(created, "object"))
	}
	return crds, nil
}

// checkNoneLeftBehind finds objects that were created during the undo, of a kind that has no CRD to take them.
func (m *move) checkNoneLeftBehind(ctx context.Context, filled []*crd) error {
	for _, k := range m.kinds {
		name := k.GroupResource().String()
		if slices.ContainsFunc(filled, func(c *crd) bool { return c.Name == name }) {
			continue
		}
		if count, err := m.countStored(ctx, k.GroupResource()); err != nil {
			return err
		} else if count > 0 {
			return lacksCRD(name)
		}
	}
	return nil
}

func lacksCRD(name string) error {
	return fmt.Errorf("the cluster lacks the CRD %s: apply it, and its objects come back with new UIDs", name)
}
