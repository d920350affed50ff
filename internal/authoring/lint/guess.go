package lint

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/convert"
)

// Up to allPairs, each field of one side is compared with each of the other. Beyond that, a field is
// compared only with those that share a mark with it, unless more than commonMark have that mark.
const allPairs, commonMark = 10_000, 16

// guesses is what a step's schemas suggest beyond its rules.
type guesses struct {
	// crossing has the step's own rules, and the likely ones.
	*crossing
	likely []convert.Rule
	// perhaps gives a field that stays unexplained its nearest match, in either direction.
	perhaps map[*field]*field

	traits map[*field]*traits
}

// match is a field at a step's start and one at its end.
type match struct {
	a, b  *field
	rule  convert.Rule
	score float64
}

func newGuesses(from, to *version, rules []convert.Rule) *guesses {
	return &guesses{crossing: newCrossing(from, to, rules), perhaps: map[*field]*field{}, traits: map[*field]*traits{}}
}

func guess(from, to *version, rules []convert.Rule) *guesses {
	g := newGuesses(from, to, rules)
	g.guessStaged(g.crossing, func(a, b *field) (*field, *field) { return a, b })
	g.guessStaged(g.back, func(b, a *field) (*field, *field) { return a, b })
	// A moved object explains its fields and makes their leftovers siblings, so the outermost go first.
	for {
		g.guessReshaped()
		best := mutuallyBest(g.matches())
		sure := slices.DeleteFunc(slices.Clone(best), func(m match) bool { return m.score < likely })
		if len(sure) == 0 {
			for _, m := range best {
				g.perhaps[m.a], g.perhaps[m.b] = m.b, m.a
			}
			break
		}
		before := len(g.likely)
		for _, m := range sure {
			if !slices.ContainsFunc(sure, func(outer match) bool {
				return outer.a != m.a && (m.a.path.HasPrefix(outer.a.path) || m.b.path.HasPrefix(outer.b.path) && !outer.a.path.HasPrefix(m.a.path))
			}) {
				g.accept(m.rule)
			}
		}
		if len(g.likely) == before {
			g.accept(sure[0].rule)
		}
	}
	g.guessInPlace()
	return g
}

func (g *guesses) accept(rule convert.Rule) {
	rule = g.spelled(rule)
	g.likely = append(g.likely, rule)
	g.add(rule)
}

// spelled gives a rule's paths the [0] of the rules for their parents.
func (g *guesses) spelled(rule convert.Rule) convert.Rule {
	rule.From, rule.To = g.spell(rule.From), g.back.spell(rule.To)
	return rule
}

func (g *guesses) traitsOf(f *field) *traits {
	if g.traits[f] == nil {
		g.traits[f] = traitsOf(f)
	}
	return g.traits[f]
}

// guessStaged knows the custom of keeping fields in an object that is named after
// the version which has them in their plain place: status.v1beta2.conditions, or
// status.deprecated.v1beta1.conditions.
func (g *guesses) guessStaged(c *crossing, inOrder func(here, there *field) (a, b *field)) {
	c.source.root.walk(func(stage *field) bool {
		if stage.name() != c.target.Name || !c.unexplained(stage) {
			return true
		}
		outer := stage.parent
		if outer.name() == "deprecated" {
			outer = outer.parent
		}
		if home := c.partner(outer); home != nil {
			for _, here := range stage.children {
				if there := home.child(here.path[len(stage.path)]); there != nil && c.back.ownRule(there) == nil {
					if rule, ok := bridge(inOrder(here, there)); ok {
						g.accept(rule)
					}
				}
			}
		}
		return false
	})
}

func (g *guesses) candidates(c *crossing) (all []*traits) {
	c.source.root.walk(func(f *field) bool {
		unexplained := c.unexplained(f)
		if unexplained && !f.isElement() {
			all = append(all, g.traitsOf(f))
		}
		// A field cannot leave its list, and no path leads into a map.
		return f.element() == nil || f.Type == "array" && !unexplained
	})
	return all
}

// worthComparing returns a function that picks, for a field of the left, those of the right that are worth a look.
func worthComparing(left, right []*traits) func(*traits) []*traits {
	if len(left)*len(right) <= allPairs {
		return func(*traits) []*traits { return right }
	}
	marked := map[string][]int{}
	for i, b := range right {
		for _, mark := range b.marks() {
			marked[mark] = append(marked[mark], i)
		}
	}
	return func(a *traits) (picked []*traits) {
		numbers := sets.New[int]()
		for _, mark := range a.marks() {
			if len(marked[mark]) <= commonMark {
				numbers.Insert(marked[mark]...)
			}
		}
		for _, i := range sets.List(numbers) {
			picked = append(picked, right[i])
		}
		return picked
	}
}

func (g *guesses) matches() (matches []match) {
	left, right := g.candidates(g.crossing), g.candidates(g.back)
	orphans, scopes := map[*field]bool{}, map[*field]*field{}
	for _, b := range right {
		orphans[b.field], scopes[b.field] = g.back.unexplained(b.parent), g.back.scope(b.field)
	}
	pick := worthComparing(left, right)
	for _, a := range left {
		scope, parent, orphan := g.partner(g.scope(a.field)), g.partner(a.parent), g.unexplained(a.parent)
		home := g.destination(a.parent.path)
		for _, b := range pick(a) {
			if a.inStatus() != b.inStatus() || scope != scopes[b.field] {
				continue
			}
			siblings := parent == b.parent
			score := likeness(a, b, siblings, b.parent.path.HasPrefix(home) || home.HasPrefix(b.parent.path))
			if orphan && orphans[b.field] {
				// Unrelated objects often have fields of one name.
				score *= 0.75
			}
			// Two leftovers of one object are worth a mention if they have just the same type.
			if score == 0 || score < possible && (!siblings || a.typeName() != b.typeName() || a.limits().Format != b.limits().Format) {
				continue
			}
			if !sameShape(a.field, b.field) {
				// A new name and a new type together are too much to guess at.
				if name := nameLikeness(a, b); name <= 0.6 {
					continue
				} else if name < sameName {
					score = min(score, possible)
				}
			}
			if rule, ok := bridge(a.field, b.field); ok {
				matches = append(matches, match{a.field, b.field, rule, score})
			}
		}
	}
	return matches
}

// mutuallyBest keeps the matches that neither of their fields has an equal of.
func mutuallyBest(matches []match) []match {
	best, ties := map[*field]float64{}, map[*field]int{}
	for _, m := range matches {
		for _, f := range []*field{m.a, m.b} {
			if m.score > best[f] {
				best[f], ties[f] = m.score, 0
			} else if m.score == best[f] {
				ties[f]++
			}
		}
	}
	return slices.DeleteFunc(matches, func(m match) bool {
		return m.score < max(best[m.a], best[m.b]) || ties[m.a]+ties[m.b] > 0
	})
}

// guessInPlace finds the values that changed their spelling in a field that needs no other rule.
func (g *guesses) guessInPlace() {
	g.source.root.walk(func(a *field) bool {
		if b := g.partner(a); b != nil && g.ownRule(a) == nil {
			if values := respellings(a, b); len(values) > 0 {
				g.accept(convert.Rule{From: a.path, To: b.path, Values: values})
			}
		}
		return true
	})
}
