package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/objectpath"
)

// hasGroup reports whether a side of the rule has a list of paths, or named paths.
func (r *directedRule) hasGroup() bool { return r.FromPaths != nil || r.ToPaths != nil }

// naming returns the rule with From set to that one of its paths which is path, or a parent of it.
func (r *directedRule) naming(path objectpath.Path) *directedRule {
	for _, named := range r.FromPaths {
		if anyItem(path).HasPrefix(anyItem(named.Path)) {
			rule := *r
			rule.From, rule.written = anyItem(named.Path), named.Path
			return &rule
		}
	}
	return r
}

// staysWhole reports whether a rule with both sides has more to it than a join of steps can rebuild from one path's journey.
func (r *directedRule) staysWhole() bool {
	return r.hasGroup() || r.Default != nil && r.From != nil && r.To != nil
}

// atEnds returns a rule with the paths that its fields have at the two ends of the route, which are nil
// for those that get no place there. onlyMoved is false if another rule does more to one of them than move it.
func (r route) atEnds(rule routeRule) (moved convert.Rule, onlyMoved bool) {
	moved, onlyMoved = rule.Rule, true
	travel := func(way route, first objectpath.Path, side []convert.NamedPath) (objectpath.Path, []convert.NamedPath) {
		ends := slices.Clone(side)
		if side == nil {
			ends = []convert.NamedPath{{Path: first}}
		}
		for i, named := range ends {
			trip := way.travel(named.Path)
			ends[i].Path = trip.end
			onlyMoved = onlyMoved && trip.end != nil && !trip.inside && !slices.ContainsFunc(trip.rules, func(other routeRule) bool {
				return other.computes() || other.Values != nil || other.staysWhole()
			})
		}
		if side == nil {
			return ends[0].Path, nil
		}
		return ends[0].Path, ends
	}
	to := r[rule.crossing].back.ruleFor(rule.To).written
	moved.From, moved.FromPaths = travel(r[:rule.crossing].reversed(), rule.written, rule.FromPaths)
	moved.To, moved.ToPaths = travel(r[rule.crossing+1:], to, rule.ToPaths)
	return moved, onlyMoved
}

// addWhole adds a rule that stays whole.
func (j *joiner) addWhole(rule routeRule) {
	moved, onlyMoved := j.way.atEnds(rule)
	from, to := moved.Paths()
	if !slices.ContainsFunc(from, j.from.keeps) || !slices.ContainsFunc(to, j.to.keeps) {
		return
	}
	joined := draftedRule{Rule: moved}
	if rule.backward {
		joined.Convert = rule.builtin()
		joined.Forward, joined.Backward = rule.expressions()
	}
	switch {
	case !onlyMoved:
		joined.remark = "another step converted or hid one of its fields"
	case rule.backward && (rule.Default != nil || rule.Values != nil || rule.Keys != nil):
		joined.remark = "its default, values or keys are for the other direction"
	}
	j.rules = append(j.rules, joined)
}

// describeGroup spells the paths of a rule that has a group of them, as the route's ends have them.
func (r route) describeGroup(rule routeRule) string {
	moved, _ := r.atEnds(rule)
	return fmt.Sprintf("%s to %s", cmp.Or(spellGroup(moved.FromPaths), moved.From.String()), cmp.Or(spellGroup(moved.ToPaths), moved.To.String()))
}

func spellGroup(side []convert.NamedPath) string {
	var paths []string
	for _, named := range side {
		paths = append(paths, strings.TrimPrefix(named.Name+": "+named.Path.String(), ": "))
	}
	switch {
	case side == nil:
		return ""
	case side[0].Name == "":
		return "[" + strings.Join(paths, ", ") + "]"
	}
	return "{" + strings.Join(slices.Sorted(slices.Values(paths)), ", ") + "}"
}

// sideNode returns a rule's from or to, or nil if it has none.
func sideNode(first objectpath.Path, side []convert.NamedPath) *yaml.Node {
	switch {
	case side == nil && first == nil:
		return nil
	case side == nil:
		return valueNode(first.String())
	}
	node := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, named := range side {
		if named.Name != "" {
			node.Kind, node.Content = yaml.MappingNode, append(node.Content, valueNode(named.Name))
		}
		node.Content = append(node.Content, valueNode(named.Path.String()))
	}
	return node
}

// takenBy says which rule keeps f from the field that the target has at its place, and what to do. Both are empty if none does.
func (c *crossing) takenBy(f *field) (problem, advice string) {
	place := f.path
	if rule := c.ruleFor(f.path); rule != nil {
		place = slices.Concat(rule.To, f.path[len(rule.From):])
	}
	other, _ := c.target.root.find(place)
	rule := c.back.ruleFor(place)
	if other == nil || rule == nil || c.destination(f.path) != nil {
		return "", ""
	}
	if rule.To == nil {
		return fmt.Sprintf("the rule on line %d says that %s exists at %s alone, and no rule names this field", rule.Line, rule.From, c.target.Name),
			"if the two are one field, remove that rule, and if not, add a rule with only this path"
	}
	return fmt.Sprintf("the rule on line %d gives %s at %s to %s, and no rule names this field", rule.Line, rule.From, c.target.Name, rule.To),
		fmt.Sprintf("if the first that is set counts, list both in that rule, as in [%s, %s]; if it exists here alone, say so in a rule with only this path", f, rule.To)
}
