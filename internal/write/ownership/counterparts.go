package ownership

import (
	"encoding/json"
	"slices"
	"sync"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// holding is what some managers own at one version.
type holding struct {
	version string
	owned   *fieldpath.Set
	// applied is the part that appliers own. A parent in it was stated as empty,
	// whereas other writers own every parent that they happened to create.
	applied *fieldpath.Set
}

// counterparts finds the fields of one version that are held at another.
//
// Two values are the same field if a change to either changes the other. One
// direction would not do, as a change may take unrelated fields with it: those
// in a struct that depends on it, or in an item that it names.
type counterparts struct {
	holding
	forth probe
	held  *fieldpath.Set
	// ofValues is what the held values change, and ofOthers the held items and parents.
	ofValues, ofOthers func() *fieldpath.Set
}

func (s *state) counterparts(version string, h holding) (*counterparts, error) {
	forth, err := s.probe(version, h.version)
	if err != nil {
		return nil, err
	}
	back := probe{state: s, from: h.version, to: version, source: forth.target, target: forth.source}
	var values, others, incidental []*field
	for _, f := range back.source.in(h.owned) {
		switch {
		case f.role == roleValue:
			values = append(values, f)
		case f.role == roleParent && len(f.children) > 0 && !h.applied.Has(f.path):
			incidental = append(incidental, f)
		case f.role != roleKey:
			others = append(others, f)
		}
	}
	return &counterparts{
		holding: h, forth: forth, held: h.owned.Difference(pathsOf(incidental)),
		ofValues: sync.OnceValue(func() *fieldpath.Set { return back.run(values).changed }),
		ofOthers: sync.OnceValue(func() *fieldpath.Set { return back.run(others).changed }),
	}, nil
}

// reaches reports whether a change to what is held changes f.
func (c *counterparts) reaches(f *field) bool {
	return c.ofValues().Has(f.path) || c.ofOthers().Has(f.path)
}

func (c *counterparts) heldIn(e effect) *fieldpath.Set { return e.changed.Intersection(c.held) }

// values returns those of the given values that are held.
func (c *counterparts) values(values []*field) []*field {
	return c.forth.disturbing(only(values, c.reaches), c.heldIn)
}

// parents returns those of the given parents, of one depth, in which something
// is held. With evenBare, it is enough to have created one.
func (c *counterparts) parents(parents []*field, evenBare bool) []*field {
	if evenBare {
		return c.forth.disturbing(parents, func(e effect) *fieldpath.Set { return e.changed.Intersection(c.owned) })
	}
	return c.forth.disturbing(parents, c.heldIn)
}

// items returns those of the given items, of one depth, that are held. Where the
// holder's version has the item too, it takes owning the item, as it does within
// one version. Elsewhere any field in it will do, since nobody there could own it.
func (c *counterparts) items(items []*field) []*field {
	return c.forth.disturbing(items, func(e effect) *fieldpath.Set {
		gone := pathsOf(withRole(c.forth.target.in(e.removed), roleItem))
		held := fieldpath.NewSet()
		for path := range c.heldIn(e).All() {
			if !hasAncestor(gone, path) {
				held.Insert(path.Copy())
			}
		}
		return held
	})
}

func hasAncestor(set *fieldpath.Set, path fieldpath.Path) bool {
	for length := 1; length < len(path); length++ {
		if set.Has(path[:length]) {
			return true
		}
	}
	return false
}

// hiddenAt returns the values and items, among fields of one version, that
// another version does not show, or not whole.
func (s *state) hiddenAt(other, version string, fields []*field) ([]*field, error) {
	fields = only(fields, func(f *field) bool { return (f.role == roleValue || f.role == roleItem) && !inMetadata(f) })
	if len(fields) == 0 {
		return nil, nil
	}
	p, err := s.probe(version, other)
	if err != nil {
		return nil, err
	}
	shown := map[*field]bool{}
	for _, group := range append(byDepth(withRole(fields, roleItem)), withRole(fields, roleValue)) {
		visible := p.disturbing(group, effect.onShown)
		partly, err := s.partlyShownAt(other, version, visible)
		if err != nil {
			return nil, err
		}
		for _, f := range visible {
			shown[f] = true
		}
		for _, f := range partly {
			shown[f] = false
		}
	}
	return only(fields, func(f *field) bool { return !shown[f] }), nil
}

// partlyShownAt returns the atomic lists and maps among fields that lose some of
// their content at another version, if its carriers are left behind.
func (s *state) partlyShownAt(other, version string, fields []*field) ([]*field, error) {
	if fields = only(fields, (*field).isComposite); len(fields) == 0 {
		return nil, nil
	}
	if hides, err := s.hidesSomething(other); err != nil || !hides {
		return nil, err
	}
	view, err := s.Visible(other)
	if err != nil {
		return nil, err
	}
	hub, err := s.kind.Hub(view)
	if err != nil {
		return nil, err
	}
	stripped, err := s.of(hub).tree(version)
	if err != nil {
		return nil, err
	}
	// A value may come back in another spelling, or in an item with another name.
	sizes, contents := map[string]int{}, map[string]bool{}
	for _, f := range only(stripped.fields, (*field).isComposite) {
		sizes[f.String()], contents[nameAndContent(f)] = countScalars(f.value), true
	}
	return slices.DeleteFunc(fields, func(f *field) bool {
		return sizes[f.String()] >= countScalars(f.value) || contents[nameAndContent(f)]
	}), nil
}

func nameAndContent(f *field) string {
	content, _ := json.Marshal(f.value) // It came from JSON.
	return f.name() + string(content)
}

func countScalars(content any) (count int) {
	switch content := content.(type) {
	case map[string]any:
		for _, entry := range content {
			count += countScalars(entry)
		}
	case []any:
		for _, item := range content {
			count += countScalars(item)
		}
	default:
		return 1
	}
	return count
}
