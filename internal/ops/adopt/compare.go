package adopt

import (
	"context"
	"fmt"

	"github.com/strata/strata/internal/cluster/crdobjects"
	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/printable"
	"github.com/strata/strata/internal/write"
)

// compare reads a CRD's objects at every served version, all as of one moment,
// and reports where Strata would answer otherwise.
func (m *move) compare(ctx context.Context, c *crd) error {
	m.Step("Comparing " + c.Name)
	k, resource := m.kindOf(c), m.report.resource(c.Name)
	err := m.host.EachPage(ctx, crdobjects.ListToCompare(c, k), func(page crdobjects.Page) error {
		differences, errs := page.Compare(ctx, k, asStored)
		for i, err := range errs {
			if resource.Differences = append(resource.Differences, differences[i]...); err != nil {
				m.problem("%v", cannotAdopt(c, page.Objects[i], err))
			}
		}
		resource.Objects = page.Seen
		m.Progress(page.Seen, page.Total)
		return ctx.Err()
	})
	if len(resource.Differences) > 0 && !m.AcceptDifferences {
		m.report.stoppedByDifferences = true
	}
	return err
}

func cannotAdopt(c *crd, o crdobjects.Object, cause error) error {
	return fmt.Errorf("%s %s cannot be adopted as it is: %s", c.Name, printable.String(o.ID.String()), printable.String(cause.Error()))
}

// toHub converts one of the cluster's objects, unless it is past Strata's limits.
func toHub(o crdobjects.Object, k *kind.Kind) (kind.Object, error) {
	hub, err := o.Hub(k)
	if err != nil {
		return nil, err
	}
	hub.SetResourceVersion("")
	return hub, write.CheckSize(k, hub)
}

// asStored returns an object as a server would read it from etcd.
func asStored(o crdobjects.Object, k *kind.Kind) (kind.Object, error) {
	hub, err := toHub(o, k)
	if err != nil {
		return nil, err
	}
	format := stored.NewFormat(k)
	encoded, err := format.Encode(hub, k.StorageVersion)
	if err != nil {
		return nil, err
	}
	read, err := format.Decode(encoded)
	return read.Hub, err
}
