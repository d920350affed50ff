package convert

import (
	"maps"
	"slices"
)

// The merge pass carries a write over one edge. It is a three-way merge: base and next are the drafts of
// the writer's old and new view, and whatever differs between them is changed in this version's view.
//
//	base     {wait: 10m0s, size: 3, probe: {path: /}}
//	next     {wait: 10m0s, size: 4}
//	view     {wait: 10m, size: 3, probe: {path: /, port: 80}, note: x}
//	merged   {wait: 10m, size: 4, note: x}
//
// So a spelling and a hidden field stay, unless the writer changes the value or removes the parent.

// mergeConflict is a change to a list that cannot be merged with the items or fields that the writer cannot see.
type mergeConflict struct {
	// list is the path in the version that shows the hidden part.
	list   Path
	reason conflictReason
}

type conflictReason int

const (
	itemsInDoubt conflictReason = iota
	firstItemRemoved
	keyTaken
)

// merger carries one write over one edge.
type merger struct {
	// path leads to the value that is being merged.
	path      Path
	conflicts []mergeConflict
	// droppedFromText holds the hidden fields that the write removed from each text that holds an object, by the text's path.
	droppedFromText map[string][]string
	// distant is nil on an edge that begins at the version written.
	distant *distantDrafts
}

// distantDrafts let a merge beyond the first edge tell what comes from the writer and what from the
// versions in between. They are functions because few merges need them.
type distantDrafts struct {
	// fromNeighbour converts the new view of the last version in between, defaults and all.
	fromNeighbour func() any
	// fromWriter converts the old view of the version written, and nothing else.
	fromWriter func() any
}

func (m *merger) isInList() bool { return m.path.Count(EachItem)+m.path.Count(FirstItem) > 0 }

// isOnlyFromBetween reports whether the old draft has an object that did not come from the
// writer's version, such as a default that a version in between had under earlier files.
func (m *merger) isOnlyFromBetween(base any) bool {
	_, isObject := fieldsOf(base)
	return isObject && !isImplicit(base) && m.distant != nil && !m.isInList() && valueAt(m.distant.fromWriter(), m.path) == absent
}

// removesOwnParent reports whether the writer has removed an object, which the new draft has only because a move creates it.
func (m *merger) removesOwnParent(base, next any) bool {
	if _, wasObject := fieldsOf(base); !wasObject || isCreated(base) || !isCreated(next) {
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
	return own != absent && !isCreated(own)
}

// followsDrafts reports whether a view that equals the old draft is sure to become
// the new one, so that it needs no merge.
func (s *fieldSchema) followsDrafts(base, next any) bool {
	hasAddedItems := holdsAny(base, func(part any) bool { return itemsAddedBetween(part) != nil })
	return !hasAddedItems && (!s.hasDefaults || !holdsAny(next, isEmptied))
}

func (m *merger) refuse(reason conflictReason) {
	m.conflicts = append(m.conflicts, mergeConflict{list: slices.Clone(m.path), reason: reason})
}

func (m *merger) mergeChild(segment Segment, base, next, view any, s *fieldSchema) any {
	m.path = append(m.path, segment)
	merged := m.merge(base, next, view, s)
	m.path = m.path[:len(m.path)-1]
	return merged
}

// merge returns view with the change from the draft base to the draft next.
func (m *merger) merge(base, next, view any, s *fieldSchema) any {
	if s == nil || equal(base, next) {
		return view
	}
	wasRuleDefault := view == absent && holdsTwoSidedDefault(base)
	base, next = s.resolveSkipped(base), s.resolveSkipped(next)
	if isEmptyCreated(base) && !isEmptyCreated(next) {
		base = absent
	} else if isEmptyCreated(next) && m.removesOwnParent(base, next) {
		next = absent
	}
	// The writer never saw a parent that a move created, and so has not removed it.
	if next == absent && isCreated(base) {
		next = &draftObject{created: true}
	} else if next == absent && isFirstOnly(base) {
		next = &draftList{items: []any{absent}, firstOnly: true}
	}
	if next == absent && s.createdByMove && m.distant != nil && !m.isInList() {
		return movedIn(view, base, valueAt(m.distant.fromNeighbour(), m.path))
	}
	if !s.fits(next) || equal(view, s.defaultValue()) && (base == absent || m.isOnlyFromBetween(base)) {
		return s.conform(next)
	}
	if view == absent && !wasRuleDefault && equal(s.conform(base), s.conform(next)) {
		return absent
	}
	if _, wasObject := fieldsOf(base); wasObject && (isImplicit(base) || s.rulesBeneath) && view == absent && !s.converted && s.conform(base) != absent {
		// The view lacks this parent because only the writer's defaults were in it. Start it
		// from this version's defaults, so that it gets only the fields that the write changes.
		view, _, _ = s.conformFields(nil)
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

func (m *merger) mergeObject(base, next any, view map[string]any, s *fieldSchema) any {
	for _, group := range s.groups {
		base, next = group.beforeMerge(base, next, view)
	}
	baseFields, _ := fieldsOf(base)
	nextFields, _ := fieldsOf(next)
	merged := make(map[string]any, len(view))
	maps.Copy(merged, view)
	if m.removesOwnParent(base, next) {
		for name := range view {
			if field := s.field(name); get(nextFields, name) == absent && field != nil && !field.createdByMove && !field.movedHere {
				set(merged, name, field.defaultValue())
			}
		}
	}
	mergeField := func(name string) {
		was, is, field := get(baseFields, name), get(nextFields, name), s.field(name)
		if s.computedTogether && isScalar(is) {
			// An old spelling of one part may not suit the new spellings of the others.
			set(merged, name, field.conformOrDefault(is))
		} else if !equal(was, is) {
			value := m.mergeChild(Segment{Name: name}, was, is, get(view, name), field)
			if value == absent && s.fields[name] != nil {
				value = field.defaultValue()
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
		// An implicit parent goes with its last field, even if defaults are left in it. One that was
		// only emptied keeps those, as the writer has not removed it.
		if defaults, _, _ := s.conformFields(nil); len(merged) == 0 || (isCreated(base) || !isEmptied(next)) && equalFields(merged, defaults) {
			return absent
		}
	}
	return merged
}
