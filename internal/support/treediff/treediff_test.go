package treediff

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

func TestCompare(t *testing.T) {
	moves := Options{SameItem: reflect.DeepEqual}
	for _, c := range []struct {
		options             Options
		before, after, want string
	}{
		{Options{}, `{"a": [1, {"b": null}]}`, `{"a": [1, {"b": null}]}`, ""},
		{Options{}, `{"a": 1, "b": {"c": 1}}`, `{"a": 2, "d": {"e": 1}}`, "changed a, removed b, added d"},
		{Options{}, `{"a": null, "b": 1, "c": {}}`, `{"b": null, "c": []}`, "removed a, changed b, changed c"},
		{Options{NullIsAbsent: true}, `{"a": null, "b": 1}`, `{"b": null, "c": 0}`, "removed b, added c"},
		{Options{}, `[1, 2, 3]`, `[2, 3]`, "changed [0], changed [1], removed [2]"},
		{moves, `[1, 2, 3]`, `[2, 3]`, "removed [0]"},
		{moves, `[1, 2]`, `[0, 1, 2]`, "added [0]"},
		{moves, `{"l": [1, 2, 3]}`, `{"l": [3, 1, 2]}`, "reordered l"},
		{moves, `[1, 1]`, `[1]`, "removed [1]"},
		{moves, `[{"a": 1}, 2]`, `[{"a": 2}, 2]`, "changed [0].a"},
		{Options{}, `{"m": {"a.b": 1, "\u001b": 1}}`, `{"m": {}}`, `removed m["\x1b"], removed m["a.b"]`},
	} {
		var before, after any
		if json.Unmarshal([]byte(c.before), &before) != nil || json.Unmarshal([]byte(c.after), &after) != nil {
			t.Fatalf("%s or %s is not JSON", c.before, c.after)
		}
		var got []string
		for _, d := range c.options.Compare("", before, after) {
			got = append(got, string(d.Change)+" "+d.Path)
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("from %s to %s: got %q, want %q", c.before, c.after, got, c.want)
		}
	}
}
