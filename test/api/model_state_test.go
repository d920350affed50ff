package api

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The model knows nothing of conversion. It holds a value and a set of owners for
// each slot, and a table says where each version shows a slot, if it does.
type modelKind struct {
	resource schema.GroupResource
	name     string
	flags    []string
	versions []string
	// checkedAt are versions that together show every slot.
	checkedAt []string
	// skeleton has what the slots lie under, and what the founder keeps there, by version.
	skeleton map[string]string
	// unmodelled paths are left out of comparisons.
	unmodelled []string
	slots      map[string]slot
	lists      map[string]list
}

type slot struct {
	paths  map[string]string
	values []any
	// spelled has the values in the same order, for the versions that write them otherwise.
	spelled  map[string][]any
	defaults map[string]any
	// required slots belong to the founder, who never gives them up.
	required bool
	// mutable slots lie in nothing that can be pruned, so a webhook's value stays.
	mutable bool
}

// list is a list of items, each with a name and some slots of its own.
type list struct {
	paths map[string]string
	// key is the field that holds an item's name, and fixed what every item has beside it.
	key   string
	fixed object
	// fields have paths within the item.
	fields map[string]slot
	// pinned items belong to the skeleton, and stay ahead of the others.
	pinned int
	// atomic lists are left to PUT and patches.
	atomic bool
}

func (s slot) inStatus() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.paths)), func(path string) bool { return strings.HasPrefix(path, "status") })
}

func (s slot) spell(value any, version string) any {
	if i := slices.IndexFunc(s.values, func(v any) bool { return asJSON(v) == asJSON(value) }); i >= 0 && s.spelled[version] != nil {
		return s.spelled[version][i]
	}
	return value
}

// statement is what a write says, or all that the object holds. Values have the
// keys "SLOT", "LIST/ITEM" (true if it is there) and "LIST/ITEM/FIELD"; nil is absent.
type statement struct {
	values map[string]any
	// order has the names of each list's items.
	order map[string][]string
}

func newStatement() statement {
	return statement{values: map[string]any{}, order: map[string][]string{}}
}

// render sets what a statement says in base. A list that it has an order for is replaced.
func (k modelKind) render(base object, version string, s statement) object {
	for name, value := range s.values {
		if path := k.slots[name].paths[version]; path != "" {
			base = base.with(path, k.slots[name].spell(value, version))
		}
	}
	for name, order := range s.order {
		l := k.lists[name]
		if l.paths[version] == "" {
			continue
		}
		items := base.list(l.paths[version])[:l.pinned]
		for _, itemName := range order {
			item := object{l.key: itemName}
			maps.Copy(item, l.fixed)
			for field, part := range l.fields {
				if path := part.paths[version]; path != "" {
					item = item.with(path, s.values[name+"/"+itemName+"/"+field])
				}
			}
			items = append(items, item)
		}
		if len(items) == 0 {
			base = base.without(l.paths[version])
		} else {
			base = base.with(l.paths[version], items)
		}
	}
	return base
}

func (k modelKind) bare(version string) object {
	return pool(version, k.skeleton[version]).with("apiVersion", k.resource.Group+"/"+version).with("kind", k.name)
}

type model struct {
	modelKind
	statement
	owners map[string]map[string]bool
}

// write gives slots and items new values, nil among them, and their ownership to owner.
func (m *model) write(owner, version string, values map[string]any) {
	for name, value := range values {
		if value == nil {
			value = m.slots[name].defaults[version]
		}
		if asJSON(value) == asJSON(m.values[name]) {
			continue
		}
		m.values[name], m.owners[name] = value, map[string]bool{}
		if value != nil && owner != "" {
			m.owners[name][owner] = true
		}
	}
	// An item takes its fields with it, seen or not.
	for name := range m.values {
		if strings.Count(name, "/") == 2 && m.values[name[:strings.LastIndex(name, "/")]] == nil {
			delete(m.values, name)
			delete(m.owners, name)
		}
	}
}

func (m *model) update(version string, s statement) {
	m.write("an update", version, s.values)
	maps.Copy(m.order, s.order)
}

// apply reports whether the apply goes through. It lists items in the object's order, and new ones last.
func (m *model) apply(owner, version string, s statement, force bool) bool {
	for name, value := range s.values {
		others := len(m.owners[name])
		if m.owners[name][owner] {
			others--
		}
		if others > 0 && asJSON(value) != asJSON(m.values[name]) && !force {
			return false
		}
	}
	m.write(owner, version, s.values)
	pruned := map[string]any{}
	for name := range m.values {
		if _, claimed := s.values[name]; claimed {
			if m.owners[name] == nil {
				m.owners[name] = map[string]bool{}
			}
			m.owners[name][owner] = true
		} else if m.owners[name][owner] {
			if delete(m.owners[name], owner); len(m.owners[name]) == 0 {
				pruned[name] = nil
			}
		}
	}
	m.write("", version, pruned)
	for name := range m.lists {
		added := slices.DeleteFunc(slices.Clone(s.order[name]), func(item string) bool { return slices.Contains(m.order[name], item) })
		m.order[name] = slices.DeleteFunc(slices.Concat(m.order[name], added), func(item string) bool { return m.values[name+"/"+item] == nil })
	}
	return true
}

// withoutEmptyParents removes what the model has no slots for.
func withoutEmptyParents(content object) object {
	kept := object{}
	for name, value := range content {
		if fields, ok := value.(map[string]any); ok {
			if value = withoutEmptyParents(fields); len(value.(object)) == 0 {
				continue
			}
		}
		kept[name] = value
	}
	return kept
}
