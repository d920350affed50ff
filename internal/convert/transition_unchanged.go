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
		v.root.addNames(taken)
	}
	for i, v := range old.versions {
		if !v.root.grewInto(next.versions[i].root, taken) {
			return false
		}
		for n, e := range v.edges {
			if other := next.versions[i].edges[n]; e.to.name != other.to.name || e.function != nil || other.function != nil ||
				!e.fromRules.grewInto(other.fromRules, taken) || !e.toRules.grewInto(other.toRules, taken) {
				return false
			}
		}
	}
	return true
}

func (s *fieldSchema) addNames(names map[string]bool) {
	if s == nil || s == anySchema || s == noFieldsSchema {
		return
	}
	for name, field := range s.fields {
		names[name] = true
		field.addNames(names)
	}
	s.additional.addNames(names)
	s.items.addNames(names)
}

// grewInto reports whether next is the same schema, apart from new fields whose names are not taken.
func (s *fieldSchema) grewInto(next *fieldSchema, taken map[string]bool) bool {
	if s == nil || next == nil || s.hash == next.hash {
		return (s == nil) == (next == nil)
	}
	if s.typ != next.typ || s.nullable != next.nullable || s.int32 != next.int32 || !slices.Equal(s.listKeys, next.listKeys) ||
		!equal(s.enum, next.enum) || !equal(s.schemaDefault, next.schemaDefault) || s == anySchema || s == noFieldsSchema {
		return false
	}
	for name, field := range next.fields {
		if s.fields[name] == nil && (taken[name] || s.additional != nil || field.schemaDefault != nil) {
			return false
		}
	}
	for name, field := range s.fields {
		if !field.grewInto(next.fields[name], taken) {
			return false
		}
	}
	return s.additional.grewInto(next.additional, taken) && s.items.grewInto(next.items, taken)
}

// grewInto reports whether next has the same rules, apart from one-sided rules for new fields.
func (c *ruleTree) grewInto(next *ruleTree, taken map[string]bool) bool {
	if c == nil {
		c = &ruleTree{}
	}
	if next == nil || c.isNamed != next.isNamed || !equal(c.ruleDefault, next.ruleDefault) || (c.move == nil) != (next.move == nil) {
		return false
	}
	if c.move != nil && (c.move.signature != next.move.signature || c.move.layout != next.move.layout || !slices.Equal(c.move.from, next.move.from) || !slices.Equal(c.move.to, next.move.to)) {
		return false
	}
	for _, segment := range slices.AppendSeq(slices.Collect(maps.Keys(c.children)), maps.Keys(next.children)) {
		node := next.child(segment)
		isNew := c.child(segment) == nil && segment.Items == NoItems && !taken[segment.Name] && node.isNamed && node.move == nil && node.ruleDefault == nil && node.children == nil
		if !isNew && !c.child(segment).grewInto(node, taken) {
			return false
		}
	}
	return true
}
