package lint

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/convert"
)

func (f *field) isMap() bool { return f.Type == "object" && f.element() != nil }

// isClosed reports whether f is an object that keeps only the fields which it names.
func (f *field) isClosed() bool {
	return f.Type == "object" && f.AdditionalProperties == nil && !f.XPreserveUnknownFields
}

// sameShape is fits, except for a map and an object of named fields, between which most entries are lost.
func sameShape(a, b *field) bool {
	for fits(a, b) {
		if a.element() == nil || b.element() == nil {
			return (!a.isMap() || !b.isClosed()) && (!b.isMap() || !a.isClosed())
		}
		a, b = a.element(), b.element()
	}
	return false
}

// sharesFields is false for two objects, or collections of them, that have few of their fields in common.
func sharesFields(a, b *field) bool {
	names := func(f *field) sets.Set[string] {
		for f.element() != nil {
			f = f.element()
		}
		all := sets.New[string]()
		for _, child := range f.children {
			stem, _ := cutUnit(child.name())
			all.Insert(singular(plain(stem)))
		}
		return all
	}
	left, right := names(a), names(b)
	return len(left) == 0 || len(right) == 0 || overlap(left, right) >= 0.4 || left.IsSuperset(right) || right.IsSuperset(left)
}

// guessReshaped joins the fields that keep their place and change their shape.
// It goes from the outside in, so the rule for a list finds the lists in its item.
func (g *guesses) guessReshaped() {
	g.source.root.walk(func(a *field) bool {
		b, _ := g.counterpart(a)
		if b != nil && (a.Type != "array" || b.Type != "array") && g.unexplained(a) && g.back.unexplained(b) {
			if rule, ok := g.reshape(a, b); ok {
				g.accept(rule)
			}
		}
		// No path leads into a map, nor into a list that has no place.
		return !a.isMap() && (a.Type != "array" || b != nil && b.Type == "array" || !g.unexplained(a))
	})
}

func (g *guesses) reshape(a, b *field) (convert.Rule, bool) {
	if rule, ok := bridge(a, b); ok {
		return rule, true
	}
	if inner := wrapped(a, b); inner != nil && g.back.ownRule(inner) == nil {
		return bridge(a, inner)
	}
	if inner := wrapped(b, a); inner != nil && g.ownRule(inner) == nil {
		return bridge(inner, b)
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
