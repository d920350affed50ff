package check

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"
)

func TestDifferences(t *testing.T) {
	// compare judges a write, and missing a create.
	for _, c := range []struct{ before, after, compare, missing string }{
		{"{a: 1, b: {c: x}}", "{a: 1, b: {c: x, added: 1}, d: 2}", "", ""},
		{"{a: 1, b: {c: x, d: z}}", "{a: 2}", "lost b.c, b.d; changed a", "lost b.c, b.d"},
		{"{a: 0, b: false, c: [], d: null}", "{}", "lost a, b", ""},
		{"{emptyDir: {}}", "{}", "lost emptyDir", ""},
		{"{cpu: 0.5}", "{cpu: 500m}", "changed cpu", ""},
		{"{l: [a, b, c]}", "{l: [c, a, b]}", "reordered l", ""},
		{"{l: [a, b, c]}", "{l: [new, a, b, c]}", "", ""},
		{"{l: [{a: 1}, {b: 1}, {a: 2}]}", "{l: [{a: 1}, {a: 2}]}", "lost l[1]", "lost l[1].b"},
		{"{l: [a, a]}", "{l: [a]}", "lost l[1]", "lost l[1]"},
		{"{l: [{a: 1, b: 2}, {a: 3}]}", "{l: [{a: 1}, {a: 3}]}", "lost l[0].b", "lost l[0].b"},
		{"{l: [a]}", "{}", "lost l", "lost l[0]"},
		{`{m: {a.b/c: x, "\e[2J": z}}`, "{m: {}}", `lost m["\x1b[2J"], m["a.b/c"]`, `lost m["\x1b[2J"], m["a.b/c"]`},
	} {
		var before, after map[string]any
		if yaml.Unmarshal([]byte(c.before), &before) != nil || yaml.Unmarshal([]byte(c.after), &after) != nil {
			t.Fatalf("%v is not YAML", c)
		}
		for _, result := range []struct {
			err  error
			want string
		}{{compare("", before, after).err(), c.compare}, {missing("", before, after).err(), c.missing}} {
			got := ""
			if result.err != nil {
				got = result.err.Error()
			}
			if got != result.want {
				t.Errorf("from %s to %s: got %q, want %q", c.before, c.after, got, result.want)
			}
		}
	}
}
