package retire

import (
	"context"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/printable"
)

// uses is how one stored object names the version.
type uses struct {
	Uses
	stored bool
	// An unreadable object may name it in any way.
	unreadable bool
}

// survey counts the objects that name the version, from their metadata alone.
// It returns the other kinds that have an owner at it, or may have.
func (r *retirement) survey(ctx context.Context) (dependentKinds []*kind.Kind, err error) {
	total, applied := 0, 0
	for _, k := range r.live.Catalog.Kinds {
		resource, seen, dependent := r.live.Resource(k), 0, false
		err := resource.Scan(ctx, resource.Objects, func(page etcd.Page) error {
			found, err := etcd.Map(ctx, page.KVs, func(ctx context.Context, kv *mvccpb.KeyValue) uses { return r.usesOf(k, resource.Peek(ctx, kv)) })
			for _, u := range found {
				r.report.Count(u.Uses)
				if u.stored {
					r.report.Stored++
				}
				dependent = dependent || u.Owned || u.unreadable
				if u.LastApplied {
					applied++
				}
			}
			seen += len(found)
			r.Progress("Reading "+k.Plural, seen, seen+int(page.Remaining))
			return err
		})
		if err != nil {
			return nil, err
		}
		if total += seen; k == r.kind {
			r.report.Objects = seen
		} else if dependent {
			dependentKinds = append(dependentKinds, k)
		}
	}
	if total == 0 && len(r.servers) == 0 {
		return nil, fmt.Errorf("no objects and no live servers were found under %s: etcd is empty, or --etcd-prefix is wrong", printable.Word(r.live.Prefix.Root()))
	}
	if r.report.Stored > 0 {
		r.report.Note("Take a new snapshot afterwards: the earlier ones hold objects at %s, which only a build or files with that version can recover.", r.report.Version)
	}
	r.report.NoteLastApplied(applied)
	own := r.live.Resource(r.kind)
	return dependentKinds, own.Each(ctx, own.Quarantine, own.PeekQuarantined, func(v etcd.Value) error {
		if v.Version == r.report.Version {
			r.report.Note("The quarantined value of %s stays at %s: release or discard it before the version leaves.", printable.Word(v.Key), v.Version)
		}
		return nil
	})
}

func (r *retirement) usesOf(k *kind.Kind, v etcd.Value) uses {
	var object metav1.PartialObjectMetadata
	if v.Err != nil || kjson.UnmarshalCaseSensitivePreserveInts(v.JSON, &object) != nil {
		return uses{unreadable: true}
	}
	found := UsesOf(&object, r.kind.GroupVersion(r.report.Version).WithKind(r.kind.Name))
	found.Managed = found.Managed && k == r.kind
	return uses{Uses: found, stored: k == r.kind && v.Version == r.report.Version}
}
