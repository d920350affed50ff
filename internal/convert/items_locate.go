package convert

import "slices"

// locate pairs the items that conversion gives with those of the view that they stand for:
//
//	converted   [{k: a}, {k: b}]
//	view        [{k: b, h: 1}, {hidden item}, {k: a, h: 2}]
//	positions   [2, 0]
//
// It tries the list's keys, then items that hold all that the converted one has, then
// items that differ from it only in spellings and defaults. It pairs the rest in order.

// maxComparisons bounds the search for items that are out of order. Past it they are paired in order.
const maxComparisons = 1 << 14

// locate returns the position in view of each converted item. derived is absent where the version cannot
// show an item. The result is unpaired there, and where the view has no item left.
func (s *fieldSchema) locate(derived, view []any) []int {
	positions := slices.Repeat([]int{unpaired}, len(derived))
	taken := make([]bool, len(view))
	if s.itemKeys != nil {
		s.locateByKeys(derived, view, positions, taken)
	}
	var sought, free []int
	for i, item := range derived {
		if item != absent && positions[i] == unpaired {
			sought = append(sought, i)
		}
	}
	for k := range view {
		if !taken[k] {
			free = append(free, k)
		}
	}
	inPlace := func(exact bool) bool {
		return len(sought) == len(free) && slices.EqualFunc(sought, free, func(i, k int) bool { return s.items.covers(view[k], derived[i], exact) })
	}
	if s.converted || !inPlace(true) {
		budget := maxComparisons + 4*len(view)
		search := func(exact bool) (foundAll bool) {
			start, foundAll := 0, true
			for _, i := range sought {
				for n := 0; n < len(free) && positions[i] == unpaired && budget > 0; n++ {
					at := (start + n) % len(free)
					if k := free[at]; !taken[k] && s.items.covers(view[k], derived[i], exact) {
						positions[i], taken[k], start = k, true, at+1
					}
					budget--
				}
				foundAll = foundAll && positions[i] != unpaired
			}
			return foundAll
		}
		switch {
		case search(true):
		case s.converted || !inPlace(false):
			search(false)
		default:
			// The items differ only in their spellings, so a match elsewhere in the list was chance.
			for n, i := range sought {
				positions[i], taken[free[n]] = free[n], true
			}
		}
	}
	free = slices.DeleteFunc(free, func(k int) bool { return taken[k] })
	for _, i := range sought {
		if positions[i] == unpaired && len(free) > 0 {
			positions[i], free = free[0], free[1:]
		}
	}
	return positions
}

func (s *fieldSchema) locateByKeys(derived, view []any, positions []int, taken []bool) {
	inView := unpairedByID(s.keysOf(view), slices.Repeat([]int{unpaired}, len(view)))
	for key, items := range unpairedByID(s.keysOf(derived), positions) {
		if key != "" && len(items) == 1 && len(inView[key]) == 1 {
			positions[items[0]], taken[inView[key][0]] = inView[key][0], true
		}
	}
}

// covers reports whether view could be what derived stands for, as it holds all of it and perhaps more.
// Unless exact is set, it may also have other spellings, and other values where derived has defaults.
func (s *fieldSchema) covers(view, derived any, exact bool) bool {
	if fields, ok := s.rerouted(derived, view).(map[string]any); ok {
		inView, ok := view.(map[string]any)
		for name, child := range fields {
			if ok = ok && s.field(name).covers(get(inView, name), child, exact); !ok {
				break
			}
		}
		return ok
	}
	if equal(view, derived) {
		return true
	}
	_, isList := derived.([]any)
	return !exact && (isList || view == absent || s.converted || equal(derived, s.defaultValue()))
}

// holdsHidden reports whether view has more than derived, apart from spellings.
func (s *fieldSchema) holdsHidden(view, derived any) bool {
	if view == absent || equal(view, derived) {
		return false
	}
	if fields, ok := view.(map[string]any); ok {
		known, ok := s.rerouted(derived, view).(map[string]any)
		for name, child := range fields {
			if s.field(name).holdsHidden(child, get(known, name)) {
				return true
			}
		}
		return !ok
	}
	if items, ok := view.([]any); ok {
		known, ok := derived.([]any)
		if !ok || s == nil || len(items) > len(known) {
			return true
		}
		for i, position := range s.locate(known, items) {
			if position != unpaired && s.items.holdsHidden(items[position], known[i]) {
				return true
			}
		}
		return false
	}
	if s != nil && s.text != nil {
		return s.text.holdsHidden(view, derived)
	}
	return s == nil || !s.converted || derived == absent || s.insideConverted && equal(derived, s.defaultValue())
}

// draftsOf returns, for each item of a view, the item of a draft that stands for it, or absent.
func (s *fieldSchema) draftsOf(draft any, view []any) []any {
	drafts, _ := itemsOf(s.resolveSkipped(draft))
	derived, _ := s.conformItems(drafts)
	found := slices.Repeat([]any{absent}, len(view))
	for i, position := range s.locate(derived, view) {
		if position != unpaired {
			found[position] = drafts[i]
		}
	}
	return found
}
