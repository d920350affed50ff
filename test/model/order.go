package model

import "slices"

// common returns the items of one list that are in another too.
func common(items, others []place) []place {
	return slices.DeleteFunc(slices.Clone(items), func(item place) bool { return !slices.Contains(others, item) })
}

func sameOrder(one, other []place) bool { return slices.Equal(common(one, other), common(other, one)) }

// checkOrder holds the items of each list to one order at all versions, which only a write of that list changes.
// Open: where hidden items stand among those that such a write sends.
func (s *step) checkOrder(sent view) *Failure {
	for _, v := range s.versions() {
		for _, list := range s.after.views[v].places() {
			items, old := s.after.views[v].order[list], s.before.views[v].order[list]
			if len(items) < 2 {
				continue
			}
			for _, w := range s.versions() {
				if !sameOrder(items, s.after.views[w].order[list]) {
					return failf("order", "%s and %s order %s differently", versionName(v), versionName(w), s.describe(v, list))
				}
			}
			if v == s.writer && !sameOrder(items, sent.order[list]) {
				return failf("order", "%s of %s is not in the order that was sent", s.describe(v, list), versionName(v))
			}
			if s.writer != none {
				if written := s.after.views[s.writer].order[list]; !sameOrder(written, s.before.views[s.writer].order[list]) {
					old = slices.DeleteFunc(slices.Clone(old), func(item place) bool { return slices.Contains(written, item) })
				}
			}
			if !sameOrder(items, old) {
				return failf("order", "%s of %s changed the order of items that nobody reordered", s.describe(v, list), versionName(v))
			}
		}
	}
	return nil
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
