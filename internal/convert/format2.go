package convert

import "slices"

// Format 2 is what etcd holds, and what exports of earlier releases have. Its
// patches apply to drafts that are made from each version's own view, in which a
// default counts like any value, and a hidden list item does not travel on. This
// file makes those drafts. It serves only to encode and decode, so it must never change.

// board returns view with, as passengers, the values of its draft that it cannot
// show. So a field that skips a version is still one field on both sides of the gap.
func (s *shape) board(view, draft any) (source any, changed bool) {
	if s == nil || s.converted || s.same && isPlain(draft) {
		return view, false
	}
	draft = s.alight(draft)
	if fields, ok := view.(map[string]any); ok {
		drafts, _ := fieldsOf(draft)
		edited := edit{fields: fields}
		for name, draft := range drafts {
			if source, changed := s.field(name).boardField(get(fields, name), draft); changed {
				edited.set(name, source)
			}
		}
		if edited.copied {
			return &object{fields: edited.fields}, true
		}
	}
	items, _ := view.([]any)
	if drafts, _ := itemsOf(draft); len(drafts) == len(items) {
		for i, draft := range drafts {
			if source, boarded := s.items.board(items[i], draft); boarded {
				if !changed {
					items, changed = slices.Clone(items), true
				}
				items[i] = source
			}
		}
	}
	if changed {
		return &list{items: items}, true
	}
	return view, false
}

func (s *shape) boardField(view, draft any) (source any, changed bool) {
	value := draft
	if p, ok := draft.(passenger); ok {
		value = p.value
	}
	if _, failed := value.(unconverted); failed {
		return view, false
	}
	if s.fits(value) {
		return s.board(view, value)
	}
	if !equal(view, s.show(draft)) {
		return view, false
	}
	return passenger{value: value, shown: view}, true
}
