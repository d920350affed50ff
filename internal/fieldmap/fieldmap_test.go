package fieldmap

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/objectpath"
)

// parse returns nil for an empty text.
func parse(text string) objectpath.Path {
	path, err := objectpath.Parse(text)
	if err != nil && text != "" {
		panic(err)
	}
	return path
}

func move(from, to string) Rule { return Rule{From: parse(from), To: parse(to)} }

func changing(change Change, from, to string) Rule {
	return Rule{From: parse(from), To: parse(to), Change: change, Key: "name", Value: "value"}
}

// routeOf takes the rules of each step. Each list whose name begins with "keyed" has the key name.
func routeOf(steps ...[]Rule) Route {
	keys := func(list objectpath.Path) []string {
		if strings.HasPrefix(list[len(list)-1].Name, "keyed") {
			return []string{"name"}
		}
		return nil
	}
	route := Route{FromKeys: keys, ToKeys: keys}
	for i, rules := range steps {
		step := NewStep(fmt.Sprint("v", i+1), fmt.Sprint("v", i+2))
		for _, rule := range rules {
			step.Add(rule)
		}
		route.Steps = append(route.Steps, step)
	}
	return route
}

func TestFollow(t *testing.T) {
	route := routeOf(
		[]Rule{move(".a", ".b"), move(".a.x", ".x"), move(".gone", ""), move("", ".new"), move(".l[*].p", ".l[*].q"), move(".one", ".many[0]")},
		nil,
		[]Rule{move(".b", ".c.d"), changing(Converted, ".text", ".parts")},
	)
	for from, want := range map[string]string{
		".other": ".other", ".a.y": ".c.d.y", ".a.x": ".x", ".l[*].p": ".l[*].q", ".one.y": ".many[0].y", ".text.inner": ".parts",
		".gone": "", ".gone.y": "", ".new": "", ".b": "",
	} {
		got := route.Follow(parse(from))
		if got.String() != want {
			t.Errorf("%s goes to %q, want %q", from, got, want)
		}
		if back := route.Back().Follow(got); got != nil && !parse(from).HasPrefix(back) {
			t.Errorf("%s comes back as %s", from, back)
		}
	}
}

func TestScatter(t *testing.T) {
	route := routeOf([]Rule{move(".a", ".b"), move(".a.x", ".x"), move(".a.z", ".z")}, []Rule{move(".x", ".y")})
	got := route.Scatter(parse(".a"), func(path objectpath.Path) bool { return path.String() != ".z" })
	if want := "[.b .y]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestMatch(t *testing.T) {
	upper := move(".keyed[*].name", ".keyed[*].name")
	upper.Forward = func(value any) any { return strings.ToUpper(value.(string)) }
	upper.Backward = func(value any) any { return strings.ToLower(value.(string)) }
	for name, c := range map[string]struct {
		route    Route
		from, to string
		want     map[string]string
	}{
		"items are paired by their keys": {
			routeOf([]Rule{move(".keyed", ".list"), move(".keyed[*].old", "")}),
			"keyed: [{name: a, old: 1}, {name: b}, {name: c}]", "list: [{name: b}, {name: a}]",
			map[string]string{".keyed[0].name": "is .list[1].name", ".keyed[1]": "is .list[0]", ".keyed[0].old": "hidden in .list[1]", ".keyed[2]": "hidden in .list"},
		},
		"or else by position": {
			routeOf(nil), "l: [{p: 1}, {p: 1}]", "l: [{p: 1}, {p: 1}]", map[string]string{".l[1].p": "is .l[1].p"},
		},
		"a key may be respelled": {
			routeOf([]Rule{upper}), "keyed: [{name: a}, {name: b}]", "keyed: [{name: B}]",
			map[string]string{".keyed[0]": "hidden in .keyed", ".keyed[1].name": "is .keyed[0].name"},
		},
		"an entry becomes an item": {
			routeOf([]Rule{changing(MapToList, ".m", ".keyed")}), "m: {a: 1, b: 2}", "keyed: [{name: b, value: 2}, {name: a, value: 1}]",
			map[string]string{".m.a": "is .keyed[1].value"},
		},
		"a map in between changes nothing": {
			routeOf([]Rule{changing(ListToMap, ".keyed", ".m")}, []Rule{changing(MapToList, ".m", ".keyed")}),
			"keyed: [{name: b, value: 2}, {name: a, value: 1}]", "keyed: [{name: a, value: 1}, {name: b, value: 2}]",
			map[string]string{".keyed[0]": "is .keyed[1]", ".keyed[0].name": "is .keyed[1].name", ".keyed[0].value": "is .keyed[1].value"},
		},
		"one becomes the first of many": {
			routeOf([]Rule{move(".one", ".many[0]")}).Back(), "many: [{p: 1}, {p: 2}]", "one: {p: 1}",
			map[string]string{".many[0].p": "is .one.p", ".many[1].p": "hidden in "},
		},
		"the parts of a computed value are unknown": {
			routeOf([]Rule{changing(Converted, ".address", ".text")}), "address: {host: h}", "text: h",
			map[string]string{".address": "is .text", ".address.host": "unknown in .text"},
		},
		"and so is all that Go code converts": {
			Route{Steps: []*Step{NewGoStep("v1", "v2")}}, "a: 1", "a: 1", map[string]string{".a": "unknown in "},
		},
	} {
		var from, to map[string]any
		if yaml.Unmarshal([]byte(c.from), &from) != nil || yaml.Unmarshal([]byte(c.to), &to) != nil {
			t.Fatalf("%s: a view is not YAML", name)
		}
		got := map[string]string{}
		c.route.Match(from, to, func(m Match) bool {
			got[m.From.String()] = map[Outcome]string{Same: "is ", Hidden: "hidden in ", Unknown: "unknown in "}[m.Outcome] + m.To.String()
			return true
		})
		for path, want := range c.want {
			if got[path] != want {
				t.Errorf("%s: %s: got %q, want %q", name, path, got[path], want)
			}
		}
	}
}
