package fieldtree

import (
	"slices"
	"sync"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Holding is what some managers own at one version.
type Holding struct {
	Version string
	Owned   *fieldpath.Set
	// Applied is the part that appliers own, and may be nil. A parent in it was stated
	// as empty, whereas other writers own every parent that they happened to create.
	Applied *fieldpath.Set
}

// Holder tells which fields of one version are held at another. Each method asks
// the relation first, and the probe only about what that leaves unknown.
type Holder struct {
	Holding
	relation    *relation
	forth, back *probe
	// owned has the fields of the holding, and held those apart from the parents that were merely created.
	owned, held fieldSet
	// holdsUnknown is set if a probe could find more than the relation.
	holdsUnknown bool
	// These have the fields of this version in which something is owned, or held.
	aroundOwned, aroundHeld func() fieldSet
	heldItems               func() fieldSet
}

type fieldSet map[*Field]bool

func (s fieldSet) has(f *Field) bool { return s[f] }

// Holder returns what a holding at another version means for the fields of this one.
func (o *Object) Holder(version string, holding Holding) (*Holder, error) {
	r, err := o.relation(version, holding.Version)
	if err != nil {
		return nil, err
	}
	h := &Holder{Holding: holding, relation: r, forth: r.probes[version], back: r.probes[holding.Version], owned: fieldSet{}, held: fieldSet{}}
	for _, f := range h.back.source.In(holding.Owned) {
		h.owned[f], h.holdsUnknown = true, h.holdsUnknown || r.unknown[f]
		if f.Role != RoleParent || len(f.Children) == 0 || holding.Applied != nil && holding.Applied.Has(f.Path) {
			h.held[f] = true
		}
	}
	h.aroundOwned = sync.OnceValue(func() fieldSet { return r.enclosing(h.owned) })
	h.aroundHeld = sync.OnceValue(func() fieldSet { return r.enclosing(h.held) })
	h.heldItems = sync.OnceValue(h.itemsByRelation)
	return h, nil
}

// enclosing returns the fields at the other version whose removal would change one of the given ones.
func (r *relation) enclosing(fields fieldSet) fieldSet {
	found := fieldSet{}
	for f := range fields {
		for _, other := range r.places(f) {
			for ; other != nil && !found[other]; other = other.Parent {
				found[other] = true
			}
		}
	}
	return found
}

// decide returns the fields that are known to be held, and those of the doubtful others that ask returns.
func decide(fields []*Field, isKnown, isDoubtful func(*Field) bool, ask func([]*Field) []*Field) []*Field {
	doubtful := Only(fields, func(f *Field) bool { return !isKnown(f) && isDoubtful(f) })
	if len(doubtful) == 0 {
		return Only(fields, isKnown)
	}
	return append(Only(fields, isKnown), ask(doubtful)...)
}

// Values returns those of the given values and keys of which all or a part is held.
func (h *Holder) Values(values []*Field) []*Field {
	return decide(values,
		func(f *Field) bool { return slices.ContainsFunc(h.relation.same[f], h.held.has) },
		func(f *Field) bool { return h.holdsUnknown && h.relation.unknown[f] && f.Role == RoleValue },
		h.valuesByProbe)
}

// ValuesOrAround is Values, and adds the atomic lists and maps in which the rules put a held field that their version hides,
// and the values that hide a held one at a later path of a rule's list.
func (h *Holder) ValuesOrAround(values []*Field) []*Field {
	held := h.Values(values)
	if h.holdsUnknown {
		for _, column := range byColumn(Only(Except(values, held), h.relation.outranking.has)) {
			held = append(held, h.forth.disturbing(column, changesTo(h.held.has))...)
		}
	}
	return append(held, Only(Except(values, held), func(f *Field) bool {
		return f.IsComposite() && !h.relation.unknown[f] && h.aroundHeld()[f]
	})...)
}

// valuesByProbe takes two values for the same field if a change to either changes
// the other. One direction would not do, as a change may take unrelated fields
// with it: those in a struct that depends on it, or in an item that it names.
func (h *Holder) valuesByProbe(values []*Field) (held []*Field) {
	isWatched := func(f *Field) bool { return h.held[f] && h.relation.unknown[f] }
	for _, column := range byColumn(values) {
		together := h.forth.run(column)
		disturbed := fieldSet{}
		for f := range together {
			// A key comes and goes with its item.
			if isWatched(f) && f.Role == RoleKey {
				disturbed[f.Parent] = true
			} else if isWatched(f) {
				disturbed[f] = true
			}
		}
		reached := fieldSet{}
		for _, others := range byColumn(Only(h.back.source.Fields, disturbed.has)) {
			for f := range h.back.run(others) {
				reached[f] = true
			}
		}
		held = append(held, h.forth.disturbing(Only(column, reached.has), changesTo(isWatched))...)
	}
	return held
}

// Parents returns those of the given parents, of one depth, in which something
// is held. With evenBare, it is enough to have created one.
func (h *Holder) Parents(parents []*Field, evenBare bool) []*Field {
	watched, around := h.held, h.aroundHeld
	if evenBare {
		watched, around = h.owned, h.aroundOwned
	}
	return decide(parents,
		func(f *Field) bool { return around()[f] },
		func(f *Field) bool { return h.holdsUnknown && f.Contains(h.relation.isUnknown) },
		func(doubtful []*Field) []*Field { return h.forth.disturbing(doubtful, changesTo(watched.has)) })
}

// SameParents returns those of the given parents, of one depth, that are themselves owned.
func (h *Holder) SameParents(parents []*Field) []*Field {
	isOwnedParent := func(f *Field) bool { return h.owned[f] && f.Role == RoleParent }
	bare := Only(h.back.source.Fields, isOwnedParent)
	return decide(parents,
		func(f *Field) bool {
			// An empty list or map has no parts that could stand for the value that it is elsewhere.
			return slices.ContainsFunc(h.relation.same[f], func(other *Field) bool { return isOwnedParent(other) || h.owned[other] && len(f.Children) == 0 })
		},
		func(f *Field) bool { return h.relation.unknown[f] && slices.ContainsFunc(bare, h.relation.isUnknown) },
		func(doubtful []*Field) []*Field {
			reached := h.back.run(outermostOf(bare))
			return h.forth.disturbing(Only(doubtful, reached.has), changesTo(isOwnedParent))
		})
}

// outermostOf leaves out the fields that lie in another. fields is in a tree's order.
func outermostOf(fields []*Field) (found []*Field) {
	for _, f := range fields {
		if len(found) == 0 || !f.liesIn(found[len(found)-1]) {
			found = append(found, f)
		}
	}
	return found
}

// Items returns those of the given items, of one depth, that are held. Where the
// holder's version has the item too, it takes owning the item, as it does within
// one version. Elsewhere any field in it will do, since nobody there could own it.
func (h *Holder) Items(items []*Field) []*Field {
	r := h.relation
	return decide(items,
		func(f *Field) bool { return h.heldItems()[f] },
		func(f *Field) bool {
			return !slices.ContainsFunc(r.same[f], func(other *Field) bool { return other.Role != RoleParent }) && f.Contains(r.isUnknown)
		},
		func(doubtful []*Field) []*Field {
			return h.forth.disturbing(doubtful, func(e effect) []*Field {
				return Only(changesTo(h.held.has)(e), func(f *Field) bool { return !f.inItem(e.removed) })
			})
		})
}

// PartItems returns those of the given items, of one depth, that are parts of a held value, and not merely around one.
func (h *Holder) PartItems(items []*Field) []*Field {
	reached := sync.OnceValue(func() effect {
		return h.back.run(Only(h.back.source.Fields, func(f *Field) bool { return h.held[f] && h.relation.unknown[f] }))
	})
	return h.Items(Only(items, func(f *Field) bool {
		return slices.ContainsFunc(h.relation.same[f], h.held.has) || h.relation.unknown[f] && reached().has(f)
	}))
}

// itemsByRelation returns the items in which a field is held, unless that field lies in an item that would go with them.
func (h *Holder) itemsByRelation() fieldSet {
	r, found := h.relation, fieldSet{}
	for f := range h.held {
		for _, place := range r.places(f) {
			for item := place; item != nil; item = item.Parent {
				goesAlong := func(outer *Field) bool {
					return r.unknown[outer] || slices.ContainsFunc(r.places(outer), func(other *Field) bool { return other == item || other.liesIn(item) })
				}
				if item.Role == RoleItem && !found[item] && (f.Role == RoleItem && slices.Contains(r.same[f], item) || !f.inItem(goesAlong)) {
					found[item] = true
				}
			}
		}
	}
	return found
}
