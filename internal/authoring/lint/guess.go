package lint

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/convert"
)

// A step's likely rules are guessed from its two schemas, in this order:
//
//  1. Fields that are staged under a version's name, such as status.v1beta2.conditions.
//  2. Fields that keep their path and change their type.
//  3. Unmatched fields that are each other's most similar field. Each new rule matches the
//     fields inside it too, so 2 and 3 repeat until they find no more.
//  4. Enum values that changed their spelling.
//
// With {timeout: string, owner: string} at v1 and {timeoutSeconds: integer} at v2, the guess is
// {from: timeout, to: timeoutSeconds, convert: DurationToSeconds}, and owner stays unmatched.

// Up to maxAllPairs, each field of one side is compared with each of the other. Beyond that, a field is compared
// only with those that share an index key with it, unless more than maxFieldsPerKey have that key.
const maxAllPairs, maxFieldsPerKey = 10_000, 16

// guesses is what a step's schemas suggest beyond its rules.
type guesses struct {
	// The edge has the step's own rules, and the likely ones.
	*edge
	likely []convert.Rule
	// perhaps holds the most similar field for each one that stays unmatched, in either direction.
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
	return &guesses{edge: newEdge(from, to, rules), perhaps: map[*field]*field{}, traits: map[*field]*traits{}}
}

func guess(from, to *version, rules []convert.Rule) *guesses {
	g := newGuesses(from, to, rules)
	g.guessStaged(g.edge, func(a, b *field) (*field, *field) { return a, b })
	g.guessStaged(g.back, func(b, a *field) (*field, *field) { return a, b })
	// The outermost matches go first, as a rule for an object matches most of its fields and makes the others siblings.
	for {
		g.guessTypeChanges()
		best := mutuallyBest(g.matches())
		sure := slices.DeleteFunc(slices.Clone(best), func(m match) bool { return m.score < likelyScore })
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
	g.guessRespellings()
	return g
}

func (g *guesses) accept(rule convert.Rule) {
	rule = g.withFirstItems(rule)
	g.likely = append(g.likely, rule)
	g.add(rule)
}

// withFirstItems gives a rule's paths the [0] of the rules for their parents.
func (g *guesses) withFirstItems(rule convert.Rule) convert.Rule {
	rule.From, rule.To = g.rulePath(rule.From), g.back.rulePath(rule.To)
	return rule
}

func (g *guesses) traitsOf(f *field) *traits {
	if g.traits[f] == nil {
		g.traits[f] = traitsOf(f)
	}
	return g.traits[f]
}

// guessStaged follows the convention of keeping fields in an object that is named after the version
// which has them in their usual place: status.v1beta2.conditions, or status.deprecated.v1beta1.conditions.
func (g *guesses) guessStaged(c *edge, inOrder func(here, there *field) (a, b *field)) {
	c.source.root.walk(func(stage *field) bool {
		if stage.name() != c.target.Name || !c.isUnmatched(stage) {
			return true
		}
		outer := stage.parent
		if outer.name() == "deprecated" {
			outer = outer.parent
		}
		if home := c.partner(outer); home != nil {
			for _, here := range stage.children {
				if there := home.child(here.path[len(stage.path)]); there != nil && c.back.ownRule(there) == nil {
					if rule, ok := ruleBetween(inOrder(here, there)); ok {
						g.accept(rule)
					}
				}
			}
		}
		return false
	})
}

func (g *guesses) candidates(c *edge) (all []*traits) {
	c.source.root.walk(func(f *field) bool {
		unmatched := c.isUnmatched(f)
		if unmatched && !f.isElement() {
			all = append(all, g.traitsOf(f))
		}
		// A field cannot leave its list, and no path leads into a map.
		return f.element() == nil || f.Type == "array" && !unmatched
	})
	return all
}

// worthComparing returns a function that picks, for a field of the left, those of the right that are worth a look.
func worthComparing(left, right []*traits) func(*traits) []*traits {
	if len(left)*len(right) <= maxAllPairs {
		return func(*traits) []*traits { return right }
	}
	byKey := map[string][]int{}
	for i, b := range right {
		for _, key := range b.indexKeys() {
			byKey[key] = append(byKey[key], i)
		}
	}
	return func(a *traits) (picked []*traits) {
		numbers := sets.New[int]()
		for _, key := range a.indexKeys() {
			if len(byKey[key]) <= maxFieldsPerKey {
				numbers.Insert(byKey[key]...)
			}
		}
		for _, i := range sets.List(numbers) {
			picked = append(picked, right[i])
		}
		return picked
	}
}

func (g *guesses) matches() (matches []match) {
	left, right := g.candidates(g.edge), g.candidates(g.back)
	orphans, scopes := map[*field]bool{}, map[*field]*field{}
	for _, b := range right {
		orphans[b.field], scopes[b.field] = g.back.isUnmatched(b.parent), g.back.scope(b.field)
	}
	pick := worthComparing(left, right)
	for _, a := range left {
		scope, parent, orphan := g.partner(g.scope(a.field)), g.partner(a.parent), g.isUnmatched(a.parent)
		home := g.destination(a.parent.path)
		for _, b := range pick(a) {
			if a.path.InStatus() != b.path.InStatus() || scope != scopes[b.field] {
				continue
			}
			siblings := parent == b.parent
			score := similarity(a, b, siblings, b.parent.path.HasPrefix(home) || home.HasPrefix(b.parent.path))
			if orphan && orphans[b.field] {
				// Unrelated objects often have fields of one name.
				score *= 0.75
			}
			// Two leftovers of one object are worth a mention if they have just the same type.
			if score == 0 || score < possibleScore && (!siblings || a.typeName() != b.typeName() || a.limits().Format != b.limits().Format) {
				continue
			}
			if !sameStructure(a.field, b.field) {
				// A new name and a new type together are too much to guess at.
				if name := nameSimilarity(a, b); name <= 0.6 {
					continue
				} else if name < sameNameScore {
					score = min(score, possibleScore)
				}
			}
			if rule, ok := ruleBetween(a.field, b.field); ok {
				matches = append(matches, match{a.field, b.field, rule, score})
			}
		}
	}
	return matches
}

// mutuallyBest keeps each match that is the single best one for both of its fields.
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

// guessRespellings finds the values that changed their spelling in a field that needs no other rule.
func (g *guesses) guessRespellings() {
	g.source.root.walk(func(a *field) bool {
		if b := g.partner(a); b != nil && g.ownRule(a) == nil {
			if values := respellings(a, b); len(values) > 0 {
				g.accept(convert.Rule{From: a.path, To: b.path, Values: values})
			}
		}
		return true
	})
}

// guess returns only guesses that compile beside the step's own rules.
func (r *resource) guess(step convert.Step) *guesses {
	from, to := r.version(step.From), r.version(step.To)
	g := guess(from, to, step.Rules)
	slices.SortStableFunc(g.likely, func(a, b convert.Rule) int { return cmp.Compare(a.From.String(), b.From.String()) })
	kept, _ := r.splitByCompiler(step, withHeading("", slices.Concat(step.Rules, g.likely)))
	g.edge, g.likely = newEdge(from, to, step.Rules), nil
	for _, rule := range kept[len(step.Rules):] {
		g.accept(rule.Rule)
	}
	return g
}
