package manifestfile

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestTheTargetMustBeAVersionOfSomeKind(t *testing.T) {
	catalog := catalogOf(mills)
	for to, valid := range map[string]bool{"v2": true, "example.com/v1": true, "v3": false, "other.com/v1": false, "": false} {
		if _, err := New(catalog, to); (err == nil) != valid || !valid && !strings.Contains(err.Error(), "example.com/v2") {
			t.Errorf("%q: got %v", to, err)
		}
	}
}

func TestBadInputIsNamedWithItsLine(t *testing.T) {
	catalog := catalogOf(mills)
	for in, want := range map[string]string{
		mill("v1", "  wokers: 1\n"):                `in.yaml:6: Mill "": unknown field "spec.wokers" at v1`,
		mill("v1", "  workers: 1\n  workers: 2\n"): `line 10 repeats the key "workers"`,
		mill("v0", ""):                             "the kind has only v2, v1",
		"a: b\n c: d\n":                            "not valid YAML",
		mill("v1", "  workers: 1\nmetadata: {annotations: {example.com/carried-spec: x}}\n"): "example.com/carried-spec",
	} {
		err := must(New(catalog, "v2")).Add(t.Context(), "in.yaml", []byte(mill("v1", "  workers: 1\n")+"---\n"+in))
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: want %s, got %v", in, want, err)
		}
	}
}

func TestNotes(t *testing.T) {
	catalog := catalogOf(strings.Replace(mills, "waitSeconds: {type: integer}", "waitSeconds: {type: integer, minimum: 5}", 1))
	for name, c := range map[string]struct{ in, want string }{
		"all is shown":          {mill("v1", "  wait: 9s\n"), ""},
		"a hidden item":         {mill("v1", "  grains: [rye]\n"), "example.com/carried-spec holds what v2 cannot show: spec.grains[*]"},
		"a spelling":            {mill("v1", "  wait: 10m\n"), "cannot show: the exact form of some values"},
		"invalid at the target": {mill("v1", "  wait: 1s\n"), "would be refused, so edit it or keep it at v1: spec.waitSeconds"},
		"invalid at both":       {mill("v1", "  wait: 1s\n  note: 3\n"), ""},
		"another kind":          {"apiVersion: v1\nkind: Service\n", "Nothing was converted"},
	} {
		converter := must(New(catalog, "v2"))
		must(0, converter.Add(t.Context(), "in.yaml", []byte(c.in)))
		must(0, converter.Finish())
		if got := converter.Notes; len(got) != min(1, len(c.want)) || !strings.Contains(strings.Join(got, ""), c.want) {
			t.Errorf("%s: want only %q, got %q", name, c.want, got)
		}
	}
}

func TestJSONIsOneObjectOrAList(t *testing.T) {
	const (
		converted = `{"apiVersion":"example.com/v2","kind":"Mill","spec":{"consumers":1}}`
		service   = `{"apiVersion":"v1","kind":"Service"}`
		ownList   = `{"apiVersion": "example.com/v1", "kind": "MillList", "items": [{"spec": {"workers": 1}}]}`
	)
	catalog, one := catalogOf(mills), mill("v1", "  workers: 1\n")
	for in, want := range map[string]string{
		one:                             converted,
		"# only a comment\n---\n" + one: converted,
		ownList:                         `{"apiVersion":"example.com/v2","items":[` + converted + `],"kind":"MillList"}`,
		ownList + "\n---\n" + service:   `{"apiVersion":"v1","items":[` + converted + "," + service + `],"kind":"List"}`,
	} {
		converter := must(New(catalog, "v2"))
		must(0, converter.Add(t.Context(), "in.yaml", []byte(in)))
		if got := string(must(json.Marshal(converter.JSON()))); got != want {
			t.Errorf("%q:\n got %s\nwant %s", in, got, want)
		}
	}
}

// BenchmarkDocuments must take about ten times as long for ten times the documents.
func BenchmarkDocuments(b *testing.B) {
	catalog := catalogOf(gates)
	for _, n := range []int{50, 500} {
		text := strings.Repeat("apiVersion: example.com/v1\nkind: Gate\nspec:\n  ports:\n  - {name: a, minutes: 1}\n  - {name: b}\n---\n", n)
		b.Run(fmt.Sprint(n, " documents"), func(b *testing.B) {
			for b.Loop() {
				convertText(b.Context(), catalog, text, "v2")
			}
		})
	}
}
