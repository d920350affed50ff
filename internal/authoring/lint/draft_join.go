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

// When a version is removed, its two steps must become one that means the same, or stored
// objects would read differently. A joiner traces each field that a rule names along the
// released route, and writes one rule from its first path to its last:
//
//	v1 to v2   {from: .spec.a, to: .spec.b, values: {x: y}}
//	v2 to v3   {from: .spec.b, to: .spec.c, values: {y: z}}
//	v1 to v3   {from: .spec.a, to: .spec.c, values: {x: z}}
//
// A rule that falls short of the released ones gets a remark, and the draft offers it in a comment.

// stepsThatStay returns the Conversion of a newer definition, without the steps of the versions that were
// removed since r was released. If that definition has no Conversion, it returns r's steps with no rules.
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
		own := newEdge(from, to, step.Rules)
		for _, rule := range way.join(from, to) {
			switch rule.heading = heading; {
			case own.hasRuleAt(rule.From) || own.back.hasRuleAt(rule.To):
			case rule.remark != "":
				s.offered = append(s.offered, rule)
			default:
				s.rules = append(s.rules, rule)
			}
		}
	}
	var refused []draftedRule
	s.rules, refused = r.splitByCompiler(step, s.rules)
	for _, rule := range refused {
		rule.remark = "it does not compile as one step"
		s.offered = append(s.offered, rule)
	}
	for i := range s.offered {
		s.offered[i].heading = "No one rule was found that does what the released ones did. Write it yourself."
	}
	s.guesses = newGuesses(from, to, plainRules(s.rules))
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
			if rule.isIndivisible() {
				j.addIndivisible(routeRule{&rule, i})
				continue
			}
			origin := r[:i].reversed().trace(rule.written)
			if origin.end == nil {
				continue
			}
			trip := r.trace(origin.end)
			if slices.ContainsFunc(slices.Concat(origin.rules, trip.rules), routeRule.isIndivisible) {
				continue
			}
			if origin.inside || trip.inside {
				j.edited.Insert(trip.end.String())
			}
			if !trip.inside && from.hasPlaceFor(origin.end) && to.hasPlaceFor(trip.end) && !seen.Has(origin.end.String()) {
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
	j.dropNoOpRules()
	joined := newEdge(from, to, plainRules(j.rules))
	j.addOneSided(r, joined)
	j.addOneSided(r.reversed(), joined.back)
	return j.rules
}

func (j *joiner) addMove(from objectpath.Path, trip pathTrace) {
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

// dropNoOpRules removes the rules of fields that moved away and back again, unless a parent's rule would then take them.
func (j *joiner) dropNoOpRules() {
	all := slices.Clone(j.rules)
	j.rules = slices.DeleteFunc(j.rules, func(rule draftedRule) bool {
		if !slices.Equal(rule.From, rule.To) || rule.remark+rule.Convert+rule.Forward != "" || rule.Values != nil || rule.Keys != nil ||
			rule.FromPaths != nil || rule.ToPaths != nil || rule.Default != nil {
			return false
		}
		// A rule that names a map in its place says that its values may differ.
		if len(j.way.trace(rule.From).rules) == 1 {
			return false
		}
		return !slices.ContainsFunc(all, func(outer draftedRule) bool {
			return !slices.Equal(outer.From, rule.From) && (rule.From.HasPrefix(outer.From) || rule.To.HasPrefix(outer.To))
		})
	})
}

// addOneSided adds a one-sided rule for each field at the start of a route that had one on the way,
// and for each hidden field that the joined step would otherwise show by its name.
func (j *joiner) addOneSided(way route, joined *edge) {
	add := func(path objectpath.Path, ruleDefault any, remark string) {
		rule := convert.Rule{From: joined.rulePath(path), Default: ruleDefault}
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
			origin := back.trace(rule.written)
			if !origin.inside && joined.source.hasPlaceFor(origin.end) && !joined.hasRuleAt(origin.end) {
				ruleDefault, remark := back.convertDefault(rule.Default, origin)
				add(origin.end, ruleDefault, remark)
			}
		}
	}
	joined.source.root.walk(func(f *field) bool {
		trip := way.trace(f.path)
		if f.isElement() || trip.inside || joined.target.hasPlaceFor(trip.end) || !hasField(way[0].source, f) || joined.ownRule(f) != nil {
			return !f.isMap()
		}
		// The field may have moved out of its parent before a one-sided rule stopped it.
		parted := trip.end == nil && slices.ContainsFunc(trip.rules, func(rule routeRule) bool { return rule.To != nil })
		other, open := joined.counterpart(f)
		if (other != nil || open || parted) && !joined.fields.HasRuleIn(f.path) {
			add(f.path, nil, "")
		}
		return !f.isMap()
	})
}

// isIndivisible reports whether a rule has several paths on a side, or both sides and a default.
// A joined step must take such a rule over as it is, because tracing its paths one by one would lose that.
func (r *directedRule) isIndivisible() bool {
	return r.hasGroup() || r.Default != nil && r.From != nil && r.To != nil
}

// addIndivisible adds a rule that stays whole.
func (j *joiner) addIndivisible(rule routeRule) {
	moved, onlyMoved := j.way.atEnds(rule)
	from, to := moved.Paths()
	if !slices.ContainsFunc(from, j.from.hasPlaceFor) || !slices.ContainsFunc(to, j.to.hasPlaceFor) {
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
