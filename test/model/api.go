package model

import (
	"fmt"
	"slices"
)

// The first two fields of every API are its sections. none stands for no field or no version.
const (
	specField = iota
	statusField
	none = -1
)

type fieldKind int

const (
	scalar fieldKind = iota
	object
	scalarList
	objectList
)

// enumNames are the values that an enum can have, as its first version spells them.
var enumNames = [...]string{"Red", "Green", "Blue", "Pink"}

// field is one field through all versions. Its number is its index in api.fields.
type field struct {
	kind fieldKind
	// flavour is that of a scalar, or of a scalar list's items.
	flavour *flavour
	// isKey marks the field that names an item. It directly follows its list in api.fields.
	isKey bool
	// keyless marks a list that no schema and no rule gives a key.
	keyless bool
	// rewritten chooses the second of two ways to write the field's rules.
	rewritten bool
	// hasSpare gives a scalar a neighbour, so that its rules can have a list of paths or named paths.
	hasSpare bool
	at       []shape
}

// shape is a field at one version.
type shape struct {
	has bool
	// removed is set while the files leave out a field that the version once had.
	removed bool
	name    string
	// parent is an object, or the list in whose items the field is.
	parent int
	// form is an index into the flavour's forms.
	form int
	// enum has the version's spelling of each enum value, and "" for those that it lacks.
	enum [len(enumNames)]string
	// granular makes a list a set or a keyed list. Otherwise it is atomic.
	granular bool
	// fallback is the schema's default, or the zero value.
	fallback value
}

// api is one state of the files.
type api struct {
	fields []field
	// live tells which of the drawn versions the files have.
	live []bool
	// hub is the version that all steps join, or none for a chain.
	hub int
	// reversed has a bit for each step that is written from the newer version to the older.
	reversed uint
	// verbose adds the rules that change nothing.
	verbose bool
	// removedInTurn is set while the files lack fields that they lost at different times.
	removedInTurn bool
}

func versionName(v int) string { return fmt.Sprintf("v%d", v+1) }

func (a *api) clone() *api {
	c := *a
	c.live, c.fields = slices.Clone(a.live), slices.Clone(a.fields)
	for f := range c.fields {
		c.fields[f].at = slices.Clone(c.fields[f].at)
	}
	return &c
}

func (a *api) versions() (live []int) {
	for v, isLive := range a.live {
		if isLive {
			live = append(live, v)
		}
	}
	return live
}

func (a *api) shape(v, f int) *shape { return &a.fields[f].at[v] }

func (a *api) isList(f int) bool {
	return a.fields[f].kind == scalarList || a.fields[f].kind == objectList
}

func (a *api) isAtomicList(v, f int) bool { return a.isList(f) && !a.shape(v, f).granular }

// has reports whether a version's schema has a field.
func (a *api) has(v, f int) bool {
	s := a.shape(v, f)
	return s.has && !s.removed && (s.parent == none || a.has(v, s.parent))
}

func (a *api) children(v, parent int) (fields []int) {
	for f := parent + 1; f < len(a.fields); f++ {
		if a.shape(v, f).parent == parent && a.has(v, f) {
			fields = append(fields, f)
		}
	}
	return fields
}

// beneath reports whether a version puts a field anywhere beneath another.
func (a *api) beneath(v, f, ancestor int) bool {
	parent := a.shape(v, f).parent
	return parent != none && (parent == ancestor || a.beneath(v, parent, ancestor))
}

// nesting tells whether some of the versions that have or had a field put it beneath another, and whether all do.
func (a *api) nesting(f, ancestor int) (some, all bool) {
	all = true
	for v, s := range a.fields[f].at {
		if s.has {
			beneath := a.beneath(v, f, ancestor)
			some, all = some || beneath, all && beneath
		}
	}
	return some, some && all
}

// isWrapper reports whether some move leads into or out of an object. Such an
// object is no fact: it is there for the sake of its fields.
func (a *api) isWrapper(f int) bool {
	for child := f + 1; child < len(a.fields) && a.fields[f].kind == object; child++ {
		if some, all := a.nesting(child, f); some && !all {
			return true
		}
	}
	return false
}

// listsAround returns the lists in whose items a field is, outermost first.
func (a *api) listsAround(f int) []int {
	parent := a.shape(0, f).parent
	switch {
	case parent == none:
		return nil
	case a.isList(parent):
		return append(a.listsAround(parent), parent)
	}
	return a.listsAround(parent)
}

func (a *api) section(f int) int {
	if parent := a.shape(0, f).parent; parent != none {
		return a.section(parent)
	}
	return f
}

// keyField returns the field whose values name a list's items.
func (a *api) keyField(list int) int {
	if a.fields[list].kind == objectList {
		return list + 1
	}
	return list
}

// steps returns the pairs of versions that the Conversion joins.
func (a *api) steps() (steps [][2]int) {
	live := a.versions()
	for i, v := range live {
		if a.hub == none && i > 0 {
			steps = append(steps, [2]int{live[i-1], v})
		} else if a.hub != none && v != a.hub {
			steps = append(steps, [2]int{min(v, a.hub), max(v, a.hub)})
		}
	}
	return steps
}

// between returns the versions that the steps pass on the way from v to the later w.
func (a *api) between(v, w int) []int {
	switch a.hub {
	case none:
		return slices.DeleteFunc(a.versions(), func(u int) bool { return u <= v || u >= w })
	case v, w:
		return nil
	}
	return []int{a.hub}
}

func (a *api) keyedInSchema(list int) bool {
	return slices.ContainsFunc(a.versions(), func(v int) bool { return a.has(v, list) && a.shape(v, list).granular })
}

// keysStep returns the index of the step whose rule gives a list its keys, or none.
func (a *api) keysStep(list int) int {
	if f := a.fields[list]; f.kind != objectList || f.keyless || a.keyedInSchema(list) {
		return none
	}
	return slices.IndexFunc(a.steps(), func(step [2]int) bool { return a.has(step[0], list) && a.has(step[1], list) })
}

func (a *api) hasKeys(list int) bool { return a.keyedInSchema(list) || a.keysStep(list) != none }

// expressible reports whether rules can say all that the API means. A rule names
// only what both of its versions have, so nothing can change where it is missing.
func (a *api) expressible() bool {
	live := a.versions()
	if len(live) == 0 || a.hub != none && !a.live[a.hub] {
		return false
	}
	for f, field := range a.fields {
		for i, v := range live {
			if !a.has(v, f) {
				continue
			}
			// An atomic list would show an item without its key, and the model knows items by their keys.
			if field.isKey && field.flavour == enumFlavour && a.isAtomicList(v, f-1) && slices.Contains(a.shape(v, f).enum[:], "") {
				return false
			}
			for _, w := range live[i+1:] {
				if a.has(w, f) && !a.passes(f, v, w) {
					return false
				}
			}
		}
	}
	return true
}

// passes reports whether a field and its enum values are the same on both sides of any gap between two versions.
func (a *api) passes(f, v, w int) bool {
	between, s, t := a.between(v, w), a.shape(v, f), a.shape(w, f)
	if len(between) == 0 {
		return true
	}
	for i := range enumNames {
		shown := slices.ContainsFunc(between, func(u int) bool { return a.has(u, f) && a.shape(u, f).enum[i] != "" })
		if !shown && s.enum[i] != "" && t.enum[i] != "" && s.enum[i] != t.enum[i] {
			return false
		}
	}
	return slices.ContainsFunc(between, func(u int) bool { return a.has(u, f) }) || s.name == t.name && s.parent == t.parent && s.form == t.form
}

// path returns a field's path at a version, as a rule spells it.
func (a *api) path(v, f int) string {
	s := a.shape(v, f)
	switch {
	case s.parent == none:
		return "." + s.name
	case a.isList(s.parent):
		return a.path(v, s.parent) + "[*]." + s.name
	}
	return a.path(v, s.parent) + "." + s.name
}
