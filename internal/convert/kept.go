package convert

import (
	"maps"
	"slices"
	"strings"

	"github.com/strata/strata/internal/carrier"
)

// A value for which the files have no place any more is kept, as a patch of the
// view that showed it. It must come back to its own list item, so each write moves
// the patch along with the items:
//
//	view [{k: a}, {k: b}]   kept {0: h=1, 1: h=2}
//	write [{k: c}, {k: b}] in two steps, first removing a and then adding c
//	view [{k: c}, {k: b}]   kept {1: h=2}
//
// A value goes with its item, or with a parent that the writer removes. If a write
// leaves its item in doubt, it is marked as displaced: it is still kept, and never put back.

// place is one part of a view, before and after a write.
type place struct {
	old, next any
	shape     *shape
	// written means that this is the view that the client wrote.
	written bool
}

func (p place) field(name string) place {
	return place{old: fieldOf(p.old, name), next: fieldOf(p.next, name), shape: p.shape.field(name), written: p.written}
}

// keptAfterWrite returns the kept sections as they are after a write at a version.
func (c *Converter) keptAfterWrite(kept []carrier.Section, old, next []Content, written *version) (after []carrier.Section) {
	if len(kept) == 0 {
		return nil
	}
	var f follower
	for _, v := range slices.Backward(c.versions) {
		f.views = append(f.views, place{old: old[v.index], next: next[v.index], shape: v.shape, written: v == written})
	}
	for _, section := range kept {
		// A removed version has no view, so the others must show what became of its items.
		places := f.views
		if v := c.byName[section.Version]; v != nil {
			places = []place{f.views[len(f.views)-1-v.index], f.views[len(f.views)-1-written.index]}
			places[1].shape = nil
		}
		followed, displaced := section.Patch, (*carrier.Patch)(nil)
		if !isDisplaced(followed) {
			followed, displaced = f.follow(followed, places)
		}
		for _, p := range []*carrier.Patch{followed, displaced} {
			if p != nil {
				after = append(after, carrier.Section{Version: section.Version, Patch: p})
			}
		}
	}
	return after
}

// follower moves patches along with one write.
type follower struct {
	views []place
	// lists holds the lists of all views by their items' IDs, once a patch has needed it.
	lists map[string]place
}

// follow returns the patch as it applies after the write, and the part of it that is in doubt.
// A place with no shape serves only to see what the writer has removed.
func (f *follower) follow(p *carrier.Patch, places []place) (followed, displaced *carrier.Patch) {
	places = slices.DeleteFunc(slices.Clone(places), func(at place) bool { return at.old == absent })
	switch {
	case p.Op != "":
		return p, nil
	case slices.ContainsFunc(places, func(at place) bool { return at.written && at.next == absent }):
		return nil, nil
	case p.IsList():
		return f.followItems(p, places)
	}
	for name, field := range p.Fields {
		below := make([]place, len(places))
		for i, at := range places {
			below[i] = at.field(name)
		}
		kept, lost := f.follow(field, below)
		followed, displaced = withField(followed, name, kept), withField(displaced, name, lost)
	}
	return followed, displaced
}

func (f *follower) followItems(p *carrier.Patch, places []place) (followed, displaced *carrier.Patch) {
	at, found := f.findList(p.IDs, places)
	if !found || equal(at.old, at.next) {
		return p, nil
	}
	old, _ := at.old.([]any)
	next, _ := at.next.([]any)
	oldIDs, nextIDs := at.shape.identify(old), at.shape.identify(next)
	a := alignment{old: at.shape.identify(old, next...), next: at.shape.identify(next, old...), oldItems: old, nextItems: next}
	a.run()
	inDoubt := slices.Repeat([]bool{false}, len(old))
	for _, i := range a.inDoubt() {
		inDoubt[i] = true
	}
	moved := &carrier.Patch{Items: map[int]*carrier.Patch{}, Extra: p.Extra, IDs: nextIDs}
	nextOf := slices.Repeat([]int{unpaired}, len(p.IDs))
	for n, i := range findFollowed(p.IDs, oldIDs) {
		item := p.Items[n]
		if i == unpaired || inDoubt[i] || at.next == absent && !at.written {
			displaced = withItem(displaced, n, displace(item))
		} else if j := a.nextOf[i]; j != unpaired {
			if nextOf[n] = j; p.IDs[n] != oldIDs[i] {
				// The ID is in the terms of a removed version, which only that version can renew.
				moved.IDs[j] = p.IDs[n]
			}
			if item != nil {
				kept, lost := f.follow(item, []place{{old: old[i], next: next[j], shape: at.shape.items, written: at.written}})
				moved, displaced = withItem(moved, j, kept), withItem(displaced, n, lost)
			}
		}
	}
	for _, n := range p.Order {
		if nextOf[n] != unpaired {
			moved.Order = append(moved.Order, nextOf[n])
		}
	}
	if displaced != nil {
		displaced.IDs = p.IDs
	}
	if len(moved.Items)+len(moved.Extra)+len(moved.Order) == 0 {
		return nil, displaced
	}
	return moved, displaced
}

// findList returns the list that a patch with these IDs is for: the one at its path, or else one with those very items.
func (f *follower) findList(ids []string, places []place) (place, bool) {
	if len(ids) == 0 {
		return place{}, false
	}
	for _, at := range places {
		if items, ok := at.old.([]any); ok && at.shape != nil && len(items) == len(ids) {
			return at, true
		}
	}
	if f.lists == nil {
		f.lists = map[string]place{}
		for _, view := range f.views {
			f.indexLists(view)
		}
	}
	at, found := f.lists[strings.Join(ids, " ")]
	return at, found
}

func (f *follower) indexLists(at place) {
	switch old := at.old.(type) {
	case map[string]any:
		for _, name := range fieldNames(old, nil) {
			f.indexLists(at.field(name))
		}
	case []any:
		if at.shape != nil {
			f.lists[strings.Join(at.shape.identify(old), " ")] = at
		}
	}
}

// findFollowed returns where each item of a kept patch is now. Other files may give
// an item another ID, so where no item has moved, its position counts.
func findFollowed(kept, now []string) []int {
	a := alignment{old: kept, next: now}
	a.run()
	if len(kept) != len(now) {
		return a.nextOf
	}
	for i, j := range a.nextOf {
		if j != unpaired && j != i {
			return a.nextOf
		}
	}
	for i := range kept {
		if !strings.HasPrefix(kept[i], keyMark) || !strings.HasPrefix(now[i], keyMark) {
			a.nextOf[i] = i
		}
	}
	return a.nextOf
}

// displace returns the hidden values of a patch, which may be nil, marked so that they are never put back.
func displace(p *carrier.Patch) (displaced *carrier.Patch) {
	switch {
	case p == nil:
		return nil
	case p.Op == carrier.Hidden:
		return &carrier.Patch{Op: carrier.Hidden, Value: p.Value, Displaced: true}
	}
	for name, field := range p.Fields {
		displaced = withField(displaced, name, displace(field))
	}
	for i, item := range p.Items {
		displaced = withItem(displaced, i, displace(item))
	}
	if !p.IsList() || displaced == nil && len(p.Extra) == 0 {
		return displaced
	}
	ids := slices.Clone(p.IDs)
	for _, position := range slices.Sorted(maps.Keys(p.Extra)) {
		displaced = withItem(displaced, len(ids), &carrier.Patch{Op: carrier.Hidden, Value: p.Extra[position], Displaced: true})
		ids = append(ids, digest(p.Extra[position]))
	}
	displaced.IDs = ids
	return displaced
}

// isDisplaced reports whether a patch holds nothing that could be put back.
func isDisplaced(p *carrier.Patch) bool {
	for _, field := range p.Fields {
		if !isDisplaced(field) {
			return false
		}
	}
	for _, item := range p.Items {
		if !isDisplaced(item) {
			return false
		}
	}
	return p.Displaced || p.Op == "" && p.Extra == nil && p.Order == nil
}
