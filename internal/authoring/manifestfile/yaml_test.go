package manifestfile

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
)

const mills = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: mills.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Mill, plural: mills}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      workers: {type: integer}, spares: {type: integer}, wait: {type: string}, note: {type: string}, text: {type: string},
      notes: {type: array, items: {type: string}}, grains: {type: array, items: {type: string, enum: [oat, rye, wheat]}},
      wheel: {type: array, items: {type: object, properties: {size: {type: integer}}}},
      env: {type: object, additionalProperties: {type: string}},
      stones: {type: array, items: {type: object, properties: {kg: {type: integer}}}}}}}}}}
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      consumers: {type: integer}, backups: {type: integer}, waitSeconds: {type: integer}, note: {type: string}, body: {type: string},
      notes: {type: array, items: {type: string}}, grains: {type: array, items: {type: string, enum: [oat, wheat]}},
      wheel: {type: object, properties: {size: {type: integer}}},
      env: {type: array, items: {type: object, properties: {name: {type: string}, value: {type: string}}}},
      stones: {type: array, items: {type: object, properties: {mass: {type: integer}}}}}}}}}}
---
apiVersion: strata.dev/v1
kind: Conversion
metadata: {name: mills.example.com}
spec:
  steps:
  - from: v1
    to: v2
    rules:
    - {from: .spec.workers, to: .spec.consumers}
    - {from: .spec.spares, to: .spec.backups}
    - {from: .spec.text, to: .spec.body}
    - {from: .spec.wait, to: .spec.waitSeconds, convert: DurationToSeconds}
    - {from: ".spec.wheel[0]", to: .spec.wheel}
    - {from: .spec.env, to: .spec.env, convert: MapToList, key: name, value: value}
    - {from: ".spec.stones[*].kg", to: ".spec.stones[*].mass"}
`

func catalogOf(files string) *kind.Catalog {
	return kind.Collect("strata", []*kind.Kind{must(must(crdfiles.ReadFS(fstest.MapFS{"api.yaml": {Data: []byte(files)}})).Definitions[0].Kind())})
}

func convertText(ctx context.Context, catalog *kind.Catalog, text, to string) (converted string, notes []string) {
	c := must(New(catalog, to))
	must(0, c.Add(ctx, "in.yaml", []byte(text)))
	converted = string(must(c.YAML()))
	return converted, c.Notes
}

func mill(version, spec string) string {
	return "apiVersion: example.com/" + version + "\nkind: Mill\nspec:\n" + spec
}

func TestCommentsStayWithTheirFields(t *testing.T) {
	catalog := catalogOf(mills)
	list := func(version, name string) string {
		item := "- apiVersion: example.com/%s\n  kind: Mill\n  spec:\n    # above %[3]s\n    %[2]s: 2 # %[3]s\n"
		return "apiVersion: v1\nkind: List\nitems:\n" + fmt.Sprintf(item, version, name, "first") + fmt.Sprintf(item, version, name, "second")
	}
	const folded = "> # why\n    Two lines\n    of prose:\n      an indented one\n\n    and the end\n"
	for name, c := range map[string]struct{ v1, v2 string }{
		"equal values in a List's items": {list("v1", "workers"), list("v2", "consumers")},
		"equal values in one object":     {mill("v1", "  spares: 2 # idle\n  workers: 2 # busy\n"), mill("v2", "  backups: 2 # idle\n  consumers: 2 # busy\n")},
		"equal values in items":          {mill("v1", "  stones:\n  - kg: 2 # top\n  - kg: 2 # bed\n"), mill("v2", "  stones:\n  - mass: 2 # top\n  - mass: 2 # bed\n")},
		"a converted value":              {mill("v1", "  # Be patient\n  wait: 5s # at least\n"), mill("v2", "  # Be patient\n  waitSeconds: 5 # at least\n")},
		"a list of one item":             {mill("v1", "  # Wood\n  wheel:\n  - size: 3 # m\n"), mill("v2", "  # Wood\n  wheel:\n    size: 3 # m\n")},
		"a map":                          {mill("v1", "  env:\n    a: x # one\n    b: x # two\n"), mill("v2", "  env:\n  - name: a\n    value: x # one\n  - name: b\n    value: x # two\n")},
		"folded text with an indented line": {
			mill("v1", "  # Notes\n  note: "+folded+"  workers: 2 # busy\n"), mill("v2", "  # Notes\n  note: "+folded+"  consumers: 2 # busy\n")},
		"folded text that moves": {mill("v1", "  text: "+folded+"  workers: 2\n"), mill("v2", "  body: "+folded+"  consumers: 2\n")},
		"folded text in a list": {
			mill("v1", "  notes:\n  - >-\n    é\n     b\n  - |\n    c\n  workers: 2 # busy\n"), mill("v2", "  notes:\n  - >-\n    é\n     b\n  - |\n    c\n  consumers: 2 # busy\n")},
	} {
		t.Run(name, func(t *testing.T) {
			for to, texts := range map[string][2]string{"v2": {c.v1, c.v2}, "v1": {c.v2, c.v1}} {
				got, notes := convertText(t.Context(), catalog, texts[0], to)
				if diff := cmp.Diff(texts[1], got); diff != "" || len(notes) > 0 {
					t.Errorf("to %s: %q (-want +got):\n%s", to, notes, diff)
				}
			}
		})
	}
}

func TestCommentsAndOrderOutliveWhatCannotStayAsWritten(t *testing.T) {
	catalog := catalogOf(mills)
	for name, c := range map[string]struct{ spec, want, note string }{
		"an anchor that is converted": {"  wait: &w 5s # a\n  note: *w # b\n", "spec:\n  note: 5s # b\n  waitSeconds: 5 # a\n", ""},
		"an anchor that moves down":   {"  text: &t hi # a\n  note: *t # b\n", "spec:\n  note: hi # b\n  body: &t hi # a\n", ""},
		"an alias that is converted":  {"  stones:\n  - &s\n    kg: 2 # a\n  - *s\n", "spec:\n  stones:\n  - mass: 2 # a\n  - mass: 2\n", ""},
		"a space at a line's end":     {"  workers: 2 # a\n  note: >\n    b \n     c\n", "spec:\n  note: \"b \\n c\\n\"\n  consumers: 2 # a\n", ""},
		"a hidden item":               {"  grains:\n  - oat # a\n  - rye # b\n  - wheat # c\n", "spec:\n  grains:\n  - oat # a\n  - wheat # c\n", `the comment "# b" has no place`},
		"a comment like another":      {"  grains:\n  - oat # a\n  - rye # a\n", "spec:\n  grains:\n  - oat # a\nmetadata:", `the comment "# a" has no place`},
	} {
		t.Run(name, func(t *testing.T) {
			got, notes := convertText(t.Context(), catalog, mill("v1", c.spec), "v2")
			if all := strings.Join(notes, "\n"); !strings.Contains(got, c.want) || !strings.Contains(all, c.note) || c.note == "" && all != "" {
				t.Errorf("got %q\n%s\nwant %q\n%s", notes, got, c.note, c.want)
			}
		})
	}
}

// Go code converts a Go kind, so no rule says where its fields go.
func TestGuessedOrigins(t *testing.T) {
	type object = map[string]any
	got := origins{}
	got.guess(
		located{value: object{"a": 1, "b": 1, "c": 1, "mode": "fast", "l": []any{object{"x": 2}, object{"x": 2}}}},
		located{value: object{"in": object{"a": 1, "speed": "Fast"}, "d": 1, "e": 1, "l": []any{object{"y": 2}, object{"y": 2}}}})
	want := origins{"": "", ".in.a": ".a", ".in.speed": ".mode", ".l": ".l", ".l[0]": ".l[0]", ".l[0].y": ".l[0].x", ".l[1]": ".l[1]", ".l[1].y": ".l[1].x"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// BenchmarkCommentsInItems must take about ten times as long for ten times the items.
func BenchmarkCommentsInItems(b *testing.B) {
	catalog := catalogOf(gates)
	for _, n := range []int{50, 500, 5000} {
		text := "apiVersion: example.com/v1\nkind: Gate\nspec:\n  ports:\n"
		for i := range n {
			text += fmt.Sprintf("  - name: p%d # port %[1]d\n    proto: UDP # not TCP\n", i)
		}
		b.Run(fmt.Sprint(n, " items"), func(b *testing.B) {
			for b.Loop() {
				convertText(b.Context(), catalog, text, "v2")
			}
		})
	}
}
