package convert

import (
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
	// fromRules and toRules hold the paths that rules name on each side.
	fromRules, toRules *ruleTree
	function           func(Content, *metav1.ObjectMeta) (Content, error)
	// fields says where each field goes, without an object to convert.
	fields *fieldmap.Step
	// target is the schema of the version to, with this edge's hints.
	target *fieldSchema
}

// move is one direction of a rule with both from and to.
type move struct {
	from, to Path
	// source is the schema at from.
	source *fieldSchema
	// fromRules and toRules are the nodes of the edge's trees at from and to, and so hold the rules beneath those.
	fromRules, toRules *ruleTree

	// values holds a rule's values. transform is any other conversion, and may return absent.
	values    []ValuePair
	transform func(m *mover, value any) (any, error)
	// expression is set for CEL, and readsObject if that reads more of the object than the value.
	expression, readsObject bool
	// itemKey is set for a map that becomes a list, and text for an object that becomes text.
	itemKey string
	text    *objectText
	// twoSidedDefault is nil if the rule has no default, and for the way back.
	twoSidedDefault *twoSidedDefault

	// fromGroup is set if the move starts at several paths. In a list of paths, from has the position rank.
	fromGroup *pathGroup
	rank      int
	// toGroup is set if the move leads to named paths. to is then the longest of them.
	toGroup *pathGroup
	// mergeOnly marks a move to a later path of a list of paths. The move pass leaves it out.
	mergeOnly bool

	// layout is equal for rules that have the same groups of paths and the same default.
	layout string
	// signature is equal for moves that compute the same. undoneBy is the
	// signature of the way back, if another step has such a move.
	signature, undoneBy string
}

func (move *move) computes() bool { return move.values != nil || move.transform != nil }

// ruleTree holds the paths that the rules of an edge name on one side.
type ruleTree struct {
	children map[Segment]*ruleTree
	// isNamed means that a rule names this very path. move and ruleDefault are that rule's, if it has them.
	isNamed     bool
	move        *move
	ruleDefault any
	// movedOut means that a move takes something at or beneath this path out of its parent.
	movedOut bool
	// movedInto means that a move brings something from elsewhere to beneath this path.
	movedInto bool
	// groups are the sides of rules with several paths that have this path as their common parent.
	groups []*pathGroup
}

func (c *ruleTree) child(segment Segment) *ruleTree {
	if c == nil {
		return nil
	}
	return c.children[segment]
}

func (c *ruleTree) at(path Path) *ruleTree {
	for _, segment := range path {
		c = c.child(segment)
	}
	return c
}

// add returns the nodes along path, making those that are missing.
func (c *ruleTree) add(path Path) []*ruleTree {
	nodes := make([]*ruleTree, len(path))
	for i, segment := range path {
		if c.children == nil {
			c.children = map[Segment]*ruleTree{}
		}
		if c.children[segment] == nil {
			c.children[segment] = &ruleTree{}
		}
		c = c.children[segment]
		nodes[i] = c
	}
	c.isNamed = true
	return nodes
}

// join returns a tree with the paths of both. Where they differ, c wins.
func (c *ruleTree) join(other *ruleTree) *ruleTree {
	if c == nil {
		return other
	}
	if other == nil {
		return c
	}
	joined := *c
	joined.groups = slices.Concat(c.groups, other.groups)
	joined.children = map[Segment]*ruleTree{}
	for _, children := range []map[Segment]*ruleTree{c.children, other.children} {
		for segment := range children {
			joined.children[segment] = c.child(segment).join(other.child(segment))
		}
	}
	return &joined
}
