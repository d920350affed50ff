package convert

import "slices"

// A default that was only filled in is not a value: the other versions show nothing there, or defaults of
// their own. A write that changes it, or a part of it, gives the field its first value. So the merge must
// start from a view without that default, or it would pass on only the part that changed:
//
//	before      v1 {e: {host: g, port: 80}} by default   v2 {}
//	write v1    {e: {host: h, port: 80}}
//	after       v2 {e: {host: h, port: 80}}, and not {e: {host: h}}

// Affirm turns each default that a version shows, and that stated has too, into a written value, which every version then shows.
func (w *Whole) Affirm(version string, stated Content) *Whole {
	v := w.converter.version(version)
	before := w.withoutUnwritten(v, stated, func(_, _ any) bool { return true })
	if equalFields(before[v.index], w.At(version)) {
		return w
	}
	views, _, errs := w.converter.propagateWrite(before, w.meta, v, w.At(version), w.meta)
	if len(errs) > 0 {
		return w
	}
	return w.with(views, w.kept)
}

// pickFunc chooses fields of a view, given what another view has there.
type pickFunc func(view, other any) bool

func differs(view, other any) bool { return !equal(view, other) }

// withoutUnwritten returns the views, with the unwritten defaults removed from that of v at the fields that pick chooses.
func (w *Whole) withoutUnwritten(v *version, other Content, pick pickFunc) []Content {
	views := w.allViews()
	view := views[v.index]
	// Finding out who wrote what takes conversions, so first look whether any default is picked at all.
	if w.views == nil && v == w.origin || equal(v.root.withoutPickedDefaults(view, absent, other, pick), view) {
		return views
	}
	written := w.converter.writtenAt(v, views, w.meta)
	views = slices.Clone(views)
	views[v.index] = v.root.withoutPickedDefaults(view, written, other, pick).(Content)
	return views
}

// withoutPickedDefaults returns view without each picked default that written lacks and other has a value for.
func (s *fieldSchema) withoutPickedDefaults(view, written, other any, pick pickFunc) any {
	switch {
	case s == nil || !s.hasDefaults || other == absent || !pick(view, other):
		return view
	case written == absent && s.showsDefault(view):
		return absent
	}
	switch view := view.(type) {
	case map[string]any:
		edited := mapEditor{fields: view}
		for name, value := range view {
			edited.update(name, s.field(name).withoutPickedDefaults(value, fieldOf(written, name), fieldOf(other, name), pick))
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
