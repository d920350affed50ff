package convert

import (
	"cmp"
	"maps"
	"slices"
)

// clash is a write that cannot be merged with what its version hides.
type clash struct {
	// list is the path in the version that shows the hidden part.
	list   Path
	reason clashReason
}

type clashReason int

const (
	itemsInDoubt clashReason = iota
	firstItemRemoved
	keyTaken
)

// merger carries one write over one edge.
type merger struct {
	path    Path
	clashes []clash
	// distant is nil on an edge that begins at the version written.
	distant *distantDrafts
}

// distantDrafts tell a merge, when it must know, what comes from the writer and what from the versions in between.
type distantDrafts struct {
	// fromNeighbour converts the new view of the last version in between, defaults and all.
	fromNeighbour func() any
	// fromWriter converts the old view of the version written, and nothing else.
	fromWriter func() any
}

func (m *merger) isInList() bool { return m.path.Count(EachItem)+m.path.Count(FirstItem) > 0 }

// isOnlyFromBetween reports whether the old draft has an object that the writer had
// no part in, such as a default that a version in between had under earlier files.
func (m *merger) isOnlyFromBetween(base any) bool {
	_, isObject := fieldsOf(base)
	return isObject && !isImplicit(base) && m.distant != nil && !m.isInList() && valueAt(m.distant.fromWriter(), m.path) == absent
}

// removesOwnParent reports whether the writer has removed an object that only a move still makes.
func (m *merger) removesOwnParent(base, next any) bool {
	if _, wasObject := fieldsOf(base); !wasObject || isMade(base) || !isMade(next) {
		return false
	}
	if m.distant == nil {
		return true
	}
	// The object may have been there only for the sake of a version in between.
	if m.isInList() {
		return false
	}
	own := valueAt(m.distant.fromWriter(), m.path)
	return own != absent && !isMade(own)
}

// followsDrafts reports whether a view that equals the old draft is sure to become
// the new one, so that it needs no merge.
func (s *shape) followsDrafts(base, next any) bool {
	hasJoinedItems := holdsAny(base, func(part any) bool { return joinedOnTheWay(part) != nil })
	return !hasJoinedItems && (!s.hasDefaults || !holdsAny(next, isEmptied))
}

func (m *merger) refuse(reason clashReason) {
	m.clashes = append(m.clashes, clash{list: slices.Clone(m.path), reason: reason})
}

func (m *merger) mergeChild(segment Segment, base, next, view any, s *shape) any {
	m.path = append(m.path, segment)
	merged := m.merge(base, next, view, s)
	m.path = m.path[:len(m.path)-1]
	return merged
}

// merge makes to view the change from the draft base to the draft next.
func (m *merger) merge(base, next, view any, s *shape) any {
	if s == nil || equal(base, next) {
		return view
	}
	wasStandIn := view == absent && holdsStandIn(base)
	base, next = s.alight(base), s.alight(next)
	if isVacant(base) && !isVacant(next) {
		base = absent
	} else if isVacant(next) && m.removesOwnParent(base, next) {
		next = absent
	}
	// The writer never saw a parent that a move made, and so has not removed it.
	if next == absent && isMade(base) {
		next = &object{made: true}
	} else if next == absent && isFirstOnly(base) {
		next = &list{items: []any{absent}, firstOnly: true}
	}
	if next == absent && s.made && m.distant != nil && !m.isInList() {
		return movedIn(view, base, valueAt(m.distant.fromNeighbour(), m.path))
	}
	if !s.fits(next) || equal(view, s.fallback()) && (base == absent || m.isOnlyFromBetween(base)) {
		return s.conform(next)
	}
	if view == absent && !wasStandIn && equal(s.conform(base), s.conform(next)) {
		return absent
	}
	if _, wasObject := fieldsOf(base); wasObject && (isImplicit(base) || s.ruled) && view == absent && !s.converted && s.conform(base) != absent {
		// Moves have left nothing but the writer's defaults in this parent, so it gives no more than it has changed.
		view, _, _ = s.cutFields(nil)
	}
	if s.text != nil {
		return m.mergeText(base, next, view, s.text)
	}
	if fields, ok := view.(map[string]any); ok {
		if _, ok := fieldsOf(next); ok {
			return m.mergeObject(base, next, fields, s)
		}
	}
	if items, ok := view.([]any); ok && (!s.showsDefault(view) || s.isMadeFrom(base, items)) {
		if nextItems, ok := itemsOf(next); isFirstOnly(next) {
			return m.mergeFirst(valueAt(base, Path{{Items: FirstItem}}), nextItems[0], items, s)
		} else if ok {
			return m.mergeList(base, next, items, s)
		}
	}
	return s.conform(next)
}

// movedIn returns what stays of a parent that the writer has removed: the values that it
// could not see, and that the version in between still shows at a path of its own. Such
// a value is in no draft if it equals its default there.
func movedIn(view, base, fromNeighbour any) any {
	fields, isObject := view.(map[string]any)
	if !isObject {
		if base == absent && equal(view, fromNeighbour) {
			return view
		}
		return absent
	}
	staying := map[string]any{}
	for name, value := range fields {
		set(staying, name, movedIn(value, fieldOf(base, name), fieldOf(fromNeighbour, name)))
	}
	if len(staying) == 0 {
		return absent
	}
	return staying
}

func (m *merger) mergeObject(base, next any, view map[string]any, s *shape) any {
	for _, group := range s.groups {
		base, next = group.beforeMerge(base, next, view)
	}
	baseFields, _ := fieldsOf(base)
	nextFields, _ := fieldsOf(next)
	merged := make(map[string]any, len(view))
	maps.Copy(merged, view)
	if m.removesOwnParent(base, next) {
		for name := range view {
			if field := s.field(name); get(nextFields, name) == absent && field != nil && !field.made && !field.movedHere {
				set(merged, name, field.fallback())
			}
		}
	}
	mergeField := func(name string) {
		was, is, field := get(baseFields, name), get(nextFields, name), s.field(name)
		if s.joint && isScalar(is) {
			// An old spelling of one part may not suit the new spellings of the others.
			set(merged, name, field.show(is))
		} else if !equal(was, is) {
			value := m.mergeChild(Segment{Name: name}, was, is, get(view, name), field)
			if value == absent && s.fields[name] != nil {
				value = field.fallback()
			}
			set(merged, name, value)
		}
	}
	for name := range nextFields {
		mergeField(name)
	}
	for name := range baseFields {
		if _, stays := nextFields[name]; !stays {
			mergeField(name)
		}
	}
	if isImplicit(next) && s.conform(next) == absent && s.conform(base) != absent {
		// The writer has not removed an emptied parent, so that keeps even the values which equal their defaults.
		if defaults, _, _ := s.cutFields(nil); len(merged) == 0 || (isMade(base) || !isEmptied(next)) && equalFields(merged, defaults) {
			return absent
		}
	}
	return merged
}

// isMadeFrom reports whether a list that equals its default could have come from
// a draft. If not, the two versions each show a default of their own.
func (s *shape) isMadeFrom(draft any, view []any) bool {
	derived, _ := s.conform(draft).([]any)
	return !slices.ContainsFunc(derived, func(item any) bool {
		return !slices.ContainsFunc(view, func(shown any) bool { return s.items.covers(shown, item, false) })
	})
}

// splitFirst divides a list into the item that shows a draft of its first item, which may be absent, and the others.
func (s *shape) splitFirst(draft any, view []any) (first any, others []any) {
	if hiddenHere := draft != absent && !isImplicit(draft) && s.conform(draft) == absent; hiddenHere || len(view) == 0 {
		return absent, view
	}
	return view[0], view[1:]
}

// mergeFirst merges a list of which the writer sees the first item alone.
func (m *merger) mergeFirst(base, next any, view []any, s *shape) any {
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
func (m *merger) checkKeys(written, hidden []any, s *shape) {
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

// placed is a merged item, with its position in the old view or unpaired.
type placed struct {
	item     any
	position int
}

func (m *merger) mergeList(baseList, nextList any, view []any, s *shape) any {
	base, _ := itemsOf(baseList)
	next, _ := itemsOf(nextList)
	derived, _ := s.cutItems(base)
	fresh, _ := s.cutItems(next)
	was, is := joinedOnTheWay(baseList), joinedOnTheWay(nextList)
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
		old: s.identify(base, next...), next: s.identify(next, base...),
		alike:    func(i, k int) bool { return equal(inView(i), inView(k)) },
		oldItems: base, nextItems: next,
	}
	a.run()
	if slices.ContainsFunc(a.inDoubt(), func(i int) bool { return s.items.holdsHidden(inView(i), derived[i]) }) {
		m.refuse(itemsInDoubt)
	}
	var merged []placed
	for j, i := range a.oldOf {
		p := placed{fresh[j], unpaired}
		if p.item != absent && i != unpaired && positions[i] != unpaired {
			p = placed{m.mergeChild(Segment{Items: EachItem}, base[i], next[j], inView(i), s.items), positions[i]}
		}
		if p.item != absent {
			merged = append(merged, p)
		}
	}
	if !inOrder(positions) && inOrder(a.oldOf) {
		// The view has an order of its own, which the writer has not touched. New items go last.
		slices.SortStableFunc(merged, func(p, q placed) int { return cmp.Compare(uint(p.position), uint(q.position)) })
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
func (m *merger) withHiddenItems(merged []placed, view []any, seen []int, s *shape) []any {
	visible, stays := map[int]bool{}, map[int]bool{}
	for _, position := range seen {
		visible[position] = true
	}
	var added, hidden []any
	for _, p := range merged {
		if stays[p.position] = true; p.position == unpaired {
			added = append(added, p.item)
		}
	}
	const start = -2
	followers, leader := map[int][]any{}, start
	for position, item := range view {
		if stays[position] {
			leader = position
		} else if !visible[position] {
			followers[leader], hidden = append(followers[leader], item), append(hidden, item)
		}
	}
	m.checkKeys(added, hidden, s)
	items := append(make([]any, 0, len(merged)+len(hidden)), followers[start]...)
	for _, p := range merged {
		items = append(append(items, p.item), followers[p.position]...)
	}
	return items
}
