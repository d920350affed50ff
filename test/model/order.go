package model

import "slices"

// common returns the items of one list that are in another too.
func common(items, others []place) []place {
	return slices.DeleteFunc(slices.Clone(items), func(item place) bool { return !slices.Contains(others, item) })
}

func sameOrder(one, other []place) bool { return slices.Equal(common(one, other), common(other, one)) }

// checkOrder compares the order of each list's items, at each version, with what docs/reference/rules.md says of it.
func (s *step) checkOrder(sent view) *Failure {
	for _, v := range s.versions() {
		for _, list := range s.after.views[v].places() {
			items := s.after.views[v].order[list]
			if len(items) < 2 {
				continue
			}
			if want := s.expectedOrder(v, list, sent); !sameOrder(items, want) {
				return failf("order", "%s of %s has the order %v, want %v", s.describe(v, list), versionName(v), items, want)
			}
			if s.writer == none && !s.hasOrderOfAnother(list, items) {
				return failf("order", "%s of %s has an order that no version had", s.describe(v, list), versionName(v))
			}
		}
	}
	return nil
}

// expectedOrder returns items in the order that a version must keep. It may have others, and lack some.
func (s *step) expectedOrder(v int, list place, sent view) []place {
	old := s.before.views[v].order[list]
	if s.writer == none {
		return old
	}
	if v == s.writer {
		// Open: where an apply puts the items that it does not name.
		return sent.order[list]
	}
	shown, written := s.before.views[s.writer].order[list], s.after.views[s.writer].order[list]
	if slices.Equal(common(shown, old), common(written, s.after.views[v].order[list])) {
		return old
	}
	// A hidden item stays behind the nearest item before it that both versions show.
	var anchor place
	behind := map[place][]place{}
	for _, item := range old {
		if slices.Contains(written, item) {
			anchor = item
		} else if !slices.Contains(shown, item) {
			behind[anchor] = append(behind[anchor], item)
		}
	}
	want := behind[""]
	for _, item := range written {
		want = append(append(want, item), behind[item]...)
	}
	return want
}

// hasOrderOfAnother reports whether items are in the order of some version that showed them all, if any did.
func (s *step) hasOrderOfAnother(list place, items []place) bool {
	showedAll := slices.DeleteFunc(slices.Clone(s.before.views), func(w view) bool { return len(common(items, w.order[list])) < len(items) })
	return len(showedAll) == 0 || slices.ContainsFunc(showedAll, func(w view) bool { return sameOrder(items, w.order[list]) })
}

// inDoubt reports whether a write leaves open which item of a list without keys is
// which. It is clear if the items that stay are unchanged and others only come or
// only go, or if one item is edited in its place.
func (a *api) inDoubt(v int, old, sent view) bool {
	for list, items := range sent.order {
		if f := list.field(); a.fields[f].kind != objectList || a.hasKeys(f) {
			continue
		}
		stay, edited := common(items, old.order[list]), 0
		for _, item := range stay {
			if !a.sameAt(v, old, sent, item) {
				edited++
			}
		}
		comeAndGo := len(stay) < len(items) && len(stay) < len(old.order[list])
		if comeAndGo || edited > 1 || edited == 1 && !slices.Equal(items, old.order[list]) {
			return true
		}
	}
	return false
}
