package convert

import "slices"

// maxComparisons bounds the search for items that are out of order. Past it they are paired in order.
const maxComparisons = 1 << 14

// locate finds each converted item in the true list, which may have other items
// too, another order and other spellings. derived is absent where the version
// cannot show an item; the result is unpaired there, and where the view has no item left.
func (s *shape) locate(derived, view []any) []int {
	positions := slices.Repeat([]int{unpaired}, len(derived))
	taken := make([]bool, len(view))
	if s.identity != nil {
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

func (s *shape) locateByKeys(derived, view []any, positions []int, taken []bool) {
	inView := unpairedByID(s.keysOf(view), slices.Repeat([]int{unpaired}, len(view)))
	for key, items := range unpairedByID(s.keysOf(derived), positions) {
		if key != "" && len(items) == 1 && len(inView[key]) == 1 {
			positions[items[0]], taken[inView[key][0]] = inView[key][0], true
		}
	}
}

// covers reports whether view could be the true form of derived: it may have more.
// Unless exact, it may also differ in spellings and from defaults.
func (s *shape) covers(view, derived any, exact bool) bool {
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
	return !exact && (isList || view == absent || s.converted || equal(derived, s.fallback()))
}

// holdsHidden reports whether view has more than derived, apart from spellings.
func (s *shape) holdsHidden(view, derived any) bool {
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
	return s == nil || !s.converted || derived == absent || s.inner && equal(derived, s.fallback())
}
