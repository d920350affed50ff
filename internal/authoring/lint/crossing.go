package lint

import (
	"slices"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/fieldmap"
	"github.com/strata/strata/internal/objectpath"
)

// crossing is one direction of a step, with the schemas at its two ends.
type crossing struct {
	source, target *version
	// fields says where each path goes.
	fields *fieldmap.Step
	// rules are numbered as in fields. They have From at the source and To at the target, with [0] written as [*].
	rules []directedRule
	back  *crossing
	// onward has the crossings that lead on from the target, once link has joined them.
	onward []*crossing
}

type directedRule struct {
	convert.Rule
	backward bool
	// written is From with each [0] as it was.
	written objectpath.Path
}

// computes reports whether the rule makes a new value, to whose inside it owes no path.
func (r *directedRule) computes() bool { return r.Convert != "" || r.Forward != "" }

func newCrossing(from, to *version, rules []convert.Rule) *crossing {
	c := &crossing{source: from, target: to, fields: fieldmap.NewStep(from.Name, to.Name)}
	c.back = &crossing{source: to, target: from, fields: c.fields.Back, back: c}
	for _, rule := range rules {
		c.add(rule)
	}
	return c
}

func (c *crossing) add(rule convert.Rule) {
	c.fields.Add(rule.Mapping())
	directed := directedRule{Rule: rule, written: rule.From}
	directed.From, directed.To = anyItem(rule.From), anyItem(rule.To)
	c.rules = append(c.rules, directed)
	directed.From, directed.To, directed.backward, directed.written = directed.To, directed.From, true, rule.To
	directed.FromPaths, directed.ToPaths = rule.ToPaths, rule.FromPaths
	c.back.rules = append(c.back.rules, directed)
}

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
func (c *crossing) ruleFor(path objectpath.Path) *directedRule {
	if number, found := c.fields.RuleFor(path); found {
		return c.rules[number].naming(path)
	}
	return nil
}

// ownRule returns the rule that names exactly this field, or nil.
func (c *crossing) ownRule(f *field) *directedRule {
	if rule := c.ruleFor(f.path); rule != nil && len(rule.From) == len(f.path) {
		return rule
	}
	return nil
}

// spell returns a path as a further rule must write it: with [0] for each list of which only the first item crosses.
func (c *crossing) spell(path objectpath.Path) objectpath.Path {
	if rule := c.ruleFor(path); rule != nil {
		return slices.Concat(rule.written, path[len(rule.From):])
	}
	return path
}

// scope returns the nearest item around f whose list crosses as a list, or the root. No rule takes f out of it.
func (c *crossing) scope(f *field) *field {
	for f = f.enclosingElement(); f.parent != nil; f = f.enclosingElement() {
		if rule := c.ownRule(f); rule == nil || rule.written[len(f.path)-1].Items != objectpath.FirstItem {
			break
		}
	}
	return f
}

// destination is where the rules send a path. It is nil if they send it nowhere, or only as a part of a computed value.
func (c *crossing) destination(path objectpath.Path) objectpath.Path {
	if rule := c.ruleFor(path); rule != nil && rule.computes() && len(path) > len(rule.From) {
		return nil
	}
	return anyItem(c.fields.Follow(path))
}

// counterpart returns the field that holds f's value at the target, of whatever type.
// If there is none, open tells whether the target keeps the value all the same.
func (c *crossing) counterpart(f *field) (other *field, open bool) {
	if there := c.destination(f.path); there != nil {
		return c.target.root.find(there)
	}
	return nil, false
}

// partner returns the field that shows f at the target, or nil.
func (c *crossing) partner(f *field) *field {
	if other, _ := c.counterpart(f); other != nil && (c.ownRule(f) != nil || sameShape(f, other)) {
		return other
	}
	return nil
}

// unexplained reports whether the target cannot show f, and no rule speaks of it or of a part of it.
func (c *crossing) unexplained(f *field) bool {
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
func (c *crossing) fitsAsEntry(f *field) bool {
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

// outermostUnexplained leaves out the fields that lie within another of the result.
func (c *crossing) outermostUnexplained() (fields []*field) {
	c.source.root.walk(func(f *field) bool {
		if !c.unexplained(f) {
			return true
		}
		if !f.isElement() {
			fields = append(fields, f)
		}
		return false
	})
	return fields
}

// mapValue returns what a rule's values make of a value, as JSON. target is the field that gets it.
func (r *directedRule) mapValue(value string, target *field) string {
	if r == nil {
		return value
	}
	isOld := func(pair convert.ValuePair) bool { return toJSON(pair.Old) == value }
	if !r.backward {
		if i := slices.IndexFunc(r.Values, isOld); i >= 0 {
			return toJSON(r.Values[i].New)
		}
		return value
	}
	if slices.Contains(target.enum(), value) && !slices.ContainsFunc(r.Values, isOld) {
		return value
	}
	for _, pair := range r.Values {
		if toJSON(pair.New) == value {
			return toJSON(pair.Old)
		}
	}
	return value
}
