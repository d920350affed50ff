package retire

import (
	"context"
	"fmt"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/printable"
)

// uses is how one stored object names the version.
type uses struct {
	stored, managed, owned bool
	// applied means that kubectl's last-applied annotation is at the version.
	applied bool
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
				r.report.count(u)
				dependent = dependent || u.owned || u.unreadable
				if u.applied {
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
		r.report.note("Take a new snapshot afterwards: the earlier ones hold objects at %s, which only a build or files with that version can recover.", r.report.Version)
	}
	if applied > 0 {
		r.report.note("kubectl last applied %s from a manifest at %s. Apply the same at another version before changing it: kubectl cannot prune across versions.",
			printable.Count(applied, "object"), r.report.Version)
	}
	own := r.live.Resource(r.kind)
	return dependentKinds, own.Each(ctx, own.Quarantine, own.PeekQuarantined, func(v etcd.Value) error {
		if v.Version == r.report.Version {
			r.report.note("The quarantined value of %s stays at %s: release or discard it before the version leaves.", printable.Word(v.Key), v.Version)
		}
		return nil
	})
}

func (r *retirement) usesOf(k *kind.Kind, v etcd.Value) uses {
	var object metav1.PartialObjectMetadata
	if v.Err != nil || kjson.UnmarshalCaseSensitivePreserveInts(v.JSON, &object) != nil {
		return uses{unreadable: true}
	}
	gvk := r.kind.GroupVersion(r.report.Version).WithKind(r.kind.Name)
	var applied metav1.TypeMeta
	_ = kjson.UnmarshalCaseSensitivePreserveInts([]byte(object.Annotations[corev1.LastAppliedConfigAnnotation]), &applied) // Most objects have none.
	return uses{
		applied: applied.GroupVersionKind() == gvk,
		stored:  k == r.kind && v.Version == gvk.Version,
		managed: k == r.kind && hasManagerAt(&object, gvk.GroupVersion()),
		owned:   slices.ContainsFunc(object.OwnerReferences, func(owner metav1.OwnerReference) bool { return names(owner, gvk) }),
	}
}
