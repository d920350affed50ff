package convert

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A view does not say whether a value that equals its default was written or was filled in.
// Another version can tell: if it could show the value, and shows none or another, then nobody wrote it.
// Say that v1 defaults mode to Auto, and v2 has no default:
//
//	v1 {mode: Auto}   v2 {mode: Auto}   the value was written
//	v1 {mode: Auto}   v2 {}             it was filled in

// roundTrip is what comes back to a field from another version, as two drafts.
type roundTrip struct {
	// expected would come back if every default were a written value, and actual does come back.
	expected, actual any
}

// provesUnwritten reports whether nobody wrote the value. An object that comes back was written, even if it
// lacks fields. But if it has other values, it is the other version's own default.
func (w roundTrip) provesUnwritten(s *fieldSchema) bool {
	expected, actual := s.conform(w.expected), s.conform(w.actual)
	if _, isObject := actual.(map[string]any); isObject {
		return holdOtherValues(expected, actual)
	}
	return expected != absent && !equal(expected, actual)
}

// holdOtherValues reports whether two values differ at a place that both have.
func holdOtherValues(a, b any) bool {
	fields, isObject := a.(map[string]any)
	for name, field := range fields {
		if holdOtherValues(field, fieldOf(b, name)) {
			return true
		}
	}
	return !isObject && a != absent && b != absent && !equal(a, b)
}

// withoutDefaults returns view without each default that one of the trips proves to be unwritten.
func (s *fieldSchema) withoutDefaults(view any, trips []roundTrip) any {
	if s == nil || !s.hasDefaults {
		return view
	}
	if trips = slices.DeleteFunc(slices.Clone(trips), func(w roundTrip) bool { return equal(w.expected, w.actual) }); len(trips) == 0 {
		return view
	}
	switch view := view.(type) {
	case map[string]any:
		edited := mapEditor{fields: view}
		for name, value := range view {
			field, below := s.field(name), make([]roundTrip, len(trips))
			for i, w := range trips {
				below[i] = roundTrip{fieldOf(w.expected, name), fieldOf(w.actual, name)}
			}
			if field.showsDefault(value) && slices.ContainsFunc(below, func(w roundTrip) bool { return w.provesUnwritten(field) }) {
				edited.set(name, absent)
			} else {
				edited.update(name, field.withoutDefaults(value, below))
			}
		}
		return edited.result()
	case []any:
		below := make([][]roundTrip, len(view))
		for _, w := range trips {
			actual := s.draftsOf(w.actual, view)
			for i, expected := range s.draftsOf(w.expected, view) {
				below[i] = append(below[i], roundTrip{expected, actual[i]})
			}
		}
		items := make([]any, len(view))
		for i, item := range view {
			items[i] = s.items.withoutDefaults(item, below[i])
		}
		return items
	}
	return view
}

// withoutAnyDefault returns view without every value that equals its default.
func (s *fieldSchema) withoutAnyDefault(view Content) Content {
	return s.withoutDefaults(view, []roundTrip{{expected: view, actual: absent}}).(Content)
}

// writtenValues returns each view without the defaults that nobody wrote. A version may have no view.
func (c *Converter) writtenValues(views []Content, meta *metav1.ObjectMeta) []Content {
	written := make([]Content, len(views))
	for _, v := range c.versions {
		written[v.index] = c.writtenAt(v, views, meta)
	}
	return written
}

func (c *Converter) writtenAt(v *version, views []Content, meta *metav1.ObjectMeta) Content {
	view := views[v.index]
	if view == nil || equalFields(v.root.withoutAnyDefault(view), view) {
		return view
	}
	var trips []roundTrip
	for i, expected := range c.deriveFrom(v, view, meta).views {
		if other := c.versions[i]; views[i] != nil && !equalFields(expected, views[i]) {
			trips = append(trips, roundTrip{
				expected: c.deriveFrom(other, expected, meta).incoming[v.index].draft,
				actual:   c.deriveFrom(other, views[i], meta).incoming[v.index].draft,
			})
		}
	}
	return v.root.withoutDefaults(view, trips).(Content)
}
