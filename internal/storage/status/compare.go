package status

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/storage/definitions"
	"github.com/strata/strata/internal/support/printable"
)

// CompareWithRecorded is for a report that was read with files. It notes the
// kinds that they leave out, and reports whether a rollout of the files would
// leave objects with fields that only the recorded definitions have.
func (r *Report) CompareWithRecorded(ctx context.Context) (losesFields bool, err error) {
	recorded, err := definitions.Read(ctx, r.store.Source, r.store.Prefix)
	// The files are the way round a record that cannot be read.
	if err != nil && !errors.As(err, &crdfiles.Mistakes{}) {
		return false, err
	}
	for _, d := range recorded.Definitions {
		if i := slices.IndexFunc(r.Resources, func(c *Resource) bool { return c.Resource == d.CRD.Name }); i >= 0 {
			losesFields = losesFields || d.Digest() != r.store.Catalog.Kinds[i].SourceDigest() && len(r.Resources[i].UnknownFields) > 0
		} else if held, err := definitions.HasKeys(ctx, r.store.Source, r.store.Prefix.Objects(schema.ParseGroupResource(d.CRD.Name))); err != nil {
			return false, err
		} else if held {
			r.LeftOut = append(r.LeftOut, d.CRD.Name)
		}
	}
	return losesFields, nil
}

func describeLeftOut(resource string) string {
	return fmt.Sprintf("%s is not in these files. Its objects stay in etcd, and are served again when it is.\n\n", printable.String(resource))
}
