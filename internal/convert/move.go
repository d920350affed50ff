package convert

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/fieldmap"
)

// edge is one direction of a step.
type edge struct {
	from, to *version
	back     *edge
	// moves are sorted so that a parent is put before its children.
	moves []*move
	// sources and targets hold the paths that rules name on each side.
	sources, targets *claims
	function         func(Content, *metav1.ObjectMeta) (Content, error)
	// fields says where each field goes, without an object to convert.
	fields *fieldmap.Step
	// plan is the target's shape, with this edge's hints.
	plan *shape
}

// move is one direction of a rule with both from and to.
type move struct {
	from, to         Path
	source           *shape
	sources, targets *claims
	// values holds a rule's values. transform is any other conversion, and may return absent.
	values    []ValuePair
	transform func(m *mover, value any) (any, error)
	// expression is set for CEL, which may read the whole object, and itemKey for a map that becomes a list.
	expression, readsObject bool
	itemKey                 string
	// text is set for an object that becomes text.
	text *objectText
	// origins is set if the rule has several paths on the side that the move leaves. In a list of them, from is number rank.
	origins *pathGroup
	rank    int
	// parts is set if the move leads to named paths. to is then the longest.
	parts *pathGroup
	// standby marks the way back to a later path of a list, which only a merge takes.
	standby bool
	// standIn is the default of a rule with both sides, or nil.
	standIn *standIn
	// layout is the same for rules that have the same groups of paths and the same default.
	layout string
	// signature is the same for moves that compute the same. undoneBy is the
	// signature of the way back, if another step has such a move.
	signature, undoneBy string
}

// claims is a tree of paths.
type claims struct {
	children map[Segment]*claims
	// ends means that a rule names this very path. move and arrival are that rule's, if any.
	ends    bool
	move    *move
	arrival any
	// leaves means that a move takes something here out of its parent. arrives
	// means that a move puts something beneath.
	leaves, arrives bool
	// groups are those of which this is the parent.
	groups []*pathGroup
}

func (c *claims) child(segment Segment) *claims {
	if c == nil {
		return nil
	}
	return c.children[segment]
}

// add returns the nodes along path, making those that are missing.
func (c *claims) add(path Path) []*claims {
	nodes := make([]*claims, len(path))
	for i, segment := range path {
		if c.children == nil {
			c.children = map[Segment]*claims{}
		}
		if c.children[segment] == nil {
			c.children[segment] = &claims{}
		}
		c = c.children[segment]
		nodes[i] = c
	}
	c.ends = true
	return nodes
}

// mover is one run along an edge.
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

// run moves a view, as source with its passengers, into the target's paths.
func (e *edge) run(view Content, source any, meta *metav1.ObjectMeta, format2 bool) (draft any, failures []string) {
	if e.function != nil {
		return e.call(view, meta)
	}
	if e.sources.children == nil && e.targets.children == nil {
		return source, nil
	}
	m := &mover{edge: e, view: view, meta: meta, format2: format2}
	m.draft = m.remainder(source, e.sources, e.targets)
	for _, move := range e.moves {
		if !move.standby {
			m.apply(move, source, move.from, nil)
		}
	}
	return m.draft, m.failures
}

// remainder returns what travels with a value: all that longer rules neither take nor replace.
func (m *mover) remainder(v any, sources, targets *claims) any {
	v, _ = m.without(v, sources)
	v, _ = m.without(v, targets)
	return v
}

func (m *mover) without(v any, c *claims) (rest any, changed bool) {
	if c.children == nil {
		return v, false
	}
	if p, ok := v.(passenger); ok {
		p.value, changed = m.without(p.value, c)
		return p, changed
	}
	if items, ok := itemsOf(v); ok {
		return m.withoutInItems(v, items, c)
	}
	fields, _ := fieldsOf(v)
	for segment, claim := range c.children {
		child, ok := fields[segment.Name]
		if !ok || segment.Items != NoItems {
			continue
		}
		left := claim.leaves && !isVacant(child)
		if claim.ends {
			child = absent
		} else if child, ok = m.without(child, claim); !ok {
			continue
		}
		o := m.ownObject(v)
		set(o.fields, segment.Name, child)
		o.emptied = o.emptied || left
		v, changed = o, true
	}
	return v, changed
}

func (m *mover) withoutInItems(v any, items []any, c *claims) (rest any, changed bool) {
	each, first := c.child(Segment{Items: EachItem}), c.child(Segment{Items: FirstItem})
	if each != nil && each.ends {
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
		l.joined = joinedOnTheWay(sourceList)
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
	switch group := move.origins; {
	case group == nil:
	case group.named:
		value = m.gather(move, item)
	case group.counted(valueAt(item, inItem(group.parent))) != move.rank:
		return
	}
	switch {
	case (value == absent || isVacant(value)) && move.standIn.appliesIn(item):
		value = move.standIn.draft()
	case value == absent || isVacant(value) && move.computes():
		return
	default:
		value = m.convert(move, value, positions)
	}
	if move.parts != nil {
		m.scatter(move.parts, value, positions)
		return
	}
	m.draft = m.put(m.draft, move.to, positions, func(any) any { return value })
}

func (move *move) computes() bool { return move.values != nil || move.transform != nil }

func (m *mover) convert(move *move, value any, positions []int) any {
	if !move.computes() {
		return m.remainder(value, move.sources, move.targets)
	}
	if r, ok := value.(reversible); ok && r.undoneBy == move.signature {
		source, _ := m.without(r.source, move.targets)
		return source
	}
	converted := m.compute(move, withoutSource(value), positions)
	if move.undoneBy == "" || m.format2 || converted == absent {
		return converted
	}
	return reversible{value: converted, source: value, undoneBy: move.undoneBy}
}

func (m *mover) compute(move *move, value any, positions []int) any {
	if move.values != nil {
		return move.mapValue(value)
	}
	if _, failed := value.(unconverted); failed {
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
		return unconverted{source: value}
	}
	converted, _ = m.without(converted, move.targets)
	return converted
}

func (move *move) mapValue(value any) any {
	if p, ok := value.(passenger); ok {
		return passenger{value: move.mapValue(p.value), shown: move.mapValue(p.shown)}
	}
	for _, pair := range move.values {
		if equal(pair.Old, value) {
			return pair.New
		}
	}
	return value
}

// put replaces the value at path beneath parent, and makes the parents that it needs.
func (m *mover) put(parent any, path Path, positions []int, replace func(old any) any) any {
	if len(path) == 0 {
		return replace(parent)
	}
	if path[0].Items == NoItems {
		o := m.ownObject(parent)
		child := m.put(get(o.fields, path[0].Name), path[1:], positions, replace)
		o.emptied = o.emptied && !m.format2 && isVacant(child)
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
func (m *mover) ownObject(v any) *object {
	if p, ok := v.(passenger); ok {
		v = p.value
	}
	old, edited := v.(*object)
	if edited && old.owner == m {
		return old
	}
	fields, ok := fieldsOf(v)
	o := &object{fields: make(map[string]any, len(fields)+1), made: !ok, owner: m}
	maps.Copy(o.fields, fields)
	if edited {
		o.made, o.emptied = old.made, old.emptied
	}
	return o
}

// ownList returns v as a list that m may edit, or a new one if v is none.
func (m *mover) ownList(v any) *list {
	if p, ok := v.(passenger); ok {
		v = p.value
	}
	if l, ok := v.(*list); ok && l.owner == m {
		return l
	}
	items, _ := itemsOf(v)
	return &list{items: slices.Clone(items), firstOnly: isFirstOnly(v), joined: joinedOnTheWay(v), owner: m}
}
