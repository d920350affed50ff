package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/objectpath"
)

// stepsThatStay returns a newer definition's Conversion without the steps of the versions that have left since r was released.
// For one that has none, it returns r's steps with no rules.
func (r *resource) stepsThatStay(d crdfiles.Definition) *convert.Conversion {
	left := sets.New[string]()
	for _, v := range r.versions {
		left.Insert(v.Name)
	}
	for _, v := range d.CRD.Spec.Versions {
		left.Delete(v.Name)
	}
	conversion := *cmp.Or(d.Conversion, r.Conversion)
	conversion.Steps = slices.DeleteFunc(slices.Clone(conversion.Steps), func(step convert.Step) bool { return left.HasAny(step.From, step.To) })
	if d.Conversion == nil {
		for i := range conversion.Steps {
			conversion.Steps[i].Rules = nil
		}
	}
	return &conversion
}

// inherit gives a step the rules that do what the released route between its two versions did.
func (r *resource) inherit(s *draftedStep, step convert.Step, way route) {
	from, to := r.version(step.From), r.version(step.To)
	heading := "As released."
	if len(way) > 1 {
		var between []string
		for _, c := range way[1:] {
			between = append(between, c.source.Name)
		}
		heading = fmt.Sprintf("Joined from the released steps through %s.", strings.Join(between, " and "))
	}
	if len(way) > 1 || len(step.Rules) == 0 {
		own := newCrossing(from, to, step.Rules)
		for _, rule := range way.join(from, to) {
			switch rule.heading = heading; {
			case own.names(rule.From) || own.back.names(rule.To):
			case rule.remark != "":
				s.offered = append(s.offered, rule)
			default:
				s.rules = append(s.rules, rule)
			}
		}
	}
	var refused []draftedRule
	s.rules, refused = r.compiling(step, s.rules)
	for _, rule := range refused {
		rule.remark = "it does not compile as one step"
		s.offered = append(s.offered, rule)
	}
	for i := range s.offered {
		s.offered[i].heading = "No one rule was found that does what the released ones did. Write it yourself."
	}
	s.guesses = newGuesses(from, to, plainRules(s.rules))
}

// names reports whether a rule has exactly this path at the source.
func (c *crossing) names(path objectpath.Path) bool {
	rule := c.ruleFor(path)
	return rule != nil && len(rule.From) == len(path)
}

func (r route) reversed() (back route) {
	for _, c := range slices.Backward(r) {
		back = append(back, c.back)
	}
	return back
}

// journey is the way of one path along a route.
type journey struct {
	// end is nil if a rule gave the field no place.
	end objectpath.Path
	// rules has each that named the field itself.
	rules []routeRule
	// inside is set if the field was a part of a computed value, to which end then leads.
	inside bool
}

// routeRule is a rule, and the number of its crossing in a route.
type routeRule struct {
	*directedRule
	crossing int
}

func (r route) travel(path objectpath.Path) (j journey) {
	for i, c := range r {
		if rule := c.ruleFor(path); c.names(path) {
			j.rules = append(j.rules, routeRule{rule, i})
		} else if rule != nil && rule.computes() {
			j.inside = true
		}
		if path = c.fields.Follow(path); path == nil {
			break
		}
	}
	j.end = path
	return j
}

// joiner makes one step of a route. from and to are the route's two ends as they are now.
type joiner struct {
	way      route
	from, to *version
	rules    []draftedRule
	// edited holds the last paths of the computed values inside which another step has a rule.
	edited sets.Set[string]
}

// join returns the rules of one step that does what the route does. Those with a remark fall short of that.
func (r route) join(from, to *version) []draftedRule {
	j := &joiner{way: r, from: from, to: to, edited: sets.New[string]()}
	// Each field that some rule names gets its rule, under the path that it has at the start.
	seen := sets.New[string]()
	for i, c := range r {
		for _, rule := range c.rules {
			if rule.From == nil || rule.To == nil {
				continue
			}
			if rule.staysWhole() {
				j.addWhole(routeRule{&rule, i})
				continue
			}
			origin := r[:i].reversed().travel(rule.written)
			if origin.end == nil {
				continue
			}
			trip := r.travel(origin.end)
			if slices.ContainsFunc(slices.Concat(origin.rules, trip.rules), routeRule.staysWhole) {
				continue
			}
			if origin.inside || trip.inside {
				j.edited.Insert(trip.end.String())
			}
			if !trip.inside && from.keeps(origin.end) && to.keeps(trip.end) && !seen.Has(origin.end.String()) {
				seen.Insert(origin.end.String())
				j.addMove(origin.end, trip)
			}
		}
	}
	for i, rule := range j.rules {
		if j.edited.Has(rule.To.String()) {
			j.rules[i].remark = "another step had rules for the parts of this value"
		}
	}
	j.dropIdle()
	joined := newCrossing(from, to, plainRules(j.rules))
	j.addOneSided(r, joined)
	j.addOneSided(r.reversed(), joined.back)
	return j.rules
}

// keeps reports whether a version has a place for a path, which may be nil.
func (v *version) keeps(path objectpath.Path) bool {
	f, open := v.root.find(anyItem(path))
	return path != nil && (f != nil || open)
}

func (j *joiner) addMove(from objectpath.Path, trip journey) {
	rule := draftedRule{Rule: convert.Rule{From: from, To: trip.end}}
	var stages []routeRule
	for _, passed := range trip.rules {
		if passed.Keys != nil {
			rule.Keys = j.way.keysAtStart(passed)
		}
		if passed.computes() || passed.Values != nil {
			stages = append(stages, passed)
		}
	}
	source, _ := j.from.root.find(anyItem(from))
	rule.remark = j.way.compose(&rule.Rule, source, stages)
	// No rule may name a value that only the version in between had.
	if target, _ := j.to.root.find(anyItem(trip.end)); target != nil {
		if rule.Values = slices.DeleteFunc(rule.Values, func(pair convert.ValuePair) bool { return !target.allows(toJSON(pair.New)) }); len(rule.Values) == 0 {
			rule.Values = nil
		}
	}
	j.rules = append(j.rules, rule)
}

// keysAtStart returns the names that a rule's keys have at the start of the route, or nil if one is not there.
func (r route) keysAtStart(rule routeRule) (keys []string) {
	list, back := rule.From, r[:rule.crossing].reversed()
	if rule.backward {
		list, back = rule.To, r[:rule.crossing+1].reversed()
	}
	for _, key := range rule.Keys {
		path := back.travel(slices.Concat(list, objectpath.Path{eachElement, {Name: key}})).end
		if !r[0].source.keeps(path) || len(path) < 2 || path[len(path)-2] != eachElement {
			return nil
		}
		keys = append(keys, path[len(path)-1].Name)
	}
	return keys
}

// dropIdle removes the rules of fields that moved away and back again, unless a parent's rule would then take them.
func (j *joiner) dropIdle() {
	all := slices.Clone(j.rules)
	j.rules = slices.DeleteFunc(j.rules, func(rule draftedRule) bool {
		if !slices.Equal(rule.From, rule.To) || rule.remark+rule.Convert+rule.Forward != "" || rule.Values != nil || rule.Keys != nil ||
			rule.FromPaths != nil || rule.ToPaths != nil || rule.Default != nil {
			return false
		}
		// A rule that names a map in its place says that its values may differ.
		if len(j.way.travel(rule.From).rules) == 1 {
			return false
		}
		return !slices.ContainsFunc(all, func(outer draftedRule) bool {
			return !slices.Equal(outer.From, rule.From) && (rule.From.HasPrefix(outer.From) || rule.To.HasPrefix(outer.To))
		})
	})
}

// addOneSided adds the fields of a route's start that a rule kept from its end, and those that joined would wrongly give a place.
func (j *joiner) addOneSided(way route, joined *crossing) {
	add := func(path objectpath.Path, fallback any, remark string) {
		rule := convert.Rule{From: joined.spell(path), Default: fallback}
		joined.add(rule)
		if joined.source != j.from {
			rule.From, rule.To = nil, rule.From
		}
		j.rules = append(j.rules, draftedRule{Rule: rule, remark: remark})
	}
	for i, c := range way {
		for _, rule := range c.rules {
			if rule.From == nil || rule.To != nil {
				continue
			}
			back := way[:i].reversed()
			origin := back.travel(rule.written)
			if !origin.inside && joined.source.keeps(origin.end) && !joined.names(origin.end) {
				fallback, remark := back.carry(rule.Default, origin)
				add(origin.end, fallback, remark)
			}
		}
	}
	joined.source.root.walk(func(f *field) bool {
		trip := way.travel(f.path)
		if f.isElement() || trip.inside || joined.target.keeps(trip.end) || !has(way[0].source, f) || joined.ownRule(f) != nil {
			return !f.isMap()
		}
		// What a one-sided rule parted may have come out of its parent on the way.
		parted := trip.end == nil && slices.ContainsFunc(trip.rules, func(rule routeRule) bool { return rule.To != nil })
		other, open := joined.counterpart(f)
		if (other != nil || open || parted) && !joined.fields.HasRuleIn(f.path) {
			add(f.path, nil, "")
		}
		return !f.isMap()
	})
}

// carry returns what a journey makes of a rule's default, which may be nil, or a remark if that is unknown.
func (r route) carry(value any, trip journey) (carried any, remark string) {
	for _, rule := range trip.rules {
		_, isScalar := scalarOf(toJSON(value))
		if value != nil && (rule.computes() || !isScalar && r[rule.crossing].fields.HasRuleIn(rule.From)) {
			return value, "convert its default, which is that of " + r[0].source.Name
		}
		if target, _ := r[rule.crossing].target.root.find(rule.To); isScalar && target != nil {
			value, _ = scalarOf(rule.mapValue(toJSON(value), target))
		}
	}
	return value, ""
}
