package convert

import (
	"maps"
	"slices"
)

// onlyAddsNewFields reports whether two definitions differ only by fields that are
// new to every version and have no default. That is what most releases do, and it
// changes no view. In doubt the answer is no, which costs only time.
func onlyAddsNewFields(old, next *Converter) bool {
	if !slices.EqualFunc(old.versions, next.versions, func(a, b *version) bool { return a.name == b.name && len(a.edges) == len(b.edges) }) {
		return false
	}
	taken := map[string]bool{}
	for _, v := range old.versions {
		v.shape.addNames(taken)
	}
	for i, v := range old.versions {
		if !v.shape.grewInto(next.versions[i].shape, taken) {
			return false
		}
		for n, e := range v.edges {
			if other := next.versions[i].edges[n]; e.to.name != other.to.name || e.function != nil || other.function != nil ||
				!e.sources.grewInto(other.sources, taken) || !e.targets.grewInto(other.targets, taken) {
				return false
			}
		}
	}
	return true
}

func (s *shape) addNames(names map[string]bool) {
	if s == nil || s == anything || s == fieldless {
		return
	}
	for name, field := range s.fields {
		names[name] = true
		field.addNames(names)
	}
	s.others.addNames(names)
	s.items.addNames(names)
}

// grewInto reports whether next is the same shape, but for fields with names that are not taken.
func (s *shape) grewInto(next *shape, taken map[string]bool) bool {
	if s == nil || next == nil || s.hash == next.hash {
		return (s == nil) == (next == nil)
	}
	if s.typ != next.typ || s.nullable != next.nullable || s.int32 != next.int32 || !slices.Equal(s.listKeys, next.listKeys) ||
		!equal(s.enum, next.enum) || !equal(s.preset, next.preset) || s == anything || s == fieldless {
		return false
	}
	for name, field := range next.fields {
		if s.fields[name] == nil && (taken[name] || s.others != nil || field.preset != nil) {
			return false
		}
	}
	for name, field := range s.fields {
		if !field.grewInto(next.fields[name], taken) {
			return false
		}
	}
	return s.others.grewInto(next.others, taken) && s.items.grewInto(next.items, taken)
}

// grewInto reports whether next has the same rules, but for those that only say of a new field that it is on one side.
func (c *claims) grewInto(next *claims, taken map[string]bool) bool {
	if c == nil {
		c = &claims{}
	}
	if next == nil || c.ends != next.ends || !equal(c.arrival, next.arrival) || (c.move == nil) != (next.move == nil) {
		return false
	}
	if c.move != nil && (c.move.signature != next.move.signature || c.move.layout != next.move.layout || !slices.Equal(c.move.from, next.move.from) || !slices.Equal(c.move.to, next.move.to)) {
		return false
	}
	for _, segment := range slices.AppendSeq(slices.Collect(maps.Keys(c.children)), maps.Keys(next.children)) {
		claim := next.child(segment)
		isNew := c.child(segment) == nil && segment.Items == NoItems && !taken[segment.Name] && claim.ends && claim.move == nil && claim.arrival == nil && claim.children == nil
		if !isNew && !c.child(segment).grewInto(claim, taken) {
			return false
		}
	}
	return true
}
