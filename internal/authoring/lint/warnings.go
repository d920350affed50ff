package lint

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/internal/convert"
)

func (r *resource) warnOfSteps(report *Report) {
	for i, g := range r.guessSteps() {
		c := newEdge(g.source, g.target, r.steps[i].Rules)
		r.warnOfFields(report, c, g.edge, g.perhaps)
		r.warnOfFields(report, c.back, g.back, g.perhaps)
		converted := map[*field]jsonObject{}
		c.source.root.walk(func(a *field) bool {
			if b := c.partner(a); b != nil {
				r.warnOfValues(report, c, a, b, converted)
			}
			return true
		})
	}
}

// warnOfFields warns of each field that only c's source has. guessed is the same edge with the likely rules added.
func (r *resource) warnOfFields(report *Report, c, guessed *edge, perhaps map[*field]*field) {
	for _, f := range c.outermostUnmatched() {
		if guessed.isUnmatched(f) && guessed.passesThrough(f) {
			continue
		}
		problem := fmt.Sprintf("%s does not have this field, and no rule names it", c.target.Name)
		if other, _ := c.counterpart(f); other != nil {
			problem = fmt.Sprintf("its type is %s here and %s at %s, and no rule converts it", f.typeName(), other.typeName(), c.target.Name)
		}
		advice := "if it exists here alone, say so in a rule with only this path"
		taken, wayOut := c.takenBy(f)
		switch moved := movedParts(guessed, f); {
		case taken != "":
			problem, advice = taken, wayOut
		case f.enclosingMap() != nil:
			advice = fmt.Sprintf("name the map %s in a rule, with forward and backward if the field was renamed", f.enclosingMap())
		case guessed.ownRule(f) != nil:
			advice = "it is likely " + describeRule(guessed.ownRule(f), c.target.Name)
		case len(moved) > 0:
			advice = "likely, " + strings.Join(moved, ", and ")
		case guessed.partner(f) != nil:
			advice = fmt.Sprintf("it is likely %s at %s", guessed.partner(f), c.target.Name)
		case perhaps[f] != nil:
			advice = fmt.Sprintf("it is perhaps %s at %s; %s", perhaps[f], c.target.Name, advice)
		}
		report.add(fieldUnmatched, r.CRD.Name, c.source.Name, f.String(), problem+": "+advice)
	}
}

func describeRule(rule *directedRule, target string) string {
	text := fmt.Sprintf("%s at %s", rule.To, target)
	if rule.Convert != "" {
		text += ", with convert: " + rule.Convert
	}
	return text
}

func movedParts(guessed *edge, f *field) (moved []string) {
	f.walk(func(part *field) bool {
		rule := guessed.ownRule(part)
		if rule != nil {
			moved = append(moved, part.String()+" is "+describeRule(rule, guessed.target.Name))
		}
		return rule == nil
	})
	return moved
}

func (r *resource) warnOfValues(report *Report, c *edge, a, b *field, converted map[*field]jsonObject) {
	rule := c.ownRule(a)
	if rule != nil && rule.HasNamedPaths() {
		// No one field stands for another.
		return
	}
	computes := rule != nil && rule.computes()
	isMapped := func(pair convert.ValuePair) bool { return b.allows(rule.mapValue(toJSON(pair.Old), b)) }
	if pairs := slices.DeleteFunc(respellings(a, b), isMapped); len(pairs) > 0 && !computes {
		var likely []string
		for _, pair := range pairs {
			likely = append(likely, fmt.Sprintf("%v: %v", pair.Old, pair.New))
		}
		report.add(valueRespelled, r.CRD.Name, c.source.Name, a.String(),
			fmt.Sprintf("%s hides some of its values, which are likely respelled: give its rule values: {%s}", c.target.Name, strings.Join(likely, ", ")))
	}
	was, is := defaultOf(a), defaultOf(b)
	same := rule.mapValue(was, b) == is
	if a.Default.Object != nil && b.Default.Object != nil && (computes || !same && len(a.children) > 0) {
		same = r.sameDefault(c, a, b, converted)
	}
	if !same {
		report.add(defaultDiffers, r.CRD.Name, c.target.Name, b.String(),
			fmt.Sprintf("the default is %s here and %s at %s, so leaving the field out means another thing at each", is, was, c.source.Name))
	}
}

func (r *resource) warnOfSubresources(report *Report) {
	for _, subresource := range []struct {
		name, effect string
		has          func(*version) bool
	}{
		{"/status", "an ordinary write can change the status", (*version).hasStatus},
		{"/scale", "nothing can scale the object", func(v *version) bool { return v.scale() != nil }},
	} {
		var with []string
		for _, v := range r.versions {
			if subresource.has(v) {
				with = append(with, v.Name)
			}
		}
		for _, v := range r.versions {
			if len(with) > 0 && !subresource.has(v) {
				report.add(subresourceDiffers, r.CRD.Name, v.Name, "", fmt.Sprintf("%s is served at %s but not here, so at this version %s: add it to subresources",
					subresource.name, strings.Join(with, " and "), subresource.effect))
			}
		}
	}
}

// sameDefault reports whether the default of a is converted to the default of b. It converts an object that has
// only a's parents. converted remembers the result for each parent, as one object answers for all its fields.
func (r *resource) sameDefault(c *edge, a, b *field, converted map[*field]jsonObject) bool {
	if _, known := converted[a.parent]; !known {
		var content any = jsonObject{}
		if a.isElement() {
			content = jsonObject{"": a.Default.Object}
		}
		for f := a.parent; f.parent != nil; f = f.parent {
			if f.parent.Type == "array" {
				content = []any{content}
			} else {
				content = jsonObject{f.name(): content}
			}
		}
		hub, err := r.hub(content.(jsonObject), c.source.Name)
		if err != nil {
			return false
		}
		converted[a.parent] = r.content(hub, c.target.Name)
	}
	want := runtime.DeepCopyJSONValue(b.Default.Object)
	defaulting.Default(want, b.Structural)
	return toJSON(valuesAt(converted[a.parent], b.path)) == toJSON([]any{want})
}

// takenBy explains which rule keeps f from the target's field of the same path, and what to do about it.
// Both texts are empty if no rule does.
func (c *edge) takenBy(f *field) (problem, advice string) {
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

// guessSteps returns the guesses for each step, linked to each other.
func (r *resource) guessSteps() (all []*guesses) {
	var edges []*edge
	for _, step := range r.steps {
		g := r.guess(step)
		all, edges = append(all, g), append(edges, g.edge)
	}
	linkEdges(edges)
	return all
}
