package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/strata/strata/internal/objectpath"
)

// route is the crossings that lead from one version to another.
type route []*crossing

// link takes a crossing for each step of a resource, and joins them. It returns both directions of each.
func link(steps []*crossing) (all []*crossing) {
	for _, c := range steps {
		all = append(all, c, c.back)
	}
	for _, c := range all {
		for _, next := range all {
			if next.source == c.target && next != c.back {
				c.onward = append(c.onward, next)
			}
		}
	}
	return all
}

// routes returns each route that begins with c, the first of which is c alone.
func (c *crossing) routes() []route {
	routes := []route{{c}}
	for _, next := range c.onward {
		for _, rest := range next.routes() {
			routes = append(routes, append(route{c}, rest...))
		}
	}
	return routes
}

// routes returns the route between any two versions, under their names.
func (r *resource) routes() map[[2]string]route {
	var steps []*crossing
	for _, step := range r.steps {
		steps = append(steps, newCrossing(r.version(step.From), r.version(step.To), step.Rules))
	}
	routes := map[[2]string]route{}
	for _, c := range link(steps) {
		for _, way := range c.routes() {
			routes[[2]string{c.source.Name, way[len(way)-1].target.Name}] = way
		}
	}
	return routes
}

// passesThrough reports whether the target lacks a field that a version beyond it has.
// Those two are one field, which a one-sided rule would part.
func (c *crossing) passesThrough(f *field) bool {
	if other, _ := c.counterpart(f); other != nil {
		return false
	}
	return slices.ContainsFunc(c.routes()[1:], func(r route) bool { return r.fateOf(f).arrives != nil })
}

// fate is what a route makes of one field.
type fate struct {
	// arrives is nil if the field is hidden at the end.
	arrives *field
	// computed describes each conversion on the way. keys are the list's and fallback is the rule's default, as the route's start has them.
	computed       []string
	keys, fallback string
	// undone is set if the value is converted on the way, and arrives as it set out.
	undone bool
	// values maps a value, as JSON, and mapped lists those that a rule mentions.
	values []func(string) string
	mapped []string
}

// fateOf follows a field by its path, so it passes the versions that lack it.
func (r route) fateOf(f *field) (result fate) {
	// typed is the last field to which a rule gave the value, and whose type it therefore has.
	path, typed := f.path, f
	var stages []routeRule
	var groups []string
	for i, c := range r {
		here, _ := c.source.root.find(path)
		if here != nil && c.ownRule(here) != nil {
			rule, there := routeRule{c.ownRule(here), i}, c.partner(here)
			if result.follow(r, rule, there); there != nil && fits(typed, here) {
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
		result.arrives = last
	}
	result.computed = append(groups, describeStages(withoutReversals(stages))...)
	result.undone = len(stages) > 0 && len(result.computed) == 0
	if r.takesFirstItem(f.path, path) {
		result.computed = append(result.computed, "[0]")
	}
	return result
}

// describeStages spells expressions in a row as the one that does the same, so that joining their steps changes nothing.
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

// takesFirstItem reports whether a field crosses only for the first item of a list at either end.
func (r route) takesFirstItem(from, to objectpath.Path) bool {
	return r.travel(from).end.Count(objectpath.FirstItem)+r.reversed().travel(to).end.Count(objectpath.FirstItem) > 0
}

func (f *fate) follow(way route, rule routeRule, target *field) {
	if rule.Keys != nil {
		keys := way.keysAtStart(rule)
		if keys == nil {
			keys = rule.Keys
		}
		f.keys = strings.Join(slices.Sorted(slices.Values(keys)), " and ")
	}
	if rule.Default != nil && (rule.To == nil || rule.backward) {
		back := way[:rule.crossing].reversed()
		fallback, _ := back.carry(rule.Default, back.travel(rule.written))
		f.fallback = toJSON(fallback)
	}
	if target != nil {
		f.values = append(f.values, func(value string) string { return rule.mapValue(value, target) })
	}
	for _, pair := range rule.Values {
		f.mapped = append(f.mapped, toJSON(pair.Old), toJSON(pair.New))
	}
}

func (f *fate) mapValue(value string) string {
	for _, step := range f.values {
		value = step(value)
	}
	return value
}

func (f *fate) String() string {
	switch {
	case f.arrives == nil:
		return "hidden"
	case len(f.computed) > 0:
		return f.arrives.String() + " by " + strings.Join(f.computed, ", then ")
	}
	return f.arrives.String()
}
