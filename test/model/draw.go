package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// Case is an API and what is done to one object of it.
type Case struct {
	api *api
	// storage is the first storage version.
	storage    int
	operations []operation
	// onCRD leaves out the applies that state no value, which admission cannot tell from a PUT.
	onCRD bool
}

const operationsPerCase = 20

var managers = []string{"ann", "bob", "cy"}

type dice struct{ *rand.Rand }

func (d dice) percent(n int) bool { return d.IntN(100) < n }

func oneOf[T any](d dice, choices []T) T { return choices[d.IntN(len(choices))] }

// Draw returns the case of a seed.
func Draw(seed uint64) Case {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	a := d.api()
	for !a.expressible() {
		a = d.api()
	}
	c := Case{api: a, storage: oneOf(d, a.versions())}
	for range operationsPerCase {
		c.operations = append(c.operations, d.operation(a))
	}
	return c
}

// OnARealCRD returns the case without the operations that change the files or the storage version.
func (c Case) OnARealCRD() Case {
	c.onCRD = true
	c.operations = slices.DeleteFunc(slices.Clone(c.operations), func(op operation) bool { return !op.verb.isWrite() && op.verb != migrate })
	return c
}

// Files returns the CRD and the Conversion that the case begins with.
func (c Case) Files() string { return c.api.files(c.storage) }

func (d dice) api() *api {
	versions := 2 + d.IntN(5)
	a := &api{live: slices.Repeat([]bool{true}, versions), hub: none, verbose: d.percent(25)}
	a.live[versions-1] = versions == 2 || d.percent(75)
	if d.percent(25) {
		a.reversed = d.Uint()
	}
	for _, name := range []string{"spec", "status"} {
		a.fields = append(a.fields, field{kind: object, at: slices.Repeat([]shape{{has: true, name: name, parent: none}}, versions)})
	}
	for range 3 + d.IntN(6) {
		d.addField(a)
	}
	return a
}

func (d dice) addField(a *api) {
	parents := []int{specField, specField, specField, statusField}
	for f := statusField + 1; f < len(a.fields); f++ {
		if kind := a.fields[f].kind; kind == object || kind == objectList {
			parents = append(parents, f, f, f)
		}
	}
	parent := oneOf(d, parents)
	switch n := d.IntN(100); {
	case n < 18:
		d.evolve(a, field{kind: object}, "obj", parent)
	case n < 30:
		d.evolve(a, field{kind: scalarList, flavour: oneOf(d, []*flavour{textFlavour, enumFlavour, enumFlavour})}, "set", parent)
	case n < 46 && len(a.listsAround(parent)) == 0:
		keyless, key := d.percent(20), textFlavour
		if !keyless && d.percent(30) {
			key = enumFlavour
		}
		d.evolve(a, field{kind: objectList, keyless: keyless}, "list", parent)
		d.evolve(a, field{kind: scalar, flavour: key, isKey: true}, "key", len(a.fields)-1)
	default:
		flavour := oneOf(d, flavours)
		// Both are a string at some versions and an object at others.
		if flavour == addressFlavour && len(a.fields)%2 == 1 {
			flavour = settingsFlavour
		}
		d.evolve(a, field{kind: scalar, flavour: flavour, rewritten: d.percent(30), hasSpare: len(a.fields)%3 == 0}, flavour.name, parent)
	}
}

// evolve adds a field, and draws its shape at each version from that at the one before.
func (d dice) evolve(a *api, added field, stem string, parent int) {
	f := len(a.fields)
	stem = fmt.Sprint(stem, f)
	homes := a.homes(parent)
	added.at = make([]shape, len(a.live))
	a.fields = append(a.fields, added)

	s := shape{name: stem, parent: parent, granular: a.isList(f) && !added.keyless && d.percent(60)}
	if added.flavour != nil {
		s.form = d.IntN(len(added.flavour.forms))
	}
	spellings, presence := enumNames, oneOf(d, []int{100, 80, 60})
	for v := range a.live {
		previous, suffix := s, string(rune('a'+v))
		s.has = added.isKey || d.percent(presence)
		if previous.has && s.has {
			if d.percent(20) {
				s.name = oneOf(d, []string{stem, stem + suffix, stem + suffix})
			}
			if home := oneOf(d, homes); !added.isKey && a.has(v, home) && (d.percent(25) || !a.has(v, s.parent)) {
				s.parent = home
			}
			if added.flavour != nil && d.percent(45) {
				s.form = d.IntN(len(added.flavour.forms))
			}
		}
		if s.has = s.has && a.has(v, s.parent); !s.has {
			s.name, s.parent, s.form = previous.name, previous.parent, previous.form
		}
		if a.isList(f) && !added.keyless && d.percent(30) {
			s.granular = !s.granular
		}
		if added.flavour == enumFlavour {
			certain, hasAll := d.IntN(len(enumNames)), added.isKey && a.isAtomicList(v, parent)
			for i := range enumNames {
				if s.enum[i] = ""; i != certain && !hasAll && d.percent(25) {
					continue
				}
				if previous.has && s.has && previous.enum[i] != "" && d.percent(12) {
					spellings[i] = enumNames[i] + suffix
				}
				s.enum[i] = spellings[i]
			}
		}
		added.at[v] = s
		if added.kind == scalar && !added.isKey && d.percent(25) {
			added.at[v].fallback = a.sample(v, f, d.IntN(3))
		}
	}
}

// homes returns the parents among which a field can move: those in the same section or item.
func (a *api) homes(parent int) (homes []int) {
	scope := func(f int) int {
		if a.isList(f) {
			return f
		}
		return slices.Max(append(a.listsAround(f), a.section(f)))
	}
	for f, field := range a.fields {
		if (field.kind == object || field.kind == objectList) && scope(f) == scope(parent) {
			homes = append(homes, f)
		}
	}
	return homes
}

var verbs = slices.Concat(
	slices.Repeat([]verb{apply}, 14), slices.Repeat([]verb{put, patch}, 5),
	slices.Repeat([]verb{store, retire, restoreFields, addVersion}, 2),
	[]verb{recreate, migrate, changeDefault, changeEnum, changeListType, rewriteRules, removeField},
)

func (d dice) operation(a *api) operation {
	op := operation{verb: oneOf(d, verbs), version: d.IntN(len(a.live)), field: d.drawnField(a), choice: d.IntN(1 << 16)}
	if !op.verb.isWrite() {
		return op
	}
	op.manager, op.force, op.afresh, op.bare = oneOf(d, managers), d.percent(30), d.percent(35), d.percent(50)
	op.status = op.verb != recreate && a.section(op.field) == statusField
	for range d.IntN(6) {
		e := edit{field: d.drawnField(a), sample: d.IntN(60), remove: d.percent(22), share: d.percent(25), inFront: d.percent(30)}
		if d.percent(2) {
			e.field = a.section(e.field)
		}
		for i := range e.keys {
			e.keys[i] = d.IntN(3)
		}
		e.wholeList = d.percent(20)
		op.edits = append(op.edits, e)
	}
	return op
}

func (d dice) drawnField(a *api) int { return statusField + 1 + d.IntN(len(a.fields)-statusField-1) }
