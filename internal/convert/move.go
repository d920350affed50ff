package convert

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The move pass applies an edge's rules to a view, and gives a draft. It first removes every path that a
// rule names on either side, and then puts each rule's value at its target. All other fields keep their paths.
//
//	rules   {from: .size, to: .pool.replicas}, {from: .wait, to: .seconds, convert: DurationToSeconds}
//	view    {size: 3, wait: 1m, note: x}
//	draft   {pool: {replicas: 3}, seconds: 60, note: x}
//
// The draft marks pool as created by a move, and still has note even if the target lacks that field.
// The view is never changed: a map or a list is copied when it is first edited, and the rest is shared.

// mover holds the state of one move pass.
type mover struct {
	edge     *edge
	view     Content
	meta     *metav1.ObjectMeta
	format2  bool
	draft    any
	failures []string
	// cost is what expressions have spent so far, and produced about how many bytes they have given.
	cost     uint64
	produced int
}

// run returns the draft for a view. source is that view after the overlay pass, and the rules move its values.
func (e *edge) run(view Content, source any, meta *metav1.ObjectMeta, format2 bool) (draft any, failures []string) {
	if e.function != nil {
		return e.call(view, meta)
	}
	if e.fromRules.children == nil && e.toRules.children == nil {
		return source, nil
	}
	m := &mover{edge: e, view: view, meta: meta, format2: format2}
	m.draft = m.remainder(source, e.fromRules, e.toRules)
	for _, move := range e.moves {
		if !move.mergeOnly {
			m.apply(move, source, move.from, nil)
		}
	}
	return m.draft, m.failures
}

// remainder returns a value without the parts that rules beneath it take away or replace.
func (m *mover) remainder(v any, sources, targets *ruleTree) any {
	v, _ = m.without(v, sources)
	v, _ = m.without(v, targets)
	return v
}

// without returns v without the paths that a tree names.
func (m *mover) without(v any, c *ruleTree) (rest any, changed bool) {
	if c.children == nil {
		return v, false
	}
	if p, ok := v.(skippedValue); ok {
		p.value, changed = m.without(p.value, c)
		return p, changed
	}
	if items, ok := itemsOf(v); ok {
		return m.withoutInItems(v, items, c)
	}
	fields, _ := fieldsOf(v)
	for segment, node := range c.children {
		child, ok := fields[segment.Name]
		if !ok || segment.Items != NoItems {
			continue
		}
		left := node.movedOut && !isEmptyCreated(child)
		if node.isNamed {
			child = absent
		} else if child, ok = m.without(child, node); !ok {
			continue
		}
		o := m.ownObject(v)
		set(o.fields, segment.Name, child)
		o.emptied = o.emptied || left
		v, changed = o, true
	}
	return v, changed
}

func (m *mover) withoutInItems(v any, items []any, c *ruleTree) (rest any, changed bool) {
	each, first := c.child(Segment{Items: EachItem}), c.child(Segment{Items: FirstItem})
	if each != nil && each.isNamed {
		return absent, true
	}
	for i, item := range items {
		var inEach, inFirst bool
		if each != nil {
			item, inEach = m.without(item, each)
		}
		if first != nil && i == 0 {
			item, inFirst = m.without(item, first)
		}
		if inEach || inFirst {
			l := m.ownList(v)
			l.items[i], v, changed = item, l, true
		}
	}
	// The first item stays in its list, which may keep its path as well.
	return v, changed || first != nil
}

// apply moves each value at path beneath source. positions are those of the [*] passed so far.
func (m *mover) apply(move *move, source any, path Path, positions []int) {
	each := slices.Index(path, Segment{Items: EachItem})
	if each < 0 {
		m.applyInItem(move, source, path, positions)
		return
	}
	sourceList := valueAt(source, path[:each])
	items, ok := itemsOf(sourceList)
	if !ok {
		return
	}
	target := move.to.UpToList(len(positions))
	holdsObjects := len(move.to) > len(target)+1 && move.to[len(target)+1].Items == NoItems
	m.draft = m.put(m.draft, target, positions, func(old any) any {
		l := m.ownList(old)
		l.addedBetween = itemsAddedBetween(sourceList)
		for len(l.items) < len(items) {
			if l.items = append(l.items, absent); holdsObjects {
				l.items[len(l.items)-1] = map[string]any{}
			}
		}
		return l
	})
	for i, item := range items {
		m.apply(move, item, path[each+1:], append(positions, i))
	}
}

// applyInItem moves one value. item is the innermost list item around it, or else the whole source.
func (m *mover) applyInItem(move *move, item any, path Path, positions []int) {
	value := valueAt(item, path)
	switch group := move.fromGroup; {
	case group == nil:
	case group.named:
		value = m.gather(move, item)
	case group.activeRank(valueAt(item, inItem(group.parent))) != move.rank:
		return
	}
	switch {
	case (value == absent || isEmptyCreated(value)) && move.twoSidedDefault.appliesIn(item):
		value = move.twoSidedDefault.draft()
	case value == absent || isEmptyCreated(value) && move.computes():
		return
	default:
		value = m.convert(move, value, positions)
	}
	if move.toGroup != nil {
		m.scatter(move.toGroup, value, positions)
		return
	}
	m.draft = m.put(m.draft, move.to, positions, func(any) any { return value })
}

func (m *mover) convert(move *move, value any, positions []int) any {
	if !move.computes() {
		return m.remainder(value, move.fromRules, move.toRules)
	}
	if r, ok := value.(reversibleValue); ok && r.undoneBy == move.signature {
		source, _ := m.without(r.source, move.toRules)
		return source
	}
	converted := m.compute(move, withoutSource(value), positions)
	if move.undoneBy == "" || m.format2 || converted == absent {
		return converted
	}
	return reversibleValue{value: converted, source: value, undoneBy: move.undoneBy}
}

func (m *mover) compute(move *move, value any, positions []int) any {
	if move.values != nil {
		return move.mapValue(value)
	}
	if _, failed := value.(unconvertedValue); failed {
		return value
	}
	if m.format2 {
		value = flatten(value, false)
	} else {
		value = move.source.ruleInput(value)
	}
	if value == nil || value == absent {
		return value
	}
	converted, err := move.transform(m, value)
	if err != nil {
		m.failures = append(m.failures, fmt.Sprintf("%s at %s cannot be converted to %s, which hides it: %.300s",
			move.from.WithPositions(positions), m.edge.from.name, m.edge.to.name, err))
	}
	if err != nil || converted == absent {
		return unconvertedValue{source: value}
	}
	converted, _ = m.without(converted, move.toRules)
	return converted
}

// put replaces the value at path beneath parent, and creates the parents that it needs.
func (m *mover) put(parent any, path Path, positions []int, replace func(old any) any) any {
	if len(path) == 0 {
		return replace(parent)
	}
	if path[0].Items == NoItems {
		o := m.ownObject(parent)
		child := m.put(get(o.fields, path[0].Name), path[1:], positions, replace)
		o.emptied = o.emptied && !m.format2 && isEmptyCreated(child)
		set(o.fields, path[0].Name, child)
		return o
	}
	l, position := m.ownList(parent), 0
	if path[0].Items == EachItem {
		position, positions = positions[0], positions[1:]
	} else if len(l.items) == 0 {
		l.items, l.firstOnly = []any{absent}, true
	}
	l.items[position] = m.put(l.items[position], path[1:], positions, replace)
	return l
}

// ownObject returns v as an object that m may edit, or a new one if v is none.
func (m *mover) ownObject(v any) *draftObject {
	v = withoutSkip(v)
	old, edited := v.(*draftObject)
	if edited && old.owner == m {
		return old
	}
	fields, ok := fieldsOf(v)
	o := &draftObject{fields: make(map[string]any, len(fields)+1), created: !ok, owner: m}
	maps.Copy(o.fields, fields)
	if edited {
		o.created, o.emptied = old.created, old.emptied
	}
	return o
}

// ownList returns v as a list that m may edit, or a new one if v is none.
func (m *mover) ownList(v any) *draftList {
	v = withoutSkip(v)
	if l, ok := v.(*draftList); ok && l.owner == m {
		return l
	}
	items, _ := itemsOf(v)
	return &draftList{items: slices.Clone(items), firstOnly: isFirstOnly(v), addedBetween: itemsAddedBetween(v), owner: m}
}
