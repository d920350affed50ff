package manifestfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/strata/strata/internal/fieldmap"
	"github.com/strata/strata/internal/objectpath"
)

// origins gives, for the path of a value in a converted document, the path at which it was written.
// Paths have the positions of items. A value that the conversion added has no entry.
type origins map[string]string

// spot is a value and its path in a document.
type spot struct {
	path string
	// name is empty for an item.
	name  string
	value any
}

func (s spot) field(name string) spot {
	return spot{s.path + objectpath.SpellName(name), name, valueAt(s.value, objectpath.Path{{Name: name}})}
}

func (s spot) item(i int) spot { return s.at(objectpath.Path{objectpath.Item(i)}) }

func (s spot) at(path objectpath.Path) spot {
	return spot{path: s.path + path.String(), value: valueAt(s.value, path)}
}

// follow adds the origins in one object, as far as its kind's rules tell them, and guesses the rest.
func (o origins) follow(route fieldmap.Route, path string, before, after map[string]any) {
	source, target := spot{path: path, value: before}, spot{path: path, value: after}
	if o[path] = path; route.InGo() {
		o.guess(source, target)
		return
	}
	targets, guessed := map[string]spot{}, map[string]bool{}
	route.Match(before, after, func(m fieldmap.Match) bool {
		from, parent := source.at(m.From), source.at(m.From[:len(m.From)-1])
		switch list, isPlaced := targets[parent.path]; {
		case m.Outcome == fieldmap.Same:
			// An entry of a map is matched with its item, and then with that item's value.
			if earlier, found := targets[from.path]; found && m.From[len(m.From)-1].Items == objectpath.NoItems {
				delete(o, earlier.path)
			}
			to := target.at(m.To)
			if targets[from.path], o[to.path] = to, from.path; m.Converted {
				o.guess(from, to)
			}
		case m.Outcome == fieldmap.Unknown && isPlaced && m.From[len(m.From)-1].Items != objectpath.NoItems && !guessed[parent.path]:
			guessed[parent.path] = true
			o.guess(parent, list)
		}
		return m.Outcome != fieldmap.Unknown
	})
}

// guess pairs the fields that keep their names, and then those that left and arrived with a value that no other has.
// It pairs no field of one list item with a field outside that item.
func (o origins) guess(source, target spot) {
	left, arrived := map[string][]spot{}, map[string][]spot{}
	var align func(from, to spot)
	align = func(from, to spot) {
		o[to.path] = from.path
		before, _ := from.value.(map[string]any)
		after, _ := to.value.(map[string]any)
		for name := range before {
			if _, stays := after[name]; stays {
				align(from.field(name), to.field(name))
			} else {
				from.field(name).addTo(left)
			}
		}
		for name := range after {
			if _, stayed := before[name]; !stayed {
				to.field(name).addTo(arrived)
			}
		}
		o.guessItems(from, to)
	}
	align(source, target)
	for _, value := range slices.Sorted(maps.Keys(left)) {
		from, to := left[value], arrived[value]
		if len(from) == 1 && len(to) == 1 {
			o.guess(from[0], to[0])
			continue
		}
		// Among equal values, only the name tells them apart.
		fromByName, toByName := byName(from), byName(to)
		for name, from := range fromByName {
			if to := toByName[name]; len(from) == 1 && len(to) == 1 {
				o.guess(from[0], to[0])
			}
		}
	}
}

func byName(spots []spot) map[string][]spot {
	named := map[string][]spot{}
	for _, s := range spots {
		named[s.name] = append(named[s.name], s)
	}
	return named
}

// addTo files a field, and the fields in it, under their values.
func (s spot) addTo(byValue map[string][]spot) {
	byValue[fingerprint(s.value)] = append(byValue[fingerprint(s.value)], s)
	fields, _ := s.value.(map[string]any)
	for name := range fields {
		s.field(name).addTo(byValue)
	}
}

// guessItems pairs items by their names or values, and the rest by position if the list has kept its length.
func (o origins) guessItems(from, to spot) {
	before, _ := from.value.([]any)
	after, _ := to.value.([]any)
	identity := func(item any) string {
		if fields, _ := item.(map[string]any); fields["name"] != nil {
			return fingerprint(fields["name"])
		}
		return fingerprint(item)
	}
	free, taken := map[string][]int{}, map[int]bool{}
	for i, item := range before {
		free[identity(item)] = append(free[identity(item)], i)
	}
	var unpaired []int
	for i, item := range after {
		if same := free[identity(item)]; len(same) > 0 {
			free[identity(item)], taken[same[0]] = same[1:], true
			o.guess(from.item(same[0]), to.item(i))
		} else {
			unpaired = append(unpaired, i)
		}
	}
	for _, i := range unpaired {
		if len(before) == len(after) && !taken[i] {
			o.guess(from.item(i), to.item(i))
		}
	}
}

// fingerprint ignores case, as a moved value often changes nothing else.
func fingerprint(value any) string { return strings.ToLower(fmt.Sprint(value)) }
