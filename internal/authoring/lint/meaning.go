package lint

import (
	"fmt"
	"slices"
	"strings"
)

// route is the crossings that lead from one version to another.
type route []*crossing

// route searches the tree of steps.
func (r *resource) route(from, to string) route {
	var crossings []*crossing
	for _, step := range r.steps {
		c := newCrossing(r.version(step.From), r.version(step.To), step.Rules)
		crossings = append(crossings, c, c.back)
	}
	for queue, routes := []string{from}, map[string]route{from: {}}; len(queue) > 0; queue = queue[1:] {
		if queue[0] == to {
			return routes[to]
		}
		for _, c := range crossings {
			if c.source.Name == queue[0] && routes[c.target.Name] == nil {
				routes[c.target.Name], queue = append(slices.Clip(routes[queue[0]]), c), append(queue, c.target.Name)
			}
		}
	}
	return nil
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

var inverses = map[string]string{
	"DurationToSeconds": "SecondsToDuration", "StringToInteger": "IntegerToString", "MapToList": "ListToMap",
	"SecondsToDuration": "DurationToSeconds", "IntegerToString": "StringToInteger", "ListToMap": "MapToList",
}

func (r route) fateOf(f *field) (result fate) {
	for _, c := range r {
		rule, next := c.ownRule(f), c.partner(f)
		if rule != nil {
			result.follow(rule, next)
		}
		if f = next; f == nil {
			break
		}
	}
	result.arrives = f
	return result
}

func (f *fate) follow(rule *directedRule, target *field) {
	builtin, there, back := rule.Convert, rule.Forward, rule.Backward
	if rule.backward {
		builtin, there, back = inverses[builtin], back, there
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

// compareRules judges rules by their effect between the versions that both
// sides have, so that they may be reworded, or split over a new version.
func (c comparison) compareRules() {
	isKept := func(v *version) bool { return c.new.version(v.Name) != nil }
	for i, from := range c.old.versions {
		for j, to := range c.old.versions {
			was := c.old.route(from.Name, to.Name)
			// A change shows between the nearest such versions already.
			if i != j && isKept(from) && isKept(to) && !slices.ContainsFunc(was[1:], func(step *crossing) bool { return isKept(step.source) }) {
				c.compareRoutes(was, c.new.route(from.Name, to.Name), i < j)
			}
		}
	}
}

// compareRoutes reports a pair of fields from the older version's side alone.
func (c comparison) compareRoutes(was, is route, fromOlder bool) {
	from, to := was[0].source, was[len(was)-1].target
	from.root.walk(func(old *field) bool {
		f, _ := is[0].source.root.find(old.path)
		if f == nil {
			return false
		}
		before, after, say := was.fateOf(old), is.fateOf(f), c.at(from.Name, old.String())
		if before.fallback != after.fallback && before.fallback != "" {
			say(Error, "the rule's default was %s, so objects written at %s now read otherwise here: keep it", before.fallback, to.Name)
		}
		if !fromOlder {
			return true
		}
		// A field that is new at the other version changes no meaning, and one that is gone there has its own finding.
		if before.arrives == nil && (after.arrives == nil || !has(to, after.arrives)) || after.arrives == nil && !has(is[len(is)-1].target, before.arrives) {
			return true
		}
		if before.String() != after.String() {
			say(Error, "the meaning of its rule changed: at %s it was %s, and is now %s, so stored objects read otherwise", to.Name, &before, &after)
			return false
		}
		if before.keys != "" && before.keys != after.keys {
			say(Error, "the list's keys were %s, by which stored hidden fields follow their items: keep them", before.keys)
		}
		for _, value := range slices.Concat(old.enum(), before.mapped, after.mapped) {
			if a, b := before.mapValue(value), after.mapValue(value); a != b && old.allows(value) && f.allows(value) && (before.arrives.allows(a) || before.arrives.allows(b)) {
				say(Error, "the meaning of its rule changed: at %s, %s was %s, and is now %s, so stored objects read otherwise", to.Name, value, a, b)
			}
		}
		return true
	})
}

func has(v *version, f *field) bool {
	found, _ := v.root.find(f.path)
	return found != nil
}
