package fieldmap

import (
	"fmt"
	"slices"

	"github.com/strata/strata/internal/objectpath"
)

// collection is a list, or a map that is a list at the other version.
type collection struct {
	path    objectpath.Path
	isMap   bool
	members []member
}

func newCollection(path objectpath.Path, value any) collection {
	_, isMap := value.(map[string]any)
	return collection{path: slices.Clip(slices.Clone(path)), isMap: isMap, members: membersOf(value)}
}

// keyPlace is where each member of a collection has one of its keys.
type keyPlace struct {
	// isName is set for the name of a map's entry.
	isName bool
	// within leads from an item to the key. It is empty for an item that is its own key.
	within objectpath.Path
}

// in returns a member's key, or nil.
func (k keyPlace) in(m member) any {
	if k.isName {
		return m.segment.Name
	}
	value := m.value
	for _, segment := range k.within {
		fields, _ := value.(map[string]any)
		value = fields[segment.Name]
	}
	switch value.(type) {
	case map[string]any, []any:
		return nil
	}
	return value
}

// keyPlaces returns what identifies a member at the collection's own version.
func (c collection) keyPlaces(keysOf func(objectpath.Path) []string) []keyPlace {
	if c.isMap {
		return []keyPlace{{isName: true}}
	}
	places := []keyPlace{{}}
	for _, name := range keysOf(c.path) {
		places = append(places, keyPlace{within: objectpath.Path{{Name: name}}})
	}
	return places
}

func (c collection) has(k keyPlace) bool {
	return slices.ContainsFunc(c.members, func(m member) bool { return k.in(m) != nil })
}

// followKey finds a key of one collection's members in the members of another.
func (r Route) followKey(k keyPlace, from, to collection) (_ keyPlace, _ tracedPath, found bool) {
	start, member := tracedPath{}, objectpath.Item(anyPosition)
	if k.isName {
		start.part, member = entryKey, objectpath.Segment{}
	}
	start.segments = startTrace(slices.Concat(from.path, objectpath.Path{member}, k.within))
	t, depth := r.trace(start), len(to.path)
	if t.dropped || len(t.segments) <= depth || t.segments[depth].origin != len(from.path) {
		return keyPlace{}, t, false
	}
	there := keyPlace{isName: t.part == entryKey}
	for _, h := range t.segments[depth+1:] {
		there.within = append(there.within, h.Segment)
	}
	return there, t, t.part == entryKey || t.part == entryValue
}

// key is a field that identifies members, and that both collections show.
type key struct {
	from, to    keyPlace
	there, back tracedPath
}

// sharedKeys are the keys that two collections have in common. computed is set if there is another key, whose values cannot be compared.
type sharedKeys struct {
	keys     []key
	computed bool
}

// sharedKeys takes the keys of both ends, as either may be the only one to have any.
func (m *matcher) sharedKeys(from, to collection) (id sharedKeys) {
	places := from.keyPlaces(m.route.FromKeys)
	for _, k := range to.keyPlaces(m.route.ToKeys) {
		if here, t, found := m.back.followKey(k, to, from); t.converted {
			id.computed = id.computed || to.has(k)
		} else if found {
			places = append(places, here)
		}
	}
	for _, here := range places {
		if !from.has(here) {
			continue
		}
		if there, t, found := m.route.followKey(here, from, to); t.converted {
			id.computed = true
		} else if found && to.has(there) {
			_, back, _ := m.back.followKey(there, to, from)
			id.keys = append(id.keys, key{from: here, to: there, there: t, back: back})
		}
	}
	return id
}

// agree reports whether no key tells two members apart. One version may lack a key that the other defaults.
func (id sharedKeys) agree(from, to member) bool {
	return !slices.ContainsFunc(id.keys, func(k key) bool {
		a, b := k.from.in(from), k.to.in(to)
		return a != nil && b != nil && fmt.Sprint(k.there.respell(a)) != fmt.Sprint(b) && fmt.Sprint(k.back.respell(b)) != fmt.Sprint(a)
	})
}

func (id sharedKeys) text(valueOf func(key) any) string {
	var text []byte
	for _, k := range id.keys {
		text = fmt.Appendf(text, "%v\x00", valueOf(k))
	}
	return string(text)
}

// pairing gives the members of one collection their partners in another.
type pairing struct {
	// path is that of the other collection.
	path     objectpath.Path
	partners map[objectpath.Segment]member
	// inDoubt is set if members without a partner may yet have one, under a key that is computed.
	inDoubt bool
}

// maxLookAhead bounds how many unpaired members of one side pair tries for each unpaired member of the other.
const maxLookAhead = 32

// pair joins members with equal keys, and then those that are left if they agree.
// Among equals it goes by order, so lists without keys are paired by position.
func pair(from, to collection, id sharedKeys) *pairing {
	p := &pairing{path: to.path, partners: make(map[objectpath.Segment]member, len(from.members))}
	if p.inDoubt = id.computed && len(from.members) != len(to.members); p.inDoubt {
		return p
	}
	waiting := map[string][]int{}
	for i, m := range to.members {
		text := id.text(func(k key) any { return k.to.in(m) })
		waiting[text] = append(waiting[text], i)
	}
	taken := make([]bool, len(to.members))
	var unpaired, free []member
	for _, m := range from.members {
		text := id.text(func(k key) any { return k.there.respell(k.from.in(m)) })
		if equals := waiting[text]; len(equals) > 0 {
			p.partners[m.segment], taken[equals[0]], waiting[text] = to.members[equals[0]], true, equals[1:]
		} else {
			unpaired = append(unpaired, m)
		}
	}
	for i, m := range to.members {
		if !taken[i] {
			free = append(free, m)
		}
	}
	for _, m := range unpaired {
		if i := slices.IndexFunc(free[:min(len(free), maxLookAhead)], func(other member) bool { return id.agree(m, other) }); i >= 0 {
			p.partners[m.segment] = free[i]
			copy(free[1:], free[:i])
			free = free[1:]
		}
	}
	return p
}
