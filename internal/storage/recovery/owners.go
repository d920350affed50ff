package recovery

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/strata/strata/internal/storage"
	"github.com/strata/strata/internal/support/printable"
)

// dependent is an object that has owners of the catalog's kinds.
type dependent struct {
	part   *part
	owners []owner
	// depth is 1 more than that of its deepest owner, once it is known.
	depth int
}

type owner struct {
	resource *storage.Resource
	key      string
	uid      types.UID
}

func (r *recovery) noteOwners(p *part, v storage.Value) {
	var owners []owner
	for _, reference := range v.Hub.GetOwnerReferences() {
		resource := r.resources[schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind()]
		if resource == nil {
			continue
		}
		key := resource.Objects + reference.Name
		if !resource.Kind.ClusterScoped {
			key = resource.Objects + v.Hub.GetNamespace() + "/" + reference.Name
		}
		owners = append(owners, owner{resource: resource, key: key, uid: reference.UID})
	}
	if len(owners) > 0 {
		r.dependents[v.Key] = &dependent{part: p, owners: owners}
	}
}

// byDepth sorts the dependents' keys so that each comes after its owners.
// Objects that own each other are cut apart anywhere.
func byDepth(dependents map[string]*dependent) (levels []map[*part][]string) {
	var depthOf func(key string) int
	depthOf = func(key string) int {
		d := dependents[key]
		if d == nil {
			return 0
		}
		if d.depth == 0 {
			d.depth = 1
			deepest := 0
			for _, owner := range d.owners {
				deepest = max(deepest, depthOf(owner.key))
			}
			d.depth = deepest + 1
		}
		return d.depth
	}
	for _, key := range slices.Sorted(maps.Keys(dependents)) {
		depth, p := depthOf(key), dependents[key].part
		for len(levels) < depth {
			levels = append(levels, map[*part][]string{})
		}
		levels[depth-1][p] = append(levels[depth-1][p], key)
	}
	return levels
}

// warnOfAbsentOwners is for an object that has just been written.
func (r *recovery) warnOfAbsentOwners(ctx context.Context, p *part, key string) error {
	d := r.dependents[key]
	if d == nil {
		return nil
	}
	for _, owner := range d.owners {
		v, err := owner.resource.Get(ctx, owner.key)
		if err != nil {
			return err
		}
		if v == nil || (v.Err == nil && v.Hub.GetUID() != owner.uid) {
			p.Warnings = append(p.Warnings, storage.NewFinding(key,
				fmt.Sprintf("its owner %s is absent or has another UID, so the garbage collector may delete it again: recover the owner, and then this", printable.Word(owner.key))))
		}
	}
	return nil
}
