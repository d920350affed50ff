package convert

import (
	"maps"
	"slices"
)

// newPlan returns target with the hints of an edge. source is the shape of what
// arrives there, if known, and sources and targets are the rules at this place.
func newPlan(target, source *shape, sources, targets *claims, inherited hints) *shape {
	plan := *target
	plan.hints = hints{converted: inherited.converted, inner: inherited.converted}
	if sources != nil && sources.ends && (targets == nil || !targets.ends) {
		source = nil
	}
	if targets != nil && targets.ends {
		source, sources = nil, nil
		plan.hints = hints{arrival: targets.arrival}
		if move := targets.move; move != nil {
			plan.converted, plan.joint = move.values != nil || move.transform != nil, move.expression
			plan.sourcePreset, plan.movedHere = move.preset(), !slices.Equal(move.from, move.to)
			plan.text = move.text
			if move.itemKey != "" {
				plan.identity = []Path{{{Name: move.itemKey}}}
			}
			if !plan.converted {
				source, sources = move.source, move.sources
			}
		}
	} else if source != nil {
		plan.sourcePreset = source.preset
	}
	plan.made = targets != nil && targets.arrives
	plan.alone = source == nil && !plan.converted && !plan.made
	plan.madeForFirst = targets.child(Segment{Items: FirstItem}) != nil && plan.made
	if targets != nil {
		plan.groups = targets.groups
	}
	// A later path of a list holds a value of its own beside the one that arrives.
	if targets == nil || targets.move == nil || !targets.move.standby {
		plan.source = source
	}
	plan.ruled = sources != nil && sources.children != nil || targets != nil && targets.children != nil
	if !plan.ruled {
		plan.same = target == anything || source != nil && source.hash == target.hash
		if plan.same || plan.alone || target == fieldless {
			return &plan
		}
	}
	plan.planChildren(source, sources, targets)
	return &plan
}

func (s *shape) planChildren(source *shape, sources, targets *claims) {
	s.fields, s.defaulted = maps.Clone(s.fields), slices.Clone(s.defaulted)
	// A rule may name one key of a map, which then needs hints of its own.
	for _, c := range []*claims{sources, targets} {
		if c == nil {
			continue
		}
		for segment := range c.children {
			if segment.Items == NoItems && s.fields[segment.Name] == nil && s.others != nil {
				if s.fields == nil {
					s.fields = map[string]*shape{}
				}
				other := *s.others
				other.preset, s.fields[segment.Name] = nil, &other
			}
		}
	}
	for name, field := range s.fields {
		segment := Segment{Name: name}
		s.fields[name] = newPlan(field, source.child(segment), sources.child(segment), targets.child(segment), s.hints)
		if s.fields[name].arrival != nil && field.preset == nil {
			s.defaulted = append(s.defaulted, name)
		}
		if s.fields[name].made {
			s.madeFields = append(s.madeFields, name)
		}
	}
	if s.others != nil {
		var others *shape
		if source != nil && len(source.fields) == 0 {
			others = source.others
		}
		if s.others = newPlan(s.others, others, nil, nil, s.hints); source != nil {
			s.others.alone = false
		}
	}
	if s.is("array") {
		each, first := Segment{Items: EachItem}, Segment{Items: FirstItem}
		sources, targets := sources.child(each).join(sources.child(first)), targets.child(each).join(targets.child(first))
		s.items = newPlan(s.items, source.child(each), sources, targets, s.hints)
	}
}

// join returns the claims of both. Where they differ, those of c win.
func (c *claims) join(other *claims) *claims {
	if c == nil {
		return other
	}
	if other == nil {
		return c
	}
	joined := *c
	joined.groups = slices.Concat(c.groups, other.groups)
	joined.children = map[Segment]*claims{}
	for _, children := range []map[Segment]*claims{c.children, other.children} {
		for segment := range children {
			joined.children[segment] = c.child(segment).join(other.child(segment))
		}
	}
	return &joined
}

// preset returns what the move makes of the source's default, or nil.
func (move *move) preset() any {
	preset := move.source.preset
	if preset == nil || move.expression {
		return nil
	}
	if move.transform == nil {
		return move.mapValue(preset)
	}
	if converted, err := move.transform(nil, preset); err == nil {
		return converted
	}
	return nil
}

// keyedList is a list whose items some version or rule identifies.
type keyedList struct {
	version *version
	path    Path
	keys    []string
}

func (s *shape) keyedLists(v *version, path Path, found []keyedList) []keyedList {
	if s.listKeys != nil {
		found = append(found, keyedList{v, slices.Clone(path), s.listKeys})
	}
	if s.typ == "array" {
		found = s.items.keyedLists(v, append(path, Segment{Items: EachItem}), found)
	}
	if s.typ == "object" && s.others != nil {
		found = s.others.keyedLists(v, append(path, anyKey), found)
	}
	for name, field := range s.fields {
		found = field.keyedLists(v, append(path, Segment{Name: name}), found)
	}
	return found
}

// anyKey stands for each key of a map, as no schema or rule names it.
var anyKey = Segment{Name: "\x00"}

// identifyItems gives each list the keys of its own schema, or else of another
// version's, or else of a rule at any step.
func (c *Converter) identifyItems(ruled []keyedList) {
	var lists []keyedList
	for _, v := range c.versions {
		lists = v.shape.keyedLists(v, nil, lists)
	}
	for _, l := range lists {
		l.identifyAt(l.version, nil)
	}
	for _, l := range append(lists, ruled...) {
		for _, v := range c.versions {
			l.identifyAt(v, c.route(l.version, v))
		}
	}
}

func (l keyedList) identifyAt(v *version, route []*edge) {
	var target *shape
	var identity []Path
	for _, key := range l.keys {
		path := slices.Concat(l.path, Path{{Items: EachItem}, {Name: key}})
		for _, e := range route {
			path = e.follow(path)
		}
		if lists := l.path.Count(EachItem); path.Count(EachItem) == lists+1 {
			list := path.UpToList(lists)
			if s := v.shape.at(list); target == nil || s == target {
				target, identity = s, append(identity, path[len(list)+1:])
			}
		}
	}
	if target != nil && target.typ == "array" && target.identity == nil && len(identity) == len(l.keys) {
		target.identity = identity
	}
}
