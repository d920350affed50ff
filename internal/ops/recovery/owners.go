package recovery

import (
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/support/printable"
)

// keySet holds hashes of keys, as a million keys would take too much memory. Two keys
// with the same hash can upset the order of the writes, and nothing else.
type keySet map[uint64]struct{}

var keySeed = maphash.MakeSeed()

func (s keySet) add(key string) { s[maphash.String(keySeed, key)] = struct{}{} }

func (s keySet) has(key string) bool {
	_, has := s[maphash.String(keySeed, key)]
	return has
}

// link is an object that both has owners and is one.
type link struct {
	part   *part
	owners []owner
	// depth is 1 more than that of its deepest owner, once it is known.
	depth int
}

type owner struct {
	resource *etcd.Resource
	key      string
	uid      types.UID
}

// ownersOf returns a value's owners, leaving out those that are not of the catalog's kinds.
func (r *recovery) ownersOf(v etcd.Value) (owners []owner) {
	if v.Err != nil {
		return nil
	}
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
	return owners
}

func (r *recovery) noteOwners(v etcd.Value) {
	for _, owner := range r.ownersOf(v) {
		r.dependents.add(v.Key)
		r.owners.add(owner.key)
	}
}

// byDepth sorts the links' keys so that each comes after its owners.
// Objects that own each other are cut apart anywhere.
func byDepth(links map[string]*link) (levels []map[*part][]string) {
	var depthOf func(key string) int
	depthOf = func(key string) int {
		d := links[key]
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
	for _, key := range slices.Sorted(maps.Keys(links)) {
		depth, p := depthOf(key), links[key].part
		for len(levels) < depth {
			levels = append(levels, map[*part][]string{})
		}
		levels[depth-1][p] = append(levels[depth-1][p], key)
	}
	return levels
}

// warnOfAbsentOwners warns if an object that has just been written has an owner that etcd lacks.
func warnOfAbsentOwners(ctx context.Context, p *part, key string, owners []owner) error {
	for _, owner := range owners {
		v, err := owner.resource.Get(ctx, owner.key)
		if err != nil {
			return err
		}
		if v == nil || (v.Err == nil && v.Hub.GetUID() != owner.uid) {
			p.Warnings = append(p.Warnings, etcd.NewFinding(key,
				fmt.Sprintf("its owner %s is absent or has another UID, so the garbage collector may delete it again: recover the owner, and then this", printable.Word(owner.key))))
		}
	}
	return nil
}
