package fieldmap

import (
	"slices"

	"github.com/strata/strata/internal/objectpath"
)

// Route leads from one version to another.
type Route struct {
	Steps []*Step
	// FromKeys and ToKeys return the keys that the schema at each end gives a list. Only Match needs them.
	FromKeys, ToKeys func(list objectpath.Path) []string
}

// Back returns the route in the other direction.
func (r Route) Back() Route {
	back := Route{FromKeys: r.ToKeys, ToKeys: r.FromKeys}
	for _, step := range slices.Backward(r.Steps) {
		back.Steps = append(back.Steps, step.Back)
	}
	return back
}

// InGo reports whether Go code takes a step of the route, so that its rules answer nothing for an object.
func (r Route) InGo() bool {
	return slices.ContainsFunc(r.Steps, func(s *Step) bool { return s.inGo })
}

// Follow returns where the route puts a field of a schema, or nil if it goes
// nowhere. The last version may lack that path. For a part of a converted value,
// the answer is that whole value. Go steps are taken to keep every path.
func (r Route) Follow(path objectpath.Path) objectpath.Path {
	t := r.trace(tracedPath{segments: startTrace(path), inSchema: true})
	if t.dropped {
		return nil
	}
	followed := make(objectpath.Path, len(t.segments))
	for i, hop := range t.segments {
		followed[i] = hop.Segment
	}
	return followed
}

// Follow is Route.Follow for this step alone.
func (s *Step) Follow(path objectpath.Path) objectpath.Path {
	return Route{Steps: []*Step{s}}.Follow(path)
}

// Scatter returns where the route puts a field of a schema, and then where it puts the parts that rules move out of it.
// exists tells the paths that the last version has, and the others are left out.
func (r Route) Scatter(path objectpath.Path, exists func(objectpath.Path) bool) []objectpath.Path {
	paths := []objectpath.Path{path}
	for _, step := range r.Steps {
		var next []objectpath.Path
		for _, path := range paths {
			if moved := step.Follow(path); moved != nil {
				next = append(next, moved)
			}
			for _, rule := range step.rules {
				if slices.ContainsFunc(everyPath(rule.From, rule.AllFrom), func(from objectpath.Path) bool {
					return from.HasPrefix(path) && (len(from) > len(path) || rule.AllTo != nil)
				}) {
					next = append(next, everyPath(rule.To, rule.AllTo)...)
				}
			}
		}
		paths = next
	}
	var found []objectpath.Path
	for _, path := range paths {
		if exists(path) && !slices.ContainsFunc(found, path.HasPrefix) {
			found = append(found, path)
		}
	}
	return found
}

// tracedSegment is a segment of a tracedPath.
type tracedSegment struct {
	objectpath.Segment
	// origin is the index of the first path's segment that this one stands for, or madeByRule.
	origin int
	// isEntry marks an item that has become an entry of a map, whose name only the object can tell.
	isEntry bool
}

const madeByRule = -1

func startTrace(path objectpath.Path) []tracedSegment {
	segments := make([]tracedSegment, len(path))
	for i, segment := range path {
		segments[i] = tracedSegment{Segment: segment, origin: i}
	}
	return segments
}

func named(name string) tracedSegment {
	return tracedSegment{Segment: objectpath.Segment{Name: name}, origin: madeByRule}
}

// entryPart says what a traced path that ends at a map's entry stands for in the matching item of a list.
type entryPart int

const (
	entryValue entryPart = iota
	entryKey
	wholeItem
	// otherField is one for which the map has no place.
	otherField
)

// tracedPath is a path that is being followed along a route, with what has happened to it so far.
type tracedPath struct {
	segments []tracedSegment
	part     entryPart
	// inSchema is set if there is no object, and so no entry of a map that an item could be paired with.
	inSchema bool

	// dropped means that a rule has given the field no place, or given its place to another.
	dropped bool
	// converted means that the value was made anew. unknown means that the field
	// was only a part of such a value, and that segments now leads to the whole.
	converted, unknown bool
	// rulesBeneath means that rules name parts of the field.
	rulesBeneath bool
	// outranks means that the field has gone to a list of paths.
	outranks  bool
	spellings []func(any) any
}

func (r Route) trace(t tracedPath) tracedPath {
	for _, step := range r.Steps {
		if step.advance(&t); t.dropped {
			break
		}
	}
	return t
}

// respell returns a value as the version that the path has reached spells it.
func (t *tracedPath) respell(value any) any {
	for _, spell := range t.spellings {
		value = spell(value)
	}
	return value
}

// advance moves a traced path over the step.
func (s *Step) advance(t *tracedPath) {
	if len(s.rules) == 0 {
		return
	}
	found := s.named.lookUp(t.segments)
	t.rulesBeneath = t.rulesBeneath || found.rulesBeneath
	t.unknown = t.unknown || found.namesAnEntry
	if found.rule != noRule {
		rule := &s.rules[found.rule]
		if t.dropped = rule.To == nil; t.dropped {
			return
		}
		if t.move(rule, found.depth); rule.hasGroup() {
			return
		}
	}
	// A field loses its place to any other rule that leads there. An object's
	// first item does not, as it stays in its list although a rule names it.
	if there := s.Back.named.lookUp(t.segments); there.rule != found.rule && there.rule != noRule {
		claimed := s.rules[there.rule].To
		t.dropped = t.inSchema || claimed[len(claimed)-1].Items != objectpath.FirstItem
	}
}

// move replaces the first segments, which a rule names, with the rule's target.
func (t *tracedPath) move(rule *Rule, depth int) {
	head, rest := t.segments[:depth], t.segments[depth:]
	moved := make([]tracedSegment, 0, len(rule.To)+len(rest)+1)
	next, target := 0, rule.To
	if rule.AllTo != nil && !t.inSchema {
		target = objectpath.CommonParent(rule.AllTo)
	}
	for _, segment := range target {
		h := tracedSegment{Segment: segment, origin: madeByRule}
		// The two paths have as many [*] as each other, and the nth of one is the nth of the other.
		if segment.Items == objectpath.EachItem {
			if i := slices.Index(rule.From[next:], segment); i >= 0 {
				h, next = head[next+i], next+i+1
			}
		}
		moved = append(moved, h)
	}
	switch {
	case rule.hasGroup() && !t.inSchema:
		t.converted, t.unknown, t.outranks = true, true, t.outranks || rule.AllTo != nil && !rule.Named
	case rule.Change == Kept:
		if moved = append(moved, rest...); rule.Forward != nil && len(rest) == 0 {
			t.spellings = append(slices.Clip(t.spellings), rule.Forward)
		}
	case rule.Change == Converted || t.inSchema:
		t.converted, t.unknown = true, t.unknown || len(rest) > 0
	case len(rest) == 0:
		t.rulesBeneath = true
	case rule.Change == MapToList:
		moved = t.entryToItem(rule, moved, rest)
	default:
		moved = t.itemToEntry(rule, moved, rest)
	}
	t.segments = moved
}

// entryToItem appends to a list's path the way to what rest is in a map.
func (t *tracedPath) entryToItem(rule *Rule, list, rest []tracedSegment) []tracedSegment {
	item := tracedSegment{Segment: objectpath.Item(anyPosition), origin: rest[0].origin}
	part := t.part
	if len(rest) > 1 {
		part = entryValue
	} else {
		t.part = entryValue
	}
	switch {
	case item.origin == madeByRule || part == otherField:
		t.unknown = true
		return list
	case part == wholeItem:
		return append(list, item)
	case part == entryKey:
		return append(list, item, named(rule.Key))
	}
	return append(append(list, item, named(rule.Value)), rest[1:]...)
}

// anyPosition is that of an item whose position only the object can tell.
const anyPosition = -1

// itemToEntry appends to a map's path the way to what rest is in a list.
func (t *tracedPath) itemToEntry(rule *Rule, entries, rest []tracedSegment) []tracedSegment {
	entry := rest[0]
	if entry.isEntry = true; entry.origin == madeByRule {
		t.unknown = true
		return entries
	}
	switch {
	case len(rest) == 1:
		t.part = wholeItem
	case rest[1].Name == rule.Value:
		return append(append(entries, entry), rest[2:]...)
	case rest[1].Name == rule.Key:
		t.part = entryKey
	default:
		t.part = otherField
	}
	return append(entries, entry)
}
