package fieldmap

import (
	"maps"
	"slices"

	"github.com/strata/strata/internal/objectpath"
)

// Outcome says whether the other version has a field.
type Outcome int

const (
	// Same means that the two paths name one field.
	Same Outcome = iota
	// Hidden means that the other version does not show the field.
	Hidden
	// Unknown means that the rules cannot tell, as code computes the field.
	Unknown
)

// Match says where one field of an object is at the other version. Both paths have the positions of items.
type Match struct {
	// To is the same field. For any other outcome it is the innermost field that
	// the other version has around its place, and whose removal would remove it.
	From, To objectpath.Path
	Outcome  Outcome
	// Converted is set if the value is made anew, so that its parts are Unknown.
	Converted bool
	// Spell gives a value of the field as the rules spell it at To. It is nil if no rule respells it.
	Spell func(any) any
	// RulesBeneath is set if rules name parts of the field, which may take them elsewhere.
	RulesBeneath bool
	// Outranks is set if the field is the one that counts of a list of paths. Its removal takes the hidden others along.
	Outranks bool
}

// Match calls visit for each field and item of from, parents first, and goes into
// those for which it returns true. from and to are one object as the route's two
// ends show it, without metadata. An item is visited again for each list that
// rules put its fields in. The paths are valid only during the call.
//
// With the rules {from: .spec.ports, to: .spec.endpoints} and {from: .spec.ports[*].legacy},
//
//	from: spec: {ports: [{name: a, legacy: true}, {name: b}]}
//	to:   spec: {endpoints: [{name: b}, {name: a}]}
//
// .spec.ports[0].name is the Same as .spec.endpoints[1].name if either list is
// keyed by name, and .spec.ports[0].legacy is Hidden in .spec.endpoints[1].
func (r Route) Match(from, to map[string]any, visit func(Match) bool) {
	m := &matcher{route: r, back: r.Back(), inGo: r.InGo(), to: to, visit: visit}
	m.walk(from, nil)
}

type matcher struct {
	route, back Route
	inGo        bool
	to          map[string]any
	visit       func(Match) bool

	// path leads to the field that is being visited, and segments is the same path, ready to be traced.
	path     objectpath.Path
	segments []tracedSegment
	// parents has the object or list in which each segment of path lies.
	parents []parent
}

type parent struct {
	value    any
	pairings []*pairing
}

// walk visits what is in a value. around is the value's own Match.To.
func (m *matcher) walk(value any, around objectpath.Path) {
	depth := len(m.path)
	m.parents = append(m.parents[:depth], parent{value: value})
	for _, child := range membersOf(value) {
		m.path = append(m.path[:depth], child.segment)
		m.segments = append(m.segments[:depth], tracedSegment{Segment: child.segment, origin: depth})
		if match := m.locate(around); m.visit(match) {
			m.walk(child.value, match.To)
		}
	}
}

// member is a field of an object, an entry of a map, or an item of a list.
type member struct {
	segment objectpath.Segment
	value   any
}

func membersOf(value any) (members []member) {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			members = append(members, member{objectpath.Segment{Name: name}, value[name]})
		}
	case []any:
		members = make([]member, len(value))
		for i, item := range value {
			members[i] = member{objectpath.Item(i), item}
		}
	}
	return members
}

// locate finds the current field at the other version.
func (m *matcher) locate(around objectpath.Path) Match {
	if m.inGo {
		return Match{From: m.path, Outcome: Unknown}
	}
	t := m.route.trace(tracedPath{segments: m.segments})
	match := Match{From: m.path, To: around, Outcome: Hidden, Converted: t.converted, RulesBeneath: t.rulesBeneath, Outranks: t.outranks}
	if spellings := t.spellings; len(spellings) > 0 {
		match.Spell = (&tracedPath{spellings: spellings}).respell
	}
	inDoubt := false
	if !t.dropped {
		if match.To, inDoubt = m.resolve(t.segments); len(match.To) == len(t.segments) && t.part != otherField {
			match.Outcome = Same
		}
	}
	// Later rules may take a converted value apart, and only its conversion knows which parts it has.
	if inDoubt || t.unknown || t.converted && t.rulesBeneath {
		match.Outcome = Unknown
	}
	return match
}

// resolve follows a traced path through the other version's view, as far as that has them.
func (m *matcher) resolve(segments []tracedSegment) (path objectpath.Path, inDoubt bool) {
	var value any = m.to
	path = make(objectpath.Path, 0, len(segments))
	for _, h := range segments {
		fields, isObject := value.(map[string]any)
		items, _ := value.([]any)
		next, found := member{segment: h.Segment}, false
		switch {
		case h.Items == objectpath.NoItems:
			next.value, found = fields[h.Name]
		case isObject != h.isEntry:
		case h.origin != madeByRule:
			p := m.pairingOf(h.origin, path, value)
			next, found = p.partners[m.path[h.origin]]
			inDoubt = p.inDoubt
		case len(items) > 0:
			next, found = member{objectpath.Item(0), items[0]}, true
		}
		if !found {
			return path, inDoubt
		}
		path, value, inDoubt = append(path, next.segment), next.value, false
	}
	return path, false
}

// pairingOf pairs the members of the list or map at the start of the current path with those of a list or map at the other version.
func (m *matcher) pairingOf(depth int, path objectpath.Path, value any) *pairing {
	source := &m.parents[depth]
	for _, known := range source.pairings {
		if slices.Equal(known.path, path) {
			return known
		}
	}
	from, to := newCollection(m.path[:depth], source.value), newCollection(path, value)
	p := pair(from, to, m.sharedKeys(from, to))
	source.pairings = append(source.pairings, p)
	for _, member := range from.members {
		if partner, found := p.partners[member.segment]; found {
			m.visit(Match{From: append(from.path, member.segment), To: append(to.path, partner.segment), RulesBeneath: true})
		}
	}
	return p
}
