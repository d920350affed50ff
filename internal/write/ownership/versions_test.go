package ownership_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
)

// kindOf returns a kind whose versions v1, v2 and so on have the given properties
// in their spec. steps is the YAML of the Conversion's steps, without brackets.
func kindOf(t testing.TB, steps string, properties ...string) *kind.Kind {
	text := "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: things.example.com}\n" +
		"spec:\n  group: example.com\n  scope: Namespaced\n  names: {kind: Thing, plural: things}\n  versions:\n"
	for i, spec := range properties {
		text += fmt.Sprintf("  - {name: v%d, served: true, storage: %t, schema: {openAPIV3Schema: %s}}\n", i+1, i == 0, structOf("spec: "+structOf(spec)))
	}
	if steps != "" {
		text += "---\napiVersion: strata.dev/v1\nkind: Conversion\nmetadata: {name: things.example.com}\nspec: {steps: [" + steps + "]}\n"
	}
	file := filepath.Join(t.TempDir(), "things.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return must(must(crdfiles.Read(file)).Definitions[0].Kind())
}

const text, integer = "{type: string}", "{type: integer}"

func structOf(properties string) string { return "{type: object, properties: {" + properties + "}}" }
func atomicStruct(properties string) string {
	return "{type: object, x-kubernetes-map-type: atomic, properties: {" + properties + "}}"
}
func atomicList(item string) string { return "{type: array, items: " + item + "}" }
func setOf(item string) string {
	return "{type: array, x-kubernetes-list-type: set, items: " + item + "}"
}

func keyedList(key, properties string) string {
	return fmt.Sprintf("{type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [%s], items: {type: object, required: [%[1]s], properties: {%s}}}", key, properties)
}

func stepOf(from, to string, rules ...string) string {
	return fmt.Sprintf("{from: %s, to: %s, rules: [{%s}]}", from, to, strings.Join(rules, "}, {"))
}

const item = "name: " + text + ", port: " + integer

func TestWithdrawingAPartLeavesTheRestOfAnAtomicValue(t *testing.T) {
	for name, c := range map[string]struct{ atomic, granular, whole, part string }{
		"a keyed list":   {atomicList(structOf(item)), keyedList("name", item), "[{name: a}, {name: b, port: 1}]", "[{name: 'n'}]"},
		"a set":          {atomicList(text), setOf(text), "[a, b]", "['n']"},
		"a hidden item":  {atomicList(text), setOf("{type: string, enum: [b, 'n']}"), "[a]", "['n']"},
		"a struct":       {atomicStruct(item), structOf(item), "{name: a}", "{port: 1}"},
		"a nested list":  {atomicStruct("l: " + atomicList(text)), structOf("l: " + setOf(text)), "{l: [a]}", "{l: ['n']}"},
		"a map of texts": {"{type: object, x-kubernetes-map-type: atomic, additionalProperties: " + text + "}", "{type: object, additionalProperties: " + text + "}", "{a: x}", "{b: x}"},
	} {
		runScenarios(t, kindOf(t, stepOf(v1, v2, "from: .spec.f, to: .spec.g"), "f: "+c.atomic, "g: "+c.granular), map[string]scenario{
			name: {
				steps: []step{apply("a", v1, "spec: {f: "+c.whole+"}"), force("b", v2, "spec: {g: "+c.part+"}"), apply("b", v2, "")},
				want:  map[string]string{v1: "spec: {f: " + c.whole + "}"},
			},
		})
	}
	runScenarios(t, pipelines(), map[string]scenario{
		"a string": {
			steps: []step{founded, apply("a", v1, "spec: {schedule: '5 4 * * *'}"), force("b", v2, "spec: {schedule: {minute: '6'}}"), apply("b", v2, "")},
			want:  map[string]string{v1: atV1("schedule: '* 4 * * *'")},
		},
	})
	const defaulted = "name: " + text + ", port: {type: integer, default: 80}"
	runScenarios(t, kindOf(t, "", "f: "+structOf(item), "f: "+atomicStruct(item), "f: "+structOf(defaulted)), map[string]scenario{
		"but a default goes with its parent": {
			steps: []step{apply("a", v3, "spec: {f: {name: a}}"), apply("a", v1, "spec: {f: {name: a}}"), apply("a", v1, "")},
			want:  map[string]string{v1: ""},
		},
	})
}

func TestAListStaysForItemsThatItsVersionHides(t *testing.T) {
	lists := map[string]func(string) string{"a set": setOf, "an atomic list": atomicList}
	for name, listOf := range lists {
		for otherName, otherListOf := range lists {
			k := kindOf(t, "", "verbs: "+listOf("{type: string, enum: [get]}"), "verbs: "+otherListOf("{type: string, enum: [delete]}"))
			runScenarios(t, k, map[string]scenario{
				name + " beside " + otherName: {
					steps: []step{apply("b", v2, "spec: {verbs: [delete]}"), apply("a", v1, "spec: {verbs: [get]}"), apply("a", v1, "")},
					want:  map[string]string{v1: "spec: {verbs: []}", v2: "spec: {verbs: [delete]}"},
				},
			})
		}
	}
}

func TestAnAtomicObjectStaysForAFieldThatItsVersionHides(t *testing.T) {
	runScenarios(t, kindOf(t, "", "f: "+atomicStruct(item), "f: "+structOf("name: "+text+", note: "+text)), map[string]scenario{
		"and loses the rest": {
			steps: []step{apply("a", v1, "spec: {f: {name: x, port: 1}}"), apply("b", v2, "spec: {f: {note: z}}"), apply("a", v1, "")},
			want:  map[string]string{v1: "spec: {f: {}}", v2: "spec: {f: {note: z}}"},
		},
	})
}

func TestAParentThatAMovedManifestStillHasIsNotPruned(t *testing.T) {
	runScenarios(t, kindOf(t, "", "name: "+text+", port: {type: integer, default: 80}", item+", note: "+text), map[string]scenario{
		"so what nobody owns in it stays": {
			steps: []step{apply("a", v1, "spec: {name: a}"), apply("a", v2, "spec: {note: b}")},
			want:  map[string]string{v2: "spec: {note: b, port: 80}"},
		},
	})
}

func TestAnEmptyObjectInAnAtomicListIsPruned(t *testing.T) {
	const fields = "name: " + text + ", options: {type: object}"
	runScenarios(t, kindOf(t, "", "l: "+keyedList("name", fields), "l: "+atomicList(structOf(fields))), map[string]scenario{
		"from an item that stays": {
			steps: []step{apply("b", v1, "spec: {l: [{name: x}]}"), apply("a", v2, "spec: {l: [{name: x, options: {}}]}"), apply("a", v2, "")},
			want:  map[string]string{v1: "spec: {l: [{name: x}]}"},
		},
	})
}

func TestASetOfObjectsIsOwnedWhole(t *testing.T) {
	for name, element := range map[string]struct{ schema, a, b string }{
		"objects": {atomicStruct(item), "{name: a}", "{name: b}"},
		"lists":   {"{type: array, x-kubernetes-list-type: atomic, items: " + text + "}", "[a]", "[b]"},
	} {
		one, both := "spec: {l: ["+element.a+"]}", "spec: {l: ["+element.a+", "+element.b+"]}"
		runScenarios(t, kindOf(t, "", "l: "+atomicList(element.schema), "l: "+setOf(element.schema)), map[string]scenario{
			name: {
				steps: []step{
					apply("a", v1, one), apply("b", v2, one), apply("b", v2, both).conflicts(`"a"`),
					patch("c", v2, both), apply("a", v1, both), retire(v1, v2),
				},
				want:   map[string]string{v1: both, v2: both},
				owners: map[string]string{"a Apply v2": "spec.l", "c Update v2": "spec.l"},
			},
		})
	}
}

// In each kind the first and the last version have the same field, and what lies between must not matter.
func TestAVersionInBetweenChangesNoOwner(t *testing.T) {
	list := "l: " + keyedList("name", item)
	toMap, toList := "from: .spec.l, to: .spec.m, convert: ListToMap, key: name, value: port", "from: .spec.m, to: .spec.l, convert: MapToList, key: name, value: port"
	for name, k := range map[string]*kind.Kind{
		"it lacks the list":    kindOf(t, "", list, "other: "+text, list),
		"it lacks a field":     kindOf(t, "", list, "l: "+keyedList("name", "name: "+text), list),
		"its list is atomic":   kindOf(t, "", list, "l: "+atomicList(structOf(item)), list),
		"it has another key":   kindOf(t, "", list, "l: "+keyedList("port", item), list),
		"it has another name":  kindOf(t, stepOf(v1, v2, "from: .spec.l, to: .spec.p.k")+", "+stepOf(v2, v3, "from: .spec.p.k, to: .spec.l"), list, "p: "+structOf("k: "+keyedList("name", item)), list),
		"it has a map instead": kindOf(t, stepOf(v1, v2, toMap)+", "+stepOf(v2, v3, toList), list, "m: {type: object, additionalProperties: "+integer+"}", list),
	} {
		both := apply("a", v1, "spec: {l: [{name: z, port: 1}, {name: b, port: 2}]}")
		runScenarios(t, k, map[string]scenario{
			name + ", and a shared item stays": {
				steps: []step{both, apply("b", v3, "spec: {l: [{name: z, port: 3}]}").conflicts(`"a"`), apply("b", v3, "spec: {l: [{name: z, port: 1}]}"), apply("a", v1, "")},
				want:  map[string]string{v1: "spec: {l: [{name: z, port: 1}]}", v3: "spec: {l: [{name: z, port: 1}]}"},
			},
			name + ", and a manager is moved": {
				steps:  []step{both, apply("b", v1, "spec: {l: [{name: z}]}"), apply("a", v1, "spec: {l: [{name: z, port: 1}]}"), retire(v1, v3)},
				owners: map[string]string{"a Apply v3": "spec.l[name=z] spec.l[name=z].name spec.l[name=z].port", "b Apply v3": "spec.l[name=z] spec.l[name=z].name"},
			},
		})
	}
}

func TestAPrunedFieldGetsTheAppliedVersionsDefaultAtEveryVersion(t *testing.T) {
	runScenarios(t, kindOf(t, "", "name: "+text+", port: {type: integer, default: 80}", item), map[string]scenario{
		"while moving": {
			steps: []step{apply("a", v2, "spec: {name: a, port: 1}"), apply("a", v1, "spec: {name: a}")},
			want:  map[string]string{v1: "spec: {name: a, port: 80}", v2: "spec: {name: a, port: 80}"},
		},
		"if it had that value": {
			steps: []step{apply("a", v2, "spec: {name: a, port: 80}"), apply("a", v1, "spec: {name: a}")},
			want:  map[string]string{v2: "spec: {name: a, port: 80}"},
		},
		"but not one that was never set": {
			steps: []step{apply("a", v2, "spec: {name: a}"), apply("a", v1, "spec: {}")},
			want:  map[string]string{v1: "spec: {port: 80}", v2: "spec: {}"},
		},
	})
}

func TestThePartsOfAnAtomicListThatNoHolderSeesArePruned(t *testing.T) {
	const name = "name: " + text
	full := apply("a", v3, "spec: {l: [{name: x, port: 1, note: old}, {name: z, port: 2}]}")
	k := kindOf(t, "", "l: "+keyedList("name", name), "l: "+keyedList("name", item), "l: "+atomicList(structOf(item+", note: "+text)), "l: "+atomicList(structOf(name)))
	runScenarios(t, k, map[string]scenario{
		"when it is withdrawn": {
			steps: []step{full, apply("b", v1, "spec: {l: [{name: x}]}"), apply("a", v3, "")},
			want:  map[string]string{v3: "spec: {l: [{name: x}]}"},
		},
		"when it moves": {
			steps: []step{full, apply("b", v1, "spec: {l: [{name: x}]}"), apply("a", v1, "spec: {l: [{name: z}]}").warns("prunes what it now omits of spec.l")},
			want:  map[string]string{v3: "spec: {l: [{name: x}, {name: z}]}"},
		},
		"beside two holders": {
			steps: []step{full, apply("b", v1, "spec: {l: [{name: x}]}"), apply("c", v2, "spec: {l: [{name: z, port: 2}]}"), apply("a", v3, "")},
			want:  map[string]string{v3: "spec: {l: [{name: x}, {name: z, port: 2}]}"},
		},
		"beside a holder of the whole list": {
			steps:  []step{full, apply("b", "v4", "spec: {l: [{name: x}, {name: z}]}"), apply("a", v3, "")},
			want:   map[string]string{v3: "spec: {l: [{name: x}, {name: z}]}"},
			owners: map[string]string{"b Apply v4": "spec.l"},
		},
	})
}

func TestAParentThatAMoveMadeStaysForAFieldOfALaterVersion(t *testing.T) {
	first, last := "ttl: "+integer, "retention: "+structOf("seconds: "+integer+", messages: "+integer)
	move := stepOf(v1, v2, "from: .spec.ttl, to: .spec.retention.seconds")
	for version, k := range map[string]*kind.Kind{v2: kindOf(t, move, first, last), v3: kindOf(t, move, first, "retention: "+structOf("seconds: "+integer), last)} {
		runScenarios(t, k, map[string]scenario{
			"added at " + version: {
				steps:  []step{apply("a", v1, "spec: {ttl: 5}"), apply("b", version, "spec: {retention: {messages: 7}}"), apply("a", v1, "")},
				want:   map[string]string{version: "spec: {retention: {messages: 7}}"},
				owners: map[string]string{"b Apply " + version: "spec.retention.messages"},
			},
		})
	}
}

func TestAnInnerListGoesWithItsLastItem(t *testing.T) {
	const name = "name: " + text
	tags := name + ", tags: " + setOf(text)
	runScenarios(t, kindOf(t, "", "l: "+keyedList("name", tags), "l: "+atomicList(structOf(tags)), "l: "+atomicList(structOf(name))), map[string]scenario{
		"although an atomic list around it is longer": {
			steps: []step{apply("a", v1, "spec: {l: [{name: x, tags: [t]}, {name: z}]}"), apply("a", v3, "spec: {l: [{name: x}, {name: z}]}").warns("tags")},
			want:  map[string]string{v1: "spec: {l: [{name: x}, {name: z}]}"},
		},
	})
}

func TestMovingAnAtomicListStoresNoDefault(t *testing.T) {
	const name = "name: " + text
	runScenarios(t, kindOf(t, "", "l: "+atomicList(structOf(item+", note: "+text)), "l: "+keyedList("name", name+", port: {type: integer, default: 80}")), map[string]scenario{
		"when it loses a hidden field": {
			steps: []step{apply("a", v1, "spec: {l: [{name: x, note: old}]}"), apply("a", v2, "spec: {l: [{name: x}]}").warns("spec.l")},
			want:  map[string]string{v1: "spec: {l: [{name: x}]}"},
		},
	})
}

func TestAValueBehindAnotherVersionsDefaultIsPruned(t *testing.T) {
	fields := func(mode string) string { return "name: " + text + ", mode: {type: string, " + mode + "}" }
	narrow, wide := fields("enum: [fast], default: fast"), fields("enum: [Fast, Slow]")
	respell := stepOf(v1, v2, `from: ".spec.l[*].mode", to: ".spec.l[*].mode", values: {fast: Fast}`)
	for name, list := range map[string]string{"from an atomic list": atomicList(structOf(wide)), "from a keyed list": keyedList("name", wide)} {
		withdraw := apply("a", v2, "")
		if name == "from a keyed list" {
			withdraw = withdraw.warns("does not prune")
		}
		runScenarios(t, kindOf(t, respell, "l: "+atomicList(structOf(narrow)), "l: "+list), map[string]scenario{
			name + ", but not one that the default spells": {
				steps: []step{
					apply("a", v2, "spec: {l: [{name: x, mode: Slow}, {name: z, mode: Fast}]}"),
					apply("b", v1, "spec: {l: [{name: x}, {name: z}]}"), withdraw,
				},
				want: map[string]string{v2: "spec: {l: [{name: x}, {name: z, mode: Fast}]}"},
			},
		})
	}
}

func TestAValueBehindADefaultStaysForTheOwnerOfThatField(t *testing.T) {
	k := kindOf(t, "", "mode: {type: string, enum: [Fast], default: Fast}", "mode: {type: string, enum: [Fast, Slow]}")
	runScenarios(t, k, map[string]scenario{
		"that applies what it read": {
			steps: []step{apply("a", v2, "spec: {mode: Slow}"), apply("a", v1, "spec: {mode: Fast}")},
			want:  map[string]string{v2: "spec: {mode: Slow}"},
		},
	})
}

func TestAPartThatIsPrunedAtAHoldersVersionGetsItsOwnersDefault(t *testing.T) {
	const name = "name: " + text
	k := kindOf(t, "", "l: "+atomicList(structOf(name+", port: {type: integer, default: 80}")), "l: "+atomicList(structOf(name)), "l: "+keyedList("name", item))
	runScenarios(t, k, map[string]scenario{
		"if the applied version lacks it": {
			steps: []step{
				apply("a", v1, "spec: {l: [{name: x, port: 1}]}"), apply("b", v3, "spec: {l: [{name: x}]}"),
				apply("a", v2, "spec: {l: [{name: x}]}").warns("spec.l"),
			},
			want: map[string]string{v3: "spec: {l: [{name: x, port: 80}]}"},
		},
	})
}
