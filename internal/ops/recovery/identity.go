package recovery

import (
	"context"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/definitions"
	"github.com/strata/strata/internal/etcd/identity"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
)

// groups returns the API groups of the chosen kinds.
func (r *recovery) groups() []string {
	return slices.DeleteFunc(r.live.Catalog.Groups(), func(group string) bool {
		return !slices.ContainsFunc(r.Kinds, func(k *kind.Kind) bool { return k.Group == group })
	})
}

// noteLineage records that the store descends from the snapshot's. A new installation takes any
// snapshot only while it is empty, so without this it would refuse a second run.
func (r *recovery) noteLineage(ctx context.Context) error {
	for _, group := range r.groups() {
		_, err := r.updateIdentity(ctx, group, func(record *identity.Record, saved identity.Record) {
			if record.ID != "" {
				record.Succeed(saved.ID)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// takeIdentity makes the store count as the snapshot's. It comes last, so that the
// servers refuse the wrong store until it holds all that the snapshot does.
func (r *recovery) takeIdentity(ctx context.Context, leftOut []schema.GroupResource) (refused bool, err error) {
	for _, group := range r.groups() {
		whole := r.Namespace+r.Name == "" && !slices.ContainsFunc(leftOut, func(resource schema.GroupResource) bool { return resource.Group == group })
		for _, k := range r.live.Catalog.Kinds {
			complete := slices.ContainsFunc(r.parts, func(p *part) bool { return p.Kind == k && len(p.Skipped) == 0 })
			whole = whole && (complete || k.Group != group)
		}
		record, err := r.updateIdentity(ctx, group, func(record *identity.Record, saved identity.Record) {
			if whole {
				record.Become(saved)
			}
		})
		if err != nil {
			return false, err
		}
		refused = refused || record.Refused()
	}
	return refused, nil
}

func (r *recovery) updateIdentity(ctx context.Context, group string, edit func(record *identity.Record, saved identity.Record)) (identity.Record, error) {
	saved, err := identity.Read(ctx, r.snapshot, group)
	if err != nil {
		return identity.Record{}, err
	}
	return identity.Update(ctx, r.live, group, func(record *identity.Record) { edit(record, saved) })
}

// findLeftOut returns the resources that the snapshot has objects of and the catalog
// lacks, among those that the snapshot defines or a live server has.
func (r *recovery) findLeftOut(ctx context.Context) (leftOut []schema.GroupResource, err error) {
	servers, _, err := r.live.Servers.List(ctx)
	if err != nil {
		return nil, err
	}
	recorded, err := definitions.Read(ctx, r.snapshot.Source, r.snapshot.Prefix)
	if err != nil && !errors.As(err, &crdfiles.Mistakes{}) {
		return nil, err
	}
	names := sets.New[string]()
	for _, server := range servers {
		names.Insert(slices.Collect(maps.Keys(server.Resources))...)
	}
	for _, d := range recorded.Definitions {
		names.Insert(d.CRD.Name)
	}
	for _, k := range r.live.Catalog.Kinds {
		names.Delete(k.GroupResource().String())
	}
	for _, name := range sets.List(names) {
		resource := schema.ParseGroupResource(name)
		if held, err := etcd.HasKeys(ctx, r.snapshot.Source, r.snapshot.Prefix.Objects(resource)); err != nil {
			return nil, err
		} else if held {
			leftOut = append(leftOut, resource)
		}
	}
	return leftOut, nil
}
