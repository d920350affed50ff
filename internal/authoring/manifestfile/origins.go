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

// located is a value and its path in a document.
type located struct {
	path string
	// name is empty for an item.
	name  string
	value any
}

func (s located) field(name string) located {
	return located{s.path + objectpath.SpellName(name), name, valueAt(s.value, objectpath.Path{{Name: name}})}
}

func (s located) item(i int) located { return s.at(objectpath.Path{objectpath.Item(i)}) }

func (s located) at(path objectpath.Path) located {
	return located{path: s.path + path.String(), value: valueAt(s.value, path)}
}

// follow adds the origins in one object, as far as its kind's rules tell them, and guesses the rest.
func (o origins) follow(route fieldmap.Route, path string, before, after map[string]any) {
	source, target := located{path: path, value: before}, located{path: path, value: after}
	if o[path] = path; route.InGo() {
		o.guess(source, target)
		return
	}
	targets, guessed := map[string]located{}, map[string]bool{}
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
func (o origins) guess(source, target located) {
	left, arrived := map[string][]located{}, map[string][]located{}
	var align func(from, to located)
	align = func(from, to located) {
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

func byName(values []located) map[string][]located {
	named := map[string][]located{}
	for _, s := range values {
		named[s.name] = append(named[s.name], s)
	}
	return named
}

// addTo files a field, and the fields in it, under their values.
func (s located) addTo(byValue map[string][]located) {
	byValue[fingerprint(s.value)] = append(byValue[fingerprint(s.value)], s)
	fields, _ := s.value.(map[string]any)
	for name := range fields {
		s.field(name).addTo(byValue)
	}
}

// guessItems pairs items by their names or values, and the rest by position if the list has kept its length.
func (o origins) guessItems(from, to located) {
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

// valueAt returns unset if there is nothing at the path.
func valueAt(value any, path objectpath.Path) any {
	for _, segment := range path {
		fields, _ := value.(map[string]any)
		items, _ := value.([]any)
		if field, found := fields[segment.Name]; found && segment.Items == objectpath.NoItems {
			value = field
		} else if segment.Items == objectpath.OneItem && segment.Position < len(items) {
			value = items[segment.Position]
		} else {
			return unset{}
		}
	}
	return value
}

type unset struct{}
