package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/objectpath"
)

// fieldOutcome is what a route makes of one field. Two sets of rules mean the same if each field has the
// same outcome under both. With these steps,
//
//	v1 to v2   {from: .spec.wait, to: .spec.delay}
//	v2 to v3   {from: .spec.delay, to: .spec.seconds, convert: DurationToSeconds}
//
// the outcome of .spec.wait is ".spec.seconds by DurationToSeconds", as it is under one step that does both.
type fieldOutcome struct {
	// target is nil if the field is hidden at the end.
	target *field
	// computed describes each conversion on the way.
	computed []string
	// keys are a list's keys and ruleDefault is a rule's default, both in the terms of the route's first version.
	keys, ruleDefault string
	// undone is set if the value is converted on the way, and arrives as it set out.
	undone bool
	// values holds each edge's mapping of a JSON value, and mapped lists the values that a rule mentions.
	values []func(string) string
	mapped []string
}

// outcomeOf follows a field by its path, so the field passes through the versions that lack it.
func (r route) outcomeOf(f *field) (result fieldOutcome) {
	// typed is the last field to which a rule gave the value, and whose type it therefore has.
	path, typed := f.path, f
	var stages []routeRule
	var groups []string
	for i, c := range r {
		here, _ := c.source.root.find(path)
		if here != nil && c.ownRule(here) != nil {
			rule, there := routeRule{c.ownRule(here), i}, c.partner(here)
			if result.addRule(r, rule, there); there != nil && fits(typed, here) {
				typed = there
			}
			if rule.hasGroup() {
				groups = append(groups, r.describeGroup(rule))
			}
			if rule.computes() {
				stages = append(stages, rule)
			}
		}
		if path = c.destination(path); path == nil {
			return result
		}
	}
	if last, _ := r[len(r)-1].target.root.find(path); last != nil && fits(typed, last) {
		result.target = last
	}
	result.computed = append(groups, describeStages(withoutReversals(stages))...)
	result.undone = len(stages) > 0 && len(result.computed) == 0
	if r.takesFirstItem(f.path, path) {
		result.computed = append(result.computed, "[0]")
	}
	return result
}

// describeStages describes consecutive expressions as the single one that does the same. The description
// thus stays the same when their steps are joined into one.
func describeStages(stages []routeRule) (described []string) {
	for len(stages) > 0 {
		n := 1
		if first := stages[0]; first.Convert != "" {
			described = append(described, oneLine(first.builtin()+" "+first.Key+" "+first.Value))
		} else {
			for n < len(stages) && stages[n].Convert == "" {
				n++
			}
			there, back := composeExpressions(stages[:n])
			described = append(described, fmt.Sprintf("%s (and back by %s)", oneLine(there), oneLine(back)))
		}
		stages = stages[n:]
	}
	return described
}

// takesFirstItem reports whether a field is converted only for the first item of a list, at either end of the route.
func (r route) takesFirstItem(from, to objectpath.Path) bool {
	return r.trace(from).end.Count(objectpath.FirstItem)+r.reversed().trace(to).end.Count(objectpath.FirstItem) > 0
}

func (f *fieldOutcome) addRule(way route, rule routeRule, target *field) {
	if rule.Keys != nil {
		keys := way.keysAtStart(rule)
		if keys == nil {
			keys = rule.Keys
		}
		f.keys = strings.Join(slices.Sorted(slices.Values(keys)), " and ")
	}
	if rule.Default != nil && (rule.To == nil || rule.backward) {
		back := way[:rule.edgeIndex].reversed()
		ruleDefault, _ := back.convertDefault(rule.Default, back.trace(rule.written))
		f.ruleDefault = toJSON(ruleDefault)
	}
	if target != nil {
		f.values = append(f.values, func(value string) string { return rule.mapValue(value, target) })
	}
	for _, pair := range rule.Values {
		f.mapped = append(f.mapped, toJSON(pair.Old), toJSON(pair.New))
	}
}

func (f *fieldOutcome) mapValue(value string) string {
	for _, step := range f.values {
		value = step(value)
	}
	return value
}

func (f *fieldOutcome) String() string {
	switch {
	case f.target == nil:
		return "hidden"
	case len(f.computed) > 0:
		return f.target.String() + " by " + strings.Join(f.computed, ", then ")
	}
	return f.target.String()
}

// describeGroup describes both sides of a rule with several paths, in the terms of the route's two ends.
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
