package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/strata/strata/internal/convert"
)

func (r *resource) warnOfSteps(report *Report) {
	for i, g := range r.guessSteps() {
		c := newCrossing(g.source, g.target, r.steps[i].Rules)
		r.warnOfFields(report, c, g.crossing, g.perhaps)
		r.warnOfFields(report, c.back, g.back, g.perhaps)
		c.source.root.walk(func(a *field) bool {
			if b := c.partner(a); b != nil {
				r.warnOfValues(report, c, a, b)
			}
			return true
		})
	}
}

// warnOfFields names what only c's source has. guessed is c with the likely rules too.
func (r *resource) warnOfFields(report *Report, c, guessed *crossing, perhaps map[*field]*field) {
	for _, f := range c.outermostUnexplained() {
		if guessed.unexplained(f) && guessed.passesThrough(f) {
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

func movedParts(guessed *crossing, f *field) (moved []string) {
	f.walk(func(part *field) bool {
		rule := guessed.ownRule(part)
		if rule != nil {
			moved = append(moved, part.String()+" is "+describeRule(rule, guessed.target.Name))
		}
		return rule == nil
	})
	return moved
}

func (r *resource) warnOfValues(report *Report, c *crossing, a, b *field) {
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
		same = r.sameDefault(c, a, b)
	}
	if !same {
		report.add(defaultDiffers, r.CRD.Name, c.target.Name, b.String(),
			fmt.Sprintf("the default is %s here and %s at %s, so leaving the field out means another thing at each", is, was, c.source.Name))
	}
}

func defaultOf(f *field) string {
	if f.Default.Object == nil {
		return "absent"
	}
	return toJSON(f.Default.Object)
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
