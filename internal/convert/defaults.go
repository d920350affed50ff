package convert

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A view does not say whether a value that equals its default was written or was
// filled in. Another version can tell: if it could show the value and shows none,
// or another, then nobody wrote it.

// witness is what another version says of a place, as two drafts. expected is what
// would come back from there if every default were a written value, and actual is
// what does come back.
type witness struct{ expected, actual any }

// refutes reports whether nobody wrote the value. An object that comes back was
// written, whatever is missing from it, unless it has other values: it is then the witness's own default.
func (w witness) refutes(s *shape) bool {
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

// withoutDefaults returns view without each default that a witness refutes.
func (s *shape) withoutDefaults(view any, witnesses []witness) any {
	if s == nil || !s.hasDefaults {
		return view
	}
	if witnesses = slices.DeleteFunc(slices.Clone(witnesses), func(w witness) bool { return equal(w.expected, w.actual) }); len(witnesses) == 0 {
		return view
	}
	switch view := view.(type) {
	case map[string]any:
		edited := edit{fields: view}
		for name, value := range view {
			field, below := s.field(name), make([]witness, len(witnesses))
			for i, w := range witnesses {
				below[i] = witness{fieldOf(w.expected, name), fieldOf(w.actual, name)}
			}
			if field.showsDefault(value) && slices.ContainsFunc(below, func(w witness) bool { return w.refutes(field) }) {
				edited.set(name, absent)
			} else if rest := field.withoutDefaults(value, below); !equal(rest, value) {
				edited.set(name, rest)
			}
		}
		return edited.result()
	case []any:
		below := make([][]witness, len(view))
		for _, w := range witnesses {
			actual := s.draftsOf(w.actual, view)
			for i, expected := range s.draftsOf(w.expected, view) {
				below[i] = append(below[i], witness{expected, actual[i]})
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
func (s *shape) withoutAnyDefault(view Content) Content {
	return s.withoutDefaults(view, []witness{{expected: view, actual: absent}}).(Content)
}

// fieldOf returns a field of a draft, which need not be an object.
func fieldOf(draft any, name string) any {
	if p, ok := withoutSource(draft).(passenger); ok {
		draft = p.value
	}
	fields, _ := fieldsOf(draft)
	return get(fields, name)
}

// draftsOf returns, for each item of a view, the item of a draft that stands for it, or absent.
func (s *shape) draftsOf(draft any, view []any) []any {
	drafts, _ := itemsOf(s.alight(draft))
	derived, _ := s.cutItems(drafts)
	found := slices.Repeat([]any{absent}, len(view))
	for i, position := range s.locate(derived, view) {
		if position != unpaired {
			found[position] = drafts[i]
		}
	}
	return found
}

// writtenValues returns each view without the defaults that another refutes. A version may have no view.
func (c *Converter) writtenValues(views []Content, meta *metav1.ObjectMeta) []Content {
	written := make([]Content, len(views))
	for _, v := range c.versions {
		written[v.index] = c.writtenAt(v, views, meta)
	}
	return written
}

func (c *Converter) writtenAt(v *version, views []Content, meta *metav1.ObjectMeta) Content {
	view := views[v.index]
	if view == nil || equalFields(v.shape.withoutAnyDefault(view), view) {
		return view
	}
	var witnesses []witness
	for i, expected := range c.deriveFrom(v, view, meta).views {
		if other := c.versions[i]; views[i] != nil && !equalFields(expected, views[i]) {
			witnesses = append(witnesses, witness{
				expected: c.deriveFrom(other, expected, meta).arrivals[v.index].draft,
				actual:   c.deriveFrom(other, views[i], meta).arrivals[v.index].draft,
			})
		}
	}
	return v.shape.withoutDefaults(view, witnesses).(Content)
}
