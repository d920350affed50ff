// Package fieldmap answers "which field is this at the other version" from a
// kind's rules, with no conversion.
//
// A [Step] holds the rules between two neighbouring versions, and a [Route] the
// steps between any two. [Route.Follow] answers for a field of a schema, and
// [Route.Match] for each field of one object, list items included. A route looks
// at no schema on its way, so a field keeps its identity through a version that
// lacks it.
//
// Rules say nothing of the inside of what CEL or Go code computes. Package
// fieldtree finds that out by trial conversions.
package fieldmap

import "github.com/strata/strata/internal/objectpath"

// Change is what a rule does to the value that it moves.
type Change int

const (
	// Kept values move with all that is in them, each part under its own name.
	Kept Change = iota
	// Converted values are made anew, by a built-in conversion or by CEL.
	Converted
	// MapToList turns each entry of a map into an item with a key and a value.
	MapToList
	// ListToMap is the inverse of MapToList.
	ListToMap
)

// Rule says where a step puts one field. From or To is nil for a field that only one side has.
type Rule struct {
	From, To objectpath.Path
	// AllFrom and AllTo are set for a side that has several paths, or named ones. From or To is then
	// the first. Which of them hold the value depends on the object, so Match cannot tell.
	AllFrom, AllTo []objectpath.Path
	// Named tells named paths from a list of them.
	Named  bool
	Change Change
	// Key and Value name an item's two fields, for MapToList and ListToMap.
	Key, Value string
	// Forward and Backward give a value's spelling on the other side. They are nil if it has only one.
	Forward, Backward func(any) any
}

func (r Rule) hasGroup() bool { return r.AllFrom != nil || r.AllTo != nil }

func everyPath(first objectpath.Path, all []objectpath.Path) []objectpath.Path {
	if first != nil && all == nil {
		return []objectpath.Path{first}
	}
	return all
}

func (r Rule) reversed() Rule {
	r.From, r.To, r.Forward, r.Backward = r.To, r.From, r.Backward, r.Forward
	r.AllFrom, r.AllTo = r.AllTo, r.AllFrom
	switch r.Change {
	case MapToList:
		r.Change = ListToMap
	case ListToMap:
		r.Change = MapToList
	}
	return r
}

// Step is one direction of the conversion between two neighbouring versions.
type Step struct {
	From, To string
	// Back is the other direction.
	Back *Step

	// inGo is set if Go code converts the whole object.
	inGo  bool
	rules []Rule
	// named holds the From of each rule.
	named *pathTree
}

// NewStep returns a step in which every field keeps its path, until rules are added.
func NewStep(from, to string) *Step {
	s := &Step{From: from, To: to, named: newPathTree()}
	s.Back = &Step{From: to, To: from, named: newPathTree(), Back: s}
	return s
}

// NewGoStep returns a step that Go code takes, so that any field may become any other.
func NewGoStep(from, to string) *Step {
	s := NewStep(from, to)
	s.inGo, s.Back.inGo = true, true
	return s
}

// Add adds a rule to both directions. Rules are numbered from 0 in the order of these calls.
func (s *Step) Add(rule Rule) {
	s.add(rule)
	s.Back.add(rule.reversed())
}

func (s *Step) add(rule Rule) {
	for _, path := range everyPath(rule.From, rule.AllFrom) {
		s.named.add(path, len(s.rules))
	}
	s.rules = append(s.rules, rule)
}

// RuleFor returns the number of the rule that governs a path: the longest that names it or a parent of it.
func (s *Step) RuleFor(path objectpath.Path) (number int, found bool) {
	number = s.named.lookUp(startTrace(path)).rule
	return number, number != noRule
}

// HasRuleIn reports whether a rule names something beneath a path.
func (s *Step) HasRuleIn(path objectpath.Path) bool {
	return s.named.lookUp(startTrace(path)).rulesBeneath
}

const noRule = -1

// pathTree holds the paths that a step's rules name on one side.
type pathTree struct {
	children map[objectpath.Segment]*pathTree
	// rule is the number of the rule that names this very path.
	rule int
	// hasNames is set if a child is a field, or one key of a map.
	hasNames bool
}

func newPathTree() *pathTree { return &pathTree{rule: noRule} }

func (t *pathTree) add(path objectpath.Path, rule int) {
	for _, segment := range path {
		if t.children == nil {
			t.children = map[objectpath.Segment]*pathTree{}
		}
		if t.children[segment] == nil {
			t.children[segment] = newPathTree()
		}
		t.hasNames = t.hasNames || segment.Items == objectpath.NoItems
		t = t.children[segment]
	}
	if t.rule == noRule {
		t.rule = rule
	}
}

// lookup is what a pathTree has for one path.
type lookup struct {
	// rule is the longest that names the path or a parent of it, and depth the length of the path that it names.
	rule, depth  int
	rulesBeneath bool
	// namesAnEntry is set if the path leads through a map's entry of unknown name, and a rule names a key of that map.
	namesAnEntry bool
}

func (t *pathTree) lookUp(segments []tracedSegment) lookup {
	found := lookup{rule: noRule}
	t.search(segments, 0, &found)
	return found
}

func (t *pathTree) search(segments []tracedSegment, depth int, found *lookup) {
	if t == nil {
		return
	}
	if t.rule != noRule && depth > found.depth {
		found.rule, found.depth = t.rule, depth
	}
	if depth == len(segments) {
		found.rulesBeneath = found.rulesBeneath || len(t.children) > 0
		return
	}
	switch next := segments[depth]; {
	case next.isEntry:
		found.namesAnEntry = found.namesAnEntry || t.hasNames
	case next.Items == objectpath.NoItems:
		t.children[next.Segment].search(segments, depth+1, found)
	default:
		t.children[objectpath.Segment{Items: objectpath.EachItem}].search(segments, depth+1, found)
		// In a schema, [*] includes the first item.
		if next.Position == 0 {
			t.children[objectpath.Segment{Items: objectpath.FirstItem}].search(segments, depth+1, found)
		}
	}
}
