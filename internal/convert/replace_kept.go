package convert

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/support/jsontree"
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

// viewChange is one part of a view, before and after a write.
type viewChange struct {
	old, next any
	schema    *fieldSchema
	// written means that this is the view that the client wrote.
	written bool
}

func (p viewChange) field(name string) viewChange {
	return viewChange{old: fieldOf(p.old, name), next: fieldOf(p.next, name), schema: p.schema.field(name), written: p.written}
}

// keptAfterWrite returns the kept sections as they are after a write at a version.
func (c *Converter) keptAfterWrite(kept []carrier.Section, old, next []Content, written *version) (after []carrier.Section) {
	if len(kept) == 0 {
		return nil
	}
	var f keptTracker
	for _, v := range slices.Backward(c.versions) {
		f.views = append(f.views, viewChange{old: old[v.index], next: next[v.index], schema: v.root, written: v == written})
	}
	for _, section := range kept {
		// A removed version has no view, so the others must show what became of its items.
		places := f.views
		if v := c.byName[section.Version]; v != nil {
			places = []viewChange{f.views[len(f.views)-1-v.index], f.views[len(f.views)-1-written.index]}
			places[1].schema = nil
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

// keptTracker moves patches along with one write.
type keptTracker struct {
	views []viewChange
	// lists holds the lists of all views by their items' IDs, once a patch has needed it.
	lists map[string]viewChange
}

// follow returns the patch as it applies after the write, and the part of it that is in doubt.
// A place with no schema serves only to see what the writer has removed.
func (f *keptTracker) follow(p *carrier.Patch, places []viewChange) (followed, displaced *carrier.Patch) {
	places = slices.DeleteFunc(slices.Clone(places), func(at viewChange) bool { return at.old == absent })
	switch {
	case p.Op != "":
		return p, nil
	case slices.ContainsFunc(places, func(at viewChange) bool { return at.written && at.next == absent }):
		return nil, nil
	case p.IsList():
		return f.followItems(p, places)
	}
	for name, field := range p.Fields {
		below := make([]viewChange, len(places))
		for i, at := range places {
			below[i] = at.field(name)
		}
		kept, lost := f.follow(field, below)
		followed, displaced = withField(followed, name, kept), withField(displaced, name, lost)
	}
	return followed, displaced
}

func (f *keptTracker) followItems(p *carrier.Patch, places []viewChange) (followed, displaced *carrier.Patch) {
	at, found := f.findList(p.IDs, places)
	if !found || equal(at.old, at.next) {
		return p, nil
	}
	old, _ := at.old.([]any)
	next, _ := at.next.([]any)
	oldIDs, nextIDs := at.schema.itemIDs(old), at.schema.itemIDs(next)
	a := alignment{old: at.schema.itemIDs(old, next...), next: at.schema.itemIDs(next, old...), oldItems: old, nextItems: next}
	a.run()
	inDoubt := sets.New(a.inDoubt()...)
	moved := &carrier.Patch{Items: map[int]*carrier.Patch{}, Extra: p.Extra, IDs: nextIDs}
	nextOf := slices.Repeat([]int{unpaired}, len(p.IDs))
	for n, i := range findKeptItems(p.IDs, oldIDs) {
		item := p.Items[n]
		if i == unpaired || inDoubt.Has(i) || at.next == absent && !at.written {
			displaced = withItem(displaced, n, displace(item))
		} else if j := a.nextOf[i]; j != unpaired {
			if nextOf[n] = j; p.IDs[n] != oldIDs[i] {
				// The ID is in the terms of a removed version, which only that version can renew.
				moved.IDs[j] = p.IDs[n]
			}
			if item != nil {
				kept, lost := f.follow(item, []viewChange{{old: old[i], next: next[j], schema: at.schema.items, written: at.written}})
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
func (f *keptTracker) findList(ids []string, places []viewChange) (viewChange, bool) {
	if len(ids) == 0 {
		return viewChange{}, false
	}
	for _, at := range places {
		if items, ok := at.old.([]any); ok && at.schema != nil && len(items) == len(ids) {
			return at, true
		}
	}
	if f.lists == nil {
		f.lists = map[string]viewChange{}
		for _, view := range f.views {
			f.indexLists(view)
		}
	}
	at, found := f.lists[strings.Join(ids, " ")]
	return at, found
}

func (f *keptTracker) indexLists(at viewChange) {
	switch old := at.old.(type) {
	case map[string]any:
		for _, name := range jsontree.Names(old, nil) {
			f.indexLists(at.field(name))
		}
	case []any:
		if at.schema != nil {
			f.lists[strings.Join(at.schema.itemIDs(old), " ")] = at
		}
	}
}

// findKeptItems returns where each item of a kept patch is now. Other files may give
// an item another ID, so where no item has moved, its position counts.
func findKeptItems(kept, now []string) []int {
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
		if !strings.HasPrefix(kept[i], keyedIDPrefix) || !strings.HasPrefix(now[i], keyedIDPrefix) {
			a.nextOf[i] = i
		}
	}
	return a.nextOf
}
