package convert

import "slices"

// A default that a version only shows is no value: the other versions show nothing
// there, or defaults of their own. A write that changes it, or a part of it, gives the
// field its first value. So the merge must start from a view without that default.

// Affirm returns the object with a value, which every version shows, in place of
// each default that a version shows and that stated has too.
func (w *Whole) Affirm(version string, stated Content) *Whole {
	v := w.converter.version(version)
	before := w.withoutUnwritten(v, stated, func(_, _ any) bool { return true })
	if equalFields(before[v.index], w.At(version)) {
		return w
	}
	views, _, errs := w.converter.spread(before, w.meta, v, w.At(version), w.meta)
	if len(errs) > 0 {
		return w
	}
	return w.with(views, w.kept)
}

// picker chooses places of a view, given what another view has there.
type picker func(view, other any) bool

func differs(view, other any) bool { return !equal(view, other) }

// withoutUnwritten returns the views, with that of v less the defaults which nobody wrote, at the places that are picked.
func (w *Whole) withoutUnwritten(v *version, other Content, pick picker) []Content {
	views := w.allViews()
	view := views[v.index]
	// Finding out who wrote what takes conversions, so first look whether any default is picked at all.
	if w.views == nil && v == w.origin || equal(v.shape.withoutPickedDefaults(view, absent, other, pick), view) {
		return views
	}
	written := w.converter.writtenAt(v, views, w.meta)
	views = slices.Clone(views)
	views[v.index] = v.shape.withoutPickedDefaults(view, written, other, pick).(Content)
	return views
}

// withoutPickedDefaults returns view without each picked default that written lacks and other has a value for.
func (s *shape) withoutPickedDefaults(view, written, other any, pick picker) any {
	switch {
	case s == nil || !s.hasDefaults || other == absent || !pick(view, other):
		return view
	case written == absent && s.showsDefault(view):
		return absent
	}
	switch view := view.(type) {
	case map[string]any:
		edited := edit{fields: view}
		for name, value := range view {
			if rest := s.field(name).withoutPickedDefaults(value, fieldOf(written, name), fieldOf(other, name), pick); !equal(rest, value) {
				edited.set(name, rest)
			}
		}
		return edited.result()
	case []any:
		if !s.items.hasDefaults {
			return view
		}
		writtenItems, _ := written.([]any)
		items := slices.Clone(view)
		for i, otherItem := range s.draftsOf(other, view) {
			writtenItem := absent
			if i < len(writtenItems) {
				writtenItem = writtenItems[i]
			}
			if rest := s.items.withoutPickedDefaults(view[i], writtenItem, otherItem, pick); rest != absent {
				items[i] = rest
			}
		}
		return items
	}
	return view
}
