package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/strata/strata/internal/convert"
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
	// computed describes each conversion on the way, keys the list's, and fallback the rule's default.
	computed       []string
	keys, fallback string
	// values maps a value, as JSON, and mapped lists those that a rule mentions.
	values []func(string) string
	mapped []string
}

// fateOf follows a field by its path, so it passes the versions that lack it.
func (r route) fateOf(f *field) (result fate) {
	// typed is the last field to which a rule gave the value, and whose type it therefore has.
	path, typed := f.path, f
	for _, c := range r {
		here, _ := c.source.root.find(path)
		if here != nil && c.ownRule(here) != nil {
			there := c.partner(here)
			if result.follow(c.ownRule(here), there); there != nil && fits(typed, here) {
				typed = there
			}
		}
		if path = c.destination(path); path == nil {
			return result
		}
	}
	if last, _ := r[len(r)-1].target.root.find(path); last != nil && fits(typed, last) {
		result.arrives = last
	}
	return result
}

func (f *fate) follow(rule *directedRule, target *field) {
	builtin, there, back := rule.Convert, rule.Forward, rule.Backward
	if rule.backward {
		builtin, there, back = convert.Inverse(builtin), back, there
	}
	switch {
	case builtin != "":
		f.computed = append(f.computed, oneLine(builtin+" "+rule.Key+" "+rule.Value))
	case there != "":
		f.computed = append(f.computed, fmt.Sprintf("%s (and back by %s)", oneLine(there), oneLine(back)))
	case rule.firstOnly:
		f.computed = append(f.computed, "[0]")
	}
	if rule.Keys != nil {
		f.keys = strings.Join(slices.Sorted(slices.Values(rule.Keys)), " and ")
	}
	if rule.Default != nil {
		f.fallback = toJSON(rule.Default)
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
