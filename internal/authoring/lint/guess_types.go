package lint

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/convert"
)

// sharesFields is false for two objects, or collections of them, that have few of their fields in common.
func sharesFields(a, b *field) bool {
	names := func(f *field) sets.Set[string] {
		for f.element() != nil {
			f = f.element()
		}
		all := sets.New[string]()
		for _, child := range f.children {
			stem, _ := cutUnit(child.name())
			all.Insert(singular(lettersAndDigits(stem)))
		}
		return all
	}
	left, right := names(a), names(b)
	return len(left) == 0 || len(right) == 0 || overlap(left, right) >= 0.4 || left.IsSuperset(right) || right.IsSuperset(left)
}

// guessTypeChanges joins the fields that keep their path and change their type.
// It goes from the outside in, so the rule for a list finds the lists in its item.
func (g *guesses) guessTypeChanges() {
	g.source.root.walk(func(a *field) bool {
		b, _ := g.counterpart(a)
		if b != nil && (a.Type != "array" || b.Type != "array") && g.isUnmatched(a) && g.back.isUnmatched(b) {
			if rule, ok := g.ruleForTypeChange(a, b); ok {
				g.accept(rule)
			}
		}
		// No path leads into a map, nor into a list that has no place.
		return !a.isMap() && (a.Type != "array" || b != nil && b.Type == "array" || !g.isUnmatched(a))
	})
}

func (g *guesses) ruleForTypeChange(a, b *field) (convert.Rule, bool) {
	if rule, ok := ruleBetween(a, b); ok {
		return rule, true
	}
	if inner := wrapped(a, b); inner != nil && g.back.ownRule(inner) == nil {
		return ruleBetween(a, inner)
	}
	if inner := wrapped(b, a); inner != nil && g.ownRule(inner) == nil {
		return ruleBetween(inner, b)
	}
	return convert.Rule{}, false
}

// wrapped returns the one field of an object that can hold what a value was, as matchLabels holds a map of labels, or nil.
func wrapped(value, object *field) *field {
	// A scalar beside other fields is as likely a part of the value, as a host is of an address.
	if !object.isClosed() || value.element() == nil && len(object.children) > 1 {
		return nil
	}
	holders := slices.DeleteFunc(slices.Clone(object.children), func(inner *field) bool {
		return inner.typeName() != value.typeName() || !sharesFields(value, inner)
	})
	if len(holders) != 1 {
		return nil
	}
	return holders[0]
}
