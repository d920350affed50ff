package lint

import (
	"cmp"
	"slices"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/fieldmap"
	"github.com/strata/strata/internal/objectpath"
)

// edge is one direction of a step, with the schemas at its two ends.
type edge struct {
	source, target *version
	// fields says where each path goes.
	fields *fieldmap.Step
	// rules are numbered as in fields. They have From at the source and To at the target, with [0] written as [*].
	rules []directedRule
	back  *edge
	// onward holds the edges that lead on from the target. linkEdges sets it.
	onward []*edge
}

// directedRule is a rule as one edge takes it. Only the paths are swapped for a backward edge.
type directedRule struct {
	convert.Rule
	backward bool
	// written is From as the rule has it, with each [0] in place.
	written objectpath.Path
	// newValues maps each old value of Values to its new one, and oldValues does the reverse. All are JSON.
	newValues, oldValues map[string]string
}

// computes reports whether the rule makes a new value, so that no path leads to the parts of the old one.
func (r *directedRule) computes() bool { return r.Convert != "" || r.Forward != "" }

func newEdge(from, to *version, rules []convert.Rule) *edge {
	c := &edge{source: from, target: to, fields: fieldmap.NewStep(from.Name, to.Name)}
	c.back = &edge{source: to, target: from, fields: c.fields.Back, back: c}
	for _, rule := range rules {
		c.add(rule)
	}
	return c
}

func (c *edge) add(rule convert.Rule) {
	c.fields.Add(rule.Mapping())
	directed := directedRule{Rule: rule, written: rule.From, newValues: map[string]string{}, oldValues: map[string]string{}}
	for _, pair := range slices.Backward(rule.Values) {
		old, updated := toJSON(pair.Old), toJSON(pair.New)
		directed.newValues[old], directed.oldValues[updated] = updated, old
	}
	directed.From, directed.To = anyItem(rule.From), anyItem(rule.To)
	c.rules = append(c.rules, directed)
	directed.From, directed.To, directed.backward, directed.written = directed.To, directed.From, true, rule.To
	directed.FromPaths, directed.ToPaths = rule.ToPaths, rule.FromPaths
	c.back.rules = append(c.back.rules, directed)
}

// anyItem returns a path with [*] in place of each [0].
func anyItem(path objectpath.Path) objectpath.Path {
	path = slices.Clone(path)
	for i := range path {
		if path[i].Items == objectpath.FirstItem {
			path[i] = eachElement
		}
	}
	return path
}

// ruleFor returns the rule that governs a path, or nil.
func (c *edge) ruleFor(path objectpath.Path) *directedRule {
	if number, found := c.fields.RuleFor(path); found {
		return c.rules[number].naming(path)
	}
	return nil
}

// ownRule returns the rule that names exactly this field, or nil.
func (c *edge) ownRule(f *field) *directedRule {
	if rule := c.ruleFor(f.path); rule != nil && len(rule.From) == len(f.path) {
		return rule
	}
	return nil
}

// rulePath returns a path as a new rule must write it, with [0] for each list of which only the first item is converted.
func (c *edge) rulePath(path objectpath.Path) objectpath.Path {
	if rule := c.ruleFor(path); rule != nil {
		return slices.Concat(rule.written, path[len(rule.From):])
	}
	return path
}

// scope returns the nearest list item around f whose list stays a list at the target, or else the root.
// No rule can move f out of it.
func (c *edge) scope(f *field) *field {
	for f = f.enclosingElement(); f.parent != nil; f = f.enclosingElement() {
		if rule := c.ownRule(f); rule == nil || rule.written[len(f.path)-1].Items != objectpath.FirstItem {
			break
		}
	}
	return f
}

// destination is where the rules send a path. It is nil if they send it nowhere, or only as a part of a computed value.
func (c *edge) destination(path objectpath.Path) objectpath.Path {
	if rule := c.ruleFor(path); rule != nil && rule.computes() && len(path) > len(rule.From) {
		return nil
	}
	return anyItem(c.fields.Follow(path))
}

// counterpart returns the field that holds f's value at the target, of whatever type.
// If there is none, open tells whether the target keeps the value all the same.
func (c *edge) counterpart(f *field) (other *field, open bool) {
	if there := c.destination(f.path); there != nil {
		return c.target.root.find(there)
	}
	return nil, false
}

// partner returns the field that shows f at the target, or nil.
func (c *edge) partner(f *field) *field {
	if other, _ := c.counterpart(f); other != nil && (c.ownRule(f) != nil || sameStructure(f, other)) {
		return other
	}
	return nil
}

// isUnmatched reports whether the target cannot show f, and no rule names f or a part of it.
func (c *edge) isUnmatched(f *field) bool {
	if rule := c.ruleFor(f.path); rule != nil && (rule.To == nil || rule.computes() || len(rule.From) == len(f.path)) {
		return rule.leavesOut(f.path)
	}
	if m := f.enclosingMap(); m != nil && c.ownRule(m) != nil {
		return false
	}
	if _, open := c.counterpart(f); open && c.fitsAsEntry(f) || c.partner(f) != nil {
		return false
	}
	return !c.fields.HasRuleIn(f.path)
}

// fitsAsEntry is false if f's parent is a map at the target, whose values have another type than f.
func (c *edge) fitsAsEntry(f *field) bool {
	if f.parent == nil {
		return true
	}
	holder, _ := c.counterpart(f.parent)
	return holder == nil || !holder.isMap() || fits(f, holder.element())
}

// leavesOut reports whether the rule makes a map of a list, and the path is in a field of an item that is neither its key nor its value.
func (r *directedRule) leavesOut(path objectpath.Path) bool {
	name := len(r.From) + 1
	return r.builtin() == "ListToMap" && len(path) > name && path[name].Name != r.Key && path[name].Name != r.Value
}

// builtin returns the name of the rule's built-in conversion in this direction, if it has one.
func (r *directedRule) builtin() string {
	if r.backward && r.Convert != "" {
		return convert.Inverse(r.Convert)
	}
	return r.Convert
}

// outermostUnmatched returns the unmatched fields that do not lie within another unmatched field.
func (c *edge) outermostUnmatched() (fields []*field) {
	c.source.root.walk(func(f *field) bool {
		if !c.isUnmatched(f) {
			return true
		}
		if !f.isElement() {
			fields = append(fields, f)
		}
		return false
	})
	return fields
}

// mapValue returns what the rule's values make of a value, with both as JSON. r may be nil.
// target is the field that receives the result.
func (r *directedRule) mapValue(value string, target *field) string {
	if r == nil {
		return value
	}
	if !r.backward {
		return cmp.Or(r.newValues[value], value)
	}
	if target.inEnum.Has(value) && r.newValues[value] == "" {
		// The old version has this value too, with the same meaning.
		return value
	}
	return cmp.Or(r.oldValues[value], value)
}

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

// expressions returns the rule's CEL for this direction and for the way back.
func (r *directedRule) expressions() (there, back string) {
	if r.backward {
		return r.Backward, r.Forward
	}
	return r.Forward, r.Backward
}

// hasRuleAt reports whether a rule has exactly this path at the source.
func (c *edge) hasRuleAt(path objectpath.Path) bool {
	rule := c.ruleFor(path)
	return rule != nil && len(rule.From) == len(path)
}
