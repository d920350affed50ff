package convert

import "slices"

// A default that a version only shows is no value: the other versions show nothing
// there, or defaults of their own. It becomes one when a client states it, or edits a
// part of it. For the merge, the view before that write is then the one without the default.

// Affirm returns the object with a value in place of each default that a version
// shows and that stated has too, as an applied configuration does.
func (w *Whole) Affirm(version string, stated Content) *Whole {
	v := w.converter.version(version)
	if w.views == nil && v == w.origin {
		return w
	}
	before, changed := w.withoutUnwritten(v, unwrittenFilter{other: stated, stated: true})
	if !changed {
		return w
	}
	views, _, errs := w.converter.spread(before, w.meta, v, w.At(version), w.meta)
	if len(errs) > 0 {
		return w
	}
	return w.with(views, w.kept)
}

// withoutUnwritten returns the views, with that of v less the defaults which the filter picks and nobody wrote.
func (w *Whole) withoutUnwritten(v *version, f unwrittenFilter) (views []Content, changed bool) {
	views = w.allViews()
	// Finding out who wrote what takes conversions, so first look whether anything is in question.
	if f.written = absent; equal(f.apply(v.shape, views[v.index]), views[v.index]) {
		return views, false
	}
	f.written = w.converter.writtenAt(v, views, w.meta)
	view := f.apply(v.shape, views[v.index]).(Content)
	if equalFields(view, views[v.index]) {
		return views, false
	}
	views = slices.Clone(views)
	views[v.index] = view
	return views, true
}

// unwrittenFilter is at one place of a view. written is that place without the defaults that nobody wrote.
type unwrittenFilter struct {
	written, other any
	// stated picks the defaults that other has too. Otherwise it picks the objects and lists that other has changed.
	stated bool
}

func (f unwrittenFilter) apply(s *shape, view any) any {
	switch {
	case s == nil || !s.hasDefaults(f.stated) || f.other == absent || !f.stated && (isScalar(view) || equal(view, f.other)):
		return view
	case f.written == absent && s.showsDefault(view):
		return absent
	}
	switch view := view.(type) {
	case map[string]any:
		edited := edit{fields: view}
		for name, value := range view {
			below := unwrittenFilter{written: fieldOf(f.written, name), other: fieldOf(f.other, name), stated: f.stated}
			if rest := below.apply(s.field(name), value); !equal(rest, value) {
				edited.set(name, rest)
			}
		}
		return edited.result()
	case []any:
		if !s.items.hasDefaults(f.stated) {
			return view
		}
		written, _ := f.written.([]any)
		items := slices.Clone(view)
		for i, other := range s.draftsOf(f.other, view) {
			below := unwrittenFilter{written: absent, other: other, stated: f.stated}
			if i < len(written) {
				below.written = written[i]
			}
			if rest := below.apply(s.items, view[i]); rest != absent {
				items[i] = rest
			}
		}
		return items
	}
	return view
}

// hasDefaults reports whether the shape, or any beneath it, has a default that is an object or a list, or else a scalar if those count.
func (s *shape) hasDefaults(countScalars bool) bool {
	return s.defaultsComposite || countScalars && s.defaultsScalar
}
