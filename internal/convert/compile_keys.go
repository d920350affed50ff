package convert

import (
	"maps"
	"slices"
	"strings"
)

// keyedList is a list whose items some version or rule identifies.
type keyedList struct {
	version *version
	path    Path
	keys    []string
}

func (c *compiler) addKeys(e *edge, rule *Rule, s *fieldSchema) {
	line := rule.lineOf("keys")
	if s.typ != "array" || !s.items.is("object") {
		c.fail(line, e.from, rule.From, "keys is for a list of objects, and %s is %s at %s", rule.From, s.describe(), e.from.name)
		return
	}
	for _, key := range rule.Keys {
		if s.items.field(key) == nil {
			c.fail(line, e.from, rule.From, "the items of %s at %s have no field %q for keys%s",
				rule.From, e.from.name, key, didYouMean(strings.TrimPrefix(key, "."), slices.Collect(maps.Keys(s.items.fields))))
		}
	}
	c.keyed = append(c.keyed, keyedList{e.from, rule.From, rule.Keys})
}

func (s *fieldSchema) keyedLists(v *version, path Path, found []keyedList) []keyedList {
	if s.listKeys != nil {
		found = append(found, keyedList{v, slices.Clone(path), s.listKeys})
	}
	if s.typ == "array" {
		found = s.items.keyedLists(v, append(path, Segment{Items: EachItem}), found)
	}
	if s.typ == "object" && s.additional != nil {
		found = s.additional.keyedLists(v, append(path, anyKey), found)
	}
	for name, field := range s.fields {
		found = field.keyedLists(v, append(path, Segment{Name: name}), found)
	}
	return found
}

// anyKey stands for each key of a map, as no schema or rule names it.
var anyKey = Segment{Name: "\x00"}

// identifyItems sets the itemKeys of each list: the keys of its own schema, or else those that
// another version's schema gives it, or else those of a rule at any step.
func (c *Converter) identifyItems(ruled []keyedList) {
	var lists []keyedList
	for _, v := range c.versions {
		lists = v.root.keyedLists(v, nil, lists)
	}
	for _, l := range lists {
		l.identifyAt(l.version, nil)
	}
	for _, l := range append(lists, ruled...) {
		for _, v := range c.versions {
			l.identifyAt(v, c.route(l.version, v))
		}
	}
}

func (l keyedList) identifyAt(v *version, route []*edge) {
	var target *fieldSchema
	var identity []Path
	for _, key := range l.keys {
		path := slices.Concat(l.path, Path{{Items: EachItem}, {Name: key}})
		for _, e := range route {
			path = e.follow(path)
		}
		if lists := l.path.Count(EachItem); path.Count(EachItem) == lists+1 {
			list := path.UpToList(lists)
			if s := v.root.at(list); target == nil || s == target {
				target, identity = s, append(identity, path[len(list)+1:])
			}
		}
	}
	if target != nil && target.typ == "array" && target.itemKeys == nil && len(identity) == len(l.keys) {
		target.itemKeys = identity
	}
}
