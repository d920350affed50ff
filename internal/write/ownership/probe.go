package ownership

import (
	"math/bits"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/strata/strata/internal/kind"
)

// probe learns which fields of two versions are the same field, by removing
// some at the richer version and seeing what changes at the narrower. It thus
// needs nothing from a kind but its conversions. The other direction would
// mislead, as removing a narrow field may take hidden ones with it.
type probe struct {
	tracker *Tracker
	live    *kind.Views
	// last is the version at which fields are pruned.
	last     string
	narrower []holding
}

// holding is what is owned at one version.
type holding struct {
	version string
	// all is others plus what the applier now claims.
	others, all *fieldpath.Set
}

// echo returns the fields at version to that change when removed goes at version from.
func (p *probe) echo(removed *fieldpath.Set, from, to string) (*fieldpath.Set, error) {
	t := p.tracker
	view, err := p.live.Typed(from)
	if err != nil {
		return nil, err
	}
	// Hidden fields are left out of both sides, or they would stand in for removed ones.
	_, whole, err := t.bareAndDefaulted(view, from, t.kind.Hub)
	if err != nil {
		return nil, err
	}
	bare, defaulted, err := t.bareAndDefaulted(view.RemoveItems(removed), from, t.kind.Hub)
	if err != nil {
		return nil, err
	}
	// Removing a zero shows only with defaults, and removing a default only without.
	changed := fieldpath.NewSet()
	for _, reduced := range []*kind.Views{bare, defaulted} {
		seen, err := newChange(whole, reduced).at(to)
		if err != nil {
			return nil, err
		}
		changed = changed.Union(seen.Modified).Union(seen.Removed)
	}
	return changed, nil
}

// counterparts returns the fields at the last version that are held at a richer one.
func (p *probe) counterparts(held holding) (*fieldpath.Set, error) {
	view, err := p.live.Typed(held.version)
	if err != nil {
		return nil, err
	}
	present, err := view.ToFieldSet()
	if err != nil {
		return nil, err
	}
	return p.echo(present.Leaves().Intersection(held.all), held.version, p.last)
}

// harmless returns the candidates that can go without disturbing a field held at
// a narrower version. Where a parent must stay, its children are tried in turn.
func (p *probe) harmless(candidates *fieldpath.Set) (*fieldpath.Set, error) {
	removable := fieldpath.NewSet()
	all := candidates
	for !candidates.Empty() {
		leaves := candidates.Leaves()
		// The applier's own values need no guard, as the merge brings them back.
		// What holds them does, since it has a name or a place that it must keep.
		values, holders := trial{probe: p, removed: removable}, trial{probe: p, removed: removable, guardClaimed: true}
		top := fieldpath.NewSet()
		for path := range candidates.All() {
			if hasAncestor(candidates, path) {
				continue
			}
			top.Insert(path)
			if !leaves.Has(path) || path[len(path)-1].FieldName == nil {
				holders.paths = append(holders.paths, path.Copy())
			} else if needed, err := p.neededByParent(path, all); err != nil {
				return nil, err
			} else if !needed {
				values.paths = append(values.paths, path.Copy())
			}
		}
		for _, t := range []trial{holders, values} {
			if err := t.run(); err != nil {
				return nil, err
			}
		}
		candidates = candidates.Difference(top).RecursiveDifference(removable)
	}
	return removable, nil
}

// neededByParent reports whether path is a required field of a candidate that
// stays for the sake of narrower versions, one of which cannot show the field.
func (p *probe) neededByParent(path fieldpath.Path, candidates *fieldpath.Set) (bool, error) {
	parent := path[:len(path)-1]
	if !candidates.Has(parent) {
		return false, nil
	}
	schema := p.tracker.schemaAt(p.last, parent)
	if schema == nil || !slices.Contains(schema.Required, *path[len(path)-1].FieldName) {
		return false, nil
	}
	for _, held := range p.narrower {
		if shown, err := p.echo(fieldpath.NewSet(path), p.last, held.version); err != nil || shown.Empty() {
			return true, err
		}
	}
	return false, nil
}

func hasAncestor(set *fieldpath.Set, path fieldpath.Path) bool {
	for length := 1; length < len(path); length++ {
		if set.Has(path[:length]) {
			return true
		}
	}
	return false
}

// trial adds to removed those of paths whose removal disturbs no held field.
type trial struct {
	*probe
	paths        []fieldpath.Path
	removed      *fieldpath.Set
	guardClaimed bool
}

// disturbed names the held fields that change when paths are removed.
func (t trial) disturbed(paths []fieldpath.Path) ([]string, error) {
	var names []string
	for _, held := range t.narrower {
		guarded := held.others
		if t.guardClaimed {
			guarded = held.all
		}
		if guarded.Empty() {
			continue
		}
		changed, err := t.echo(fieldpath.NewSet(paths...), t.last, held.version)
		if err != nil {
			return nil, err
		}
		for path := range changed.Leaves().Intersection(guarded).All() {
			names = append(names, held.version+path.String())
		}
	}
	return names, nil
}

func (t trial) run() error {
	const fewEnoughToBisect = 16
	paths := t.paths
	if len(paths) > fewEnoughToBisect {
		var err error
		if paths, err = t.withoutSoleCauses(paths); err != nil {
			return err
		}
	}
	_, err := t.bisect(nil, paths)
	return err
}

// bisect returns accepted plus those of paths that can go together with it.
func (t trial) bisect(accepted, paths []fieldpath.Path) ([]fieldpath.Path, error) {
	if len(paths) == 0 {
		return accepted, nil
	}
	together := append(accepted[:len(accepted):len(accepted)], paths...)
	disturbed, err := t.disturbed(together)
	switch {
	case err != nil:
		return nil, err
	case len(disturbed) == 0:
		for _, path := range paths {
			t.removed.Insert(path)
		}
		return together, nil
	case len(paths) == 1:
		return accepted, nil
	}
	if accepted, err = t.bisect(accepted, paths[:len(paths)/2]); err != nil {
		return nil, err
	}
	return t.bisect(accepted, paths[len(paths)/2:])
}

// withoutSoleCauses drops each path that alone disturbs some held field, in a
// logarithmic number of conversions: bisection would need one per such path.
// Paths are removed in halves, by each bit of their index, so the halves that
// disturb a field spell out the index of its cause.
func (t trial) withoutSoleCauses(paths []fieldpath.Path) ([]fieldpath.Path, error) {
	width := bits.Len(uint(len(paths) - 1))
	// For each field, the bits whose 0 half and whose 1 half disturbed it.
	spelling := map[string][2]int{}
	for bit := range width {
		for side := range 2 {
			var half []fieldpath.Path
			for i, path := range paths {
				if i>>bit&1 == side {
					half = append(half, path)
				}
			}
			disturbed, err := t.disturbed(half)
			if err != nil {
				return nil, err
			}
			for _, name := range disturbed {
				sides := spelling[name]
				sides[side] |= 1 << bit
				spelling[name] = sides
			}
		}
	}
	causes := map[int]bool{}
	for _, sides := range spelling {
		if sides[0]^sides[1] == 1<<width-1 {
			causes[sides[1]] = true
		}
	}
	var rest []fieldpath.Path
	for i, path := range paths {
		if !causes[i] {
			rest = append(rest, path)
		}
	}
	return rest, nil
}
