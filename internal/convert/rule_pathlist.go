package convert

import (
	"slices"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/objectpath"
)

// A side of a rule may be a list of paths, of which the first that is set is the active one. A draft cannot
// know which that was, so it always has the value at the first path. Whatever compares a draft with a view
// first reroutes the value to the view's active path. With {from: [.a.max, .max], to: .a.max}:
//
//	draft      {a: {max: 7}}
//	view       {max: 5}
//	rerouted   {max: 7}
//
// A carrier is read without the view, so it marks the active path with an entry that spells the value.

// pathGroup is a side of a rule that has a list of paths, or named paths. They all lie in one list item, or in none.
type pathGroup struct {
	named bool
	// parent is the innermost object around all the members.
	parent  Path
	members []groupMember
}

// groupMember is one path of a group.
type groupMember struct {
	NamedPath
	// within leads to it from the group's parent.
	within Path
	schema *fieldSchema
}

// newPathGroup returns the group of paths at an edge's target, and notes it at their parent.
func (e *edge) newPathGroup(side []NamedPath) *pathGroup {
	g := &pathGroup{named: areNamed(side), parent: objectpath.CommonParent(pathsOf(nil, side))}
	for _, path := range side {
		g.members = append(g.members, groupMember{NamedPath: path, within: path.Path[len(g.parent):], schema: e.to.root.at(path.Path)})
	}
	parent := e.toRules.at(g.parent)
	parent.groups = append(parent.groups, g)
	return g
}

// checkNothingMovesInside reports whether a rule with a group of paths can move each of its values whole.
func (c *compiler) checkNothingMovesInside(e *edge, rule *Rule, all []Rule) bool {
	before := len(c.mistakes)
	check := func(key string, v *version, own, others []Path, line int) {
		for _, path := range own {
			if i := slices.IndexFunc(others, func(other Path) bool { return len(other) > len(path) && other.HasPrefix(path) }); i >= 0 && len(c.mistakes) == before {
				c.fail(rule.lineOf(key), v, path, "a rule with several paths moves %s whole, and the rule on line %d names %s in it; convert that part here, with forward and backward", path, line, others[i])
			}
		}
	}
	from, to := rule.Paths()
	for _, other := range all {
		if otherFrom, otherTo := other.Paths(); otherFrom != nil && otherTo != nil {
			check("from", e.from, from, otherFrom, other.Line)
			check("to", e.to, to, otherTo, other.Line)
		}
	}
	for _, path := range pathsOf(nil, slices.Concat(rule.FromPaths, rule.ToPaths)) {
		if len(inItem(path)) == 0 && len(c.mistakes) == before {
			c.fail(rule.Line, nil, path, "%s: each of several paths names a field, not items; did you mean %s?", path, path[:len(path)-1])
		}
	}
	return len(c.mistakes) == before
}

// addPathList adds a move for each path of a list. It returns the first forward one, or nil after a mistake.
func (c *compiler) addPathList(e *edge, rule *Rule, all []Rule) (forward *move) {
	towards, side, key := e, rule.ToPaths, "to"
	if side == nil {
		towards, side, key = e.back, rule.FromPaths, "from"
	}
	before := len(c.mistakes)
	away := make([]*move, len(side))
	// The first path is added last, so that its move is the one that the other side's path leads to.
	for rank, path := range slices.Backward(side) {
		one, backward := *rule, (*move)(nil)
		if towards == e {
			one.To = path.Path
		} else {
			one.From = path.Path
		}
		if forward, backward = c.addMove(e, &one, all); len(c.mistakes) > before {
			return nil
		}
		if towards == e {
			away[rank], forward.mergeOnly = backward, rank > 0
		} else {
			away[rank], backward.mergeOnly = forward, rank > 0
		}
	}
	g := towards.newPathGroup(side)
	for rank, m := range g.members {
		away[rank].fromGroup, away[rank].rank = g, rank
		if m.within.Count(FirstItem) > 0 {
			c.fail(rule.lineOf(key), towards.to, m.Path, "%s: a list of paths cannot lead into a first item; use named paths, with forward and backward", m.Path)
		} else if rank < len(side)-1 && m.schema.schemaDefault != nil {
			c.fail(rule.lineOf(key), towards.to, m.Path, "%s has a default at %s, which would count in place of %s; put it last, or use named paths", m.Path, towards.to.name, side[rank+1].Path)
		}
	}
	return forward
}

// activeRank returns the position of the first path that is set in the group's parent, or 0.
func (g *pathGroup) activeRank(parent any) int {
	return max(0, slices.IndexFunc(g.members, func(m groupMember) bool { return isSet(valueAt(parent, m.within)) }))
}

func isSet(value any) bool {
	_, failed := withoutSource(value).(unconvertedValue)
	return value != absent && value != nil && !failed && !isEmptyCreated(value)
}

// moveTo returns a draft of the group's parent with the first path's value at another.
func (g *pathGroup) moveTo(draft any, rank int) any {
	first := g.members[0].within
	value := valueAt(draft, first)
	if rank == 0 || value == absent {
		return draft
	}
	taken := &ruleTree{}
	for _, node := range taken.add(first)[1:] {
		node.movedOut = true
	}
	draft, _ = new(mover).without(draft, taken)
	return withValueAt(draft, g.members[rank].within, value)
}

func withValueAt(draft any, path Path, value any) any {
	return new(mover).put(draft, path, nil, func(any) any { return value })
}

// reroute returns a draft with the value of each list of paths where the view has it.
func (s *fieldSchema) reroute(draft, view any) any {
	if s == nil {
		return draft
	}
	for _, g := range s.groups {
		if !g.named {
			draft = g.moveTo(draft, g.activeRank(view))
		}
	}
	return draft
}

// rerouted is reroute for what a draft shows as.
func (s *fieldSchema) rerouted(derived, view any) any {
	if draft := s.reroute(derived, view); !isPlain(draft) {
		return s.conform(draft)
	}
	return derived
}

// markActivePaths reroutes an object's drafts for the diff pass, and returns the marks by which followMarks does the same.
// If the view has more than a spelling at the active path, the draft stays, and the carrier holds the value as a hidden one.
func (s *fieldSchema) markActivePaths(drafts, view map[string]any) (rerouted map[string]any, marks []pathMark) {
	for _, g := range s.groups {
		// The root is patched field by field.
		if rank := g.activeRank(view); rank > 0 && !g.named && len(g.parent) > 0 {
			path := g.members[rank].within
			at, draft, shown := s.at(path), valueAt(drafts, g.members[0].within), valueAt(view, path)
			if p := at.diff(draft, at.conform(draft), shown); p == nil || p.Op == carrier.Spelled && p.Was != "" {
				drafts, _ = fieldsOf(g.moveTo(&draftObject{fields: drafts}, rank))
				marks = append(marks, pathMark{path, &carrier.Patch{Op: carrier.Spelled, Value: shown, Was: at.draftDigest(draft)}})
			}
		}
	}
	return drafts, marks
}

// pathMark is an entry of a carrier, with its path from a group's parent.
type pathMark struct {
	path  Path
	entry *carrier.Patch
}

// addTo returns the patch of the group's parent, which may be nil, with the entry.
func (m pathMark) addTo(p *carrier.Patch) *carrier.Patch {
	if len(m.path) == 0 {
		return m.entry
	}
	name := m.path[0].Name
	return withField(p, name, pathMark{m.path[1:], m.entry}.addTo(entryAt(p, m.path[:1])))
}

// followMarks returns a draft with the value of each list of paths where a patch has marked it.
func (s *fieldSchema) followMarks(draft any, p *carrier.Patch) any {
	for _, g := range s.groups {
		if rank := slices.IndexFunc(g.members[1:], func(m groupMember) bool {
			entry := entryAt(p, m.within)
			return entry != nil && entry.Op == carrier.Spelled && entry.Was != ""
		}); rank >= 0 && !g.named {
			draft = g.moveTo(draft, rank+1)
		}
	}
	return draft
}

// beforeMerge returns the two drafts of the group's parent in the form from which a merge, field by field, gives the right view.
func (g *pathGroup) beforeMerge(base, next, view any) (_, _ any) {
	if g.named {
		return g.renewedTogether(base, next), next
	}
	rank := g.activeRank(view)
	active := g.members[rank]
	was, is := valueAt(base, g.members[0].within), valueAt(next, g.members[0].within)
	if was == absent && active.schema.showsDefault(valueAt(view, active.within)) {
		return base, next
	}
	base, next = g.moveTo(base, rank), g.moveTo(next, rank)
	if !equal(was, is) && !isSet(active.schema.conform(is)) {
		// The hidden values go too, as the next would take the place of the one that the writer has removed.
		for _, m := range g.members[rank+1:] {
			if hidden := valueAt(view, m.within); hidden != absent {
				base = withValueAt(base, m.within, hidden)
			}
		}
	}
	return base, next
}
