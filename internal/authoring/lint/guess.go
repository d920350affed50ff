package lint

import (
	"slices"

	"github.com/strata/strata/internal/convert"
)

// maxPairs bounds the comparisons in one round. Two versions with so little in common give no guess worth the wait.
const maxPairs = 1_000_000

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

func guess(from, to *version, rules []convert.Rule) *guesses {
	g := &guesses{crossing: newCrossing(from, to, rules), perhaps: map[*field]*field{}, traits: map[*field]*traits{}}
	g.guessStaged(g.crossing, func(a, b *field) (*field, *field) { return a, b })
	g.guessStaged(g.back, func(b, a *field) (*field, *field) { return a, b })
	// A moved object explains its fields and makes their leftovers siblings, so the outermost go first.
	for {
		best := mutuallyBest(g.matches())
		sure := slices.DeleteFunc(slices.Clone(best), func(m match) bool { return m.score < likely })
		if len(sure) == 0 {
			for _, m := range best {
				g.perhaps[m.a], g.perhaps[m.b] = m.b, m.a
			}
			break
		}
		for _, m := range sure {
			if !slices.ContainsFunc(sure, func(outer match) bool {
				return outer.a != m.a && (m.a.path.HasPrefix(outer.a.path) || m.b.path.HasPrefix(outer.b.path) && !outer.a.path.HasPrefix(m.a.path))
			}) {
				g.accept(m.rule)
			}
		}
		if !slices.ContainsFunc(sure, func(m match) bool { return !g.unexplained(m.a) }) {
			g.accept(sure[0].rule)
		}
	}
	g.guessInPlace()
	return g
}

func (g *guesses) accept(rule convert.Rule) {
	g.likely = append(g.likely, rule)
	g.add(rule)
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
			if g.traits[f] == nil {
				g.traits[f] = traitsOf(f)
			}
			all = append(all, g.traits[f])
		}
		// A field cannot leave its list, and no path leads into a map.
		return f.element() == nil || f.Type == "array" && !unexplained
	})
	return all
}

func (g *guesses) matches() (matches []match) {
	left, right := g.candidates(g.crossing), g.candidates(g.back)
	if len(left)*len(right) > maxPairs {
		return nil
	}
	orphans := map[*field]bool{}
	for _, b := range right {
		orphans[b.field] = g.back.unexplained(b.parent)
	}
	for _, a := range left {
		list, parent, orphan := g.partner(a.enclosingElement()), g.partner(a.parent), g.unexplained(a.parent)
		for _, b := range right {
			if a.inStatus() != b.inStatus() || list != b.enclosingElement() && list != b.parent {
				continue
			}
			score := likeness(a, b, parent == b.parent)
			if orphan && orphans[b.field] {
				// Unrelated objects often have fields of one name.
				score *= 0.75
			}
			if score < possible && parent != b.parent {
				continue
			}
			if rule, ok := bridge(a.field, b.field); ok && (fits(a.field, b.field) || nameLikeness(a, b) > 0.6) {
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
