package convert

import "slices"

// Carriers in format 2, which etcd and the exports of earlier releases hold, patch drafts that come
// from a simpler overlay. In it a default counts like any value, and a hidden list item does not go on:
//
//	draft from v1   {verbs: [get, delete], ttl: 5}
//	view at v2      {verbs: [get], own: x, mode: Auto}
//	on to v3        {verbs: [get], ttl: 5, own: x, mode: Auto}
//
// Stored values are encoded and decoded by these drafts, so they must never change.

// overlayFormat2 returns view with each value of its draft that it cannot show added as a skipped value.
// A field that a version lacks is thus still one field in the versions on both sides of it.
func (s *fieldSchema) overlayFormat2(view, draft any) (source any, changed bool) {
	if s == nil || s.converted || s.sameAsSource && isPlain(draft) {
		return view, false
	}
	draft = s.resolveSkipped(draft)
	if fields, ok := view.(map[string]any); ok {
		drafts, _ := fieldsOf(draft)
		edited := mapEditor{fields: fields}
		for name, draft := range drafts {
			if source, changed := s.field(name).overlayFieldFormat2(get(fields, name), draft); changed {
				edited.set(name, source)
			}
		}
		if edited.copied {
			return &draftObject{fields: edited.fields}, true
		}
	}
	items, _ := view.([]any)
	if drafts, _ := itemsOf(draft); len(drafts) == len(items) {
		for i, draft := range drafts {
			if source, boarded := s.items.overlayFormat2(items[i], draft); boarded {
				if !changed {
					items, changed = slices.Clone(items), true
				}
				items[i] = source
			}
		}
	}
	if changed {
		return &draftList{items: items}, true
	}
	return view, false
}

func (s *fieldSchema) overlayFieldFormat2(view, draft any) (source any, changed bool) {
	value := withoutSkip(draft)
	if _, failed := value.(unconvertedValue); failed {
		return view, false
	}
	if s.fits(value) {
		return s.overlayFormat2(view, value)
	}
	if !equal(view, s.conformOrDefault(draft)) {
		return view, false
	}
	return skippedValue{value: value, substitute: view}, true
}
