package convert

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// A list is merged item by item. The items of base are located in the view, and aligned with those of next:
//
//	base     [{k: a}, {k: b}]
//	next     [{k: b}, {k: c}, {k: a}]
//	view     [{k: a, h: 1}, {hidden item}, {k: b, h: 2}]
//	merged   [{k: b, h: 2}, {k: c}, {k: a, h: 1}, {hidden item}]
//
// The write is refused if it leaves in doubt which item a hidden field belongs to.

// isMadeFrom reports whether a list that equals its default could have come from
// a draft. If not, the two versions each show a default of their own.
func (s *fieldSchema) isMadeFrom(draft any, view []any) bool {
	derived, _ := s.conform(draft).([]any)
	return !slices.ContainsFunc(derived, func(item any) bool {
		return !slices.ContainsFunc(view, func(shown any) bool { return s.items.covers(shown, item, false) })
	})
}

// splitFirst divides a list into the item that a draft of [0] stands for, which may be absent, and the other items.
func (s *fieldSchema) splitFirst(draft any, view []any) (first any, others []any) {
	if hiddenHere := draft != absent && !isImplicit(draft) && s.conform(draft) == absent; hiddenHere || len(view) == 0 {
		return absent, view
	}
	return view[0], view[1:]
}

// mergeFirst merges a list of which the writer sees the first item alone.
func (m *merger) mergeFirst(base, next any, view []any, s *fieldSchema) any {
	first, others := s.items.splitFirst(base, view)
	merged := m.mergeChild(Segment{Items: FirstItem}, base, next, first, s.items)
	switch {
	case merged != absent:
		m.checkKeys([]any{merged}, others, s)
		return append([]any{merged}, others...)
	case len(others) == 0:
		return absent
	case first != absent && (next == absent || isImplicit(next)):
		m.refuse(firstItemRemoved)
	}
	return others
}

// checkKeys refuses a written item that has the keys of a hidden one.
func (m *merger) checkKeys(written, hidden []any, s *fieldSchema) {
	if len(hidden) == 0 || s.listKeys == nil && !s.converted {
		return
	}
	taken := map[string]bool{}
	for _, key := range s.keysOf(hidden) {
		taken[key] = key != ""
	}
	if slices.ContainsFunc(s.keysOf(written), func(key string) bool { return taken[key] }) {
		m.refuse(keyTaken)
	}
}

// mergedItem is a merged item, with its position in the old view or unpaired.
type mergedItem struct {
	item     any
	position int
}

func (m *merger) mergeList(baseList, nextList any, view []any, s *fieldSchema) any {
	base, _ := itemsOf(baseList)
	next, _ := itemsOf(nextList)
	derived, _ := s.conformItems(base)
	fresh, _ := s.conformItems(next)
	was, is := itemsAddedBetween(baseList), itemsAddedBetween(nextList)
	if equal(withoutAbsent(derived), view) && s.followsDrafts(baseList, nextList) {
		return withoutAbsent(fresh)
	}
	positions := s.locate(derived, view)
	if was != nil && is != nil && equal(itemsWhere(base, was, true), itemsWhere(next, is, true)) {
		// The writer cannot see these, so they keep their places as any hidden items do.
		base, derived, positions = itemsWhere(base, was, false), itemsWhere(derived, was, false), itemsWhere(positions, was, false)
		next, fresh = itemsWhere(next, is, false), itemsWhere(fresh, is, false)
	}
	inView := func(i int) any {
		if positions[i] == unpaired {
			return absent
		}
		return view[positions[i]]
	}
	a := alignment{
		old: s.itemIDs(base, next...), next: s.itemIDs(next, base...),
		alike:    func(i, k int) bool { return equal(inView(i), inView(k)) },
		oldItems: base, nextItems: next,
	}
	a.run()
	if slices.ContainsFunc(a.inDoubt(), func(i int) bool { return s.items.holdsHidden(inView(i), derived[i]) }) {
		m.refuse(itemsInDoubt)
	}
	var merged []mergedItem
	for j, i := range a.oldOf {
		p := mergedItem{fresh[j], unpaired}
		if p.item != absent && i != unpaired && positions[i] != unpaired {
			p = mergedItem{m.mergeChild(Segment{Items: EachItem}, base[i], next[j], inView(i), s.items), positions[i]}
		}
		if p.item != absent {
			merged = append(merged, p)
		}
	}
	if !inOrder(positions) && inOrder(a.oldOf) {
		// The view has an order of its own, which the writer has not touched. New items go last.
		slices.SortStableFunc(merged, func(p, q mergedItem) int { return cmp.Compare(uint(p.position), uint(q.position)) })
	}
	return m.withHiddenItems(merged, view, positions, s)
}

func itemsWhere[T any](items []T, marks []bool, marked bool) (chosen []T) {
	for i, item := range items {
		if (i < len(marks) && marks[i]) == marked {
			chosen = append(chosen, item)
		}
	}
	return chosen
}

func inOrder(positions []int) bool {
	return slices.IsSorted(slices.DeleteFunc(slices.Clone(positions), func(p int) bool { return p == unpaired }))
}

// withHiddenItems puts each item that the writer could not see after the item that it followed.
func (m *merger) withHiddenItems(merged []mergedItem, view []any, seen []int, s *fieldSchema) []any {
	visible, stays := sets.New(seen...), map[int]bool{}
	var added, hidden []any
	for _, p := range merged {
		if stays[p.position] = true; p.position == unpaired {
			added = append(added, p.item)
		}
	}
	const start = -2
	followers, previous := map[int][]any{}, start
	for position, item := range view {
		if stays[position] {
			previous = position
		} else if !visible.Has(position) {
			followers[previous], hidden = append(followers[previous], item), append(hidden, item)
		}
	}
	m.checkKeys(added, hidden, s)
	items := append(make([]any, 0, len(merged)+len(hidden)), followers[start]...)
	for _, p := range merged {
		items = append(append(items, p.item), followers[p.position]...)
	}
	return items
}
