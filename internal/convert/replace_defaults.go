package convert

import "slices"

// A write that changes a two-sided default must set the rule's from. The merge pass misses that if the way back
// gives the same for the default and for the new value. With {from: .minutes, to: .seconds, default: 60}:
//
//	before     v1 {}             v2 {seconds: 60}
//	merged     v1 {}             v2 {seconds: 90}, as both drafts are {minutes: 1}
//	repaired   v1 {minutes: 1}   v2 {seconds: 90}
//
// Without the repair, the object would look as if 90 were a spelling of no value, which an import drops.

// setSourcesOfChangedDefaults repairs the views of a Whole that Replace has just merged. old are the views before the write.
func (w *Whole) setSourcesOfChangedDefaults(old []Content) {
	for _, e := range w.origin.outward {
		if !e.back.hasTwoSidedDefault() {
			continue
		}
		near, far := w.views[e.from.index], w.views[e.to.index]
		draft, _ := e.back.run(far, far, w.meta, false)
		unset := e.from.root.withoutChangedDefaults(near, draft, old[e.from.index]).(Content)
		if equalFields(unset, near) {
			continue
		}
		// Write the values once more, now over a view that lacks them, to the versions beyond this edge.
		beyond := make([]Content, len(w.views))
		for _, v := range w.converter.versions {
			if slices.Contains(w.converter.route(e.from, v), e) {
				beyond[v.index] = w.views[v.index]
			}
		}
		beyond[e.from.index] = unset
		repaired, _, errs := w.converter.propagateWrite(beyond, w.meta, e.from, near, w.meta)
		for i, view := range repaired {
			if view != nil && errs == nil {
				w.views[i] = view
			}
		}
	}
}

// withoutChangedDefaults returns view without each scalar that differs both from old and from a two-sided default in draft.
func (s *fieldSchema) withoutChangedDefaults(view, draft, old any) any {
	if s == nil || isPlain(draft) || equal(view, old) {
		return view
	}
	// The schema's own default is what a version shows of a field that the write has removed.
	if isTwoSidedDefault(draft) && isScalar(view) && !equal(view, unwrapTwoSidedDefault(draft)) && !s.showsDefault(view) {
		return absent
	}
	switch view := view.(type) {
	case map[string]any:
		edited := mapEditor{fields: view}
		for name, value := range view {
			edited.update(name, s.field(name).withoutChangedDefaults(value, fieldOf(draft, name), fieldOf(old, name)))
		}
		return edited.result()
	case []any:
		items, olds := slices.Clone(view), s.draftsOf(old, view)
		for i, itemDraft := range s.draftsOf(draft, view) {
			if rest := s.items.withoutChangedDefaults(view[i], itemDraft, olds[i]); rest != absent {
				items[i] = rest
			}
		}
		return items
	}
	return view
}
