package lint

import (
	"slices"
	"strings"
	"testing"
)

// withoutV2 makes a CRD of v1 and v3.
func withoutV2(v1, v3 string) string { return strings.Replace(crd(v1, v3), "name: v2", "name: v3", 1) }

func TestDraftJoinsTheStepsOfAVersionThatLeft(t *testing.T) {
	const small = "{type: integer, minimum: 1, maximum: 99}"
	enum := func(values string) string { return "{type: string, enum: [" + values + "]}" }
	for name, c := range map[string]struct {
		v1, v2, v3, first, second string
		want                      []string
	}{
		"two renames": {"a: " + text, "b: " + text, "c: " + text, "{from: .spec.a, to: .spec.b}", "{from: .spec.b, to: .spec.c}", []string{"{from: .spec.a, to: .spec.c}"}},
		"there and back": {"a: " + text, "b: " + integer, "a: " + text,
			"{from: .spec.a, to: .spec.b, convert: DurationToSeconds}", "{from: .spec.b, to: .spec.a, convert: SecondsToDuration}", nil},
		"a map that was a list in between": {"a: " + labels, "a: " + list("name: "+text+", value: "+text), "b: " + labels,
			"{from: .spec.a, to: .spec.a, convert: MapToList, key: name, value: value}", "{from: .spec.a, to: .spec.b, convert: ListToMap, key: name, value: value}",
			[]string{"{from: .spec.a, to: .spec.b}"}},
		"a move, and then its parent's": {"x: " + text, "p: " + object("x: "+text), "q: " + object("x: "+text),
			"{from: .spec.x, to: .spec.p.x}", "{from: .spec.p, to: .spec.q}", []string{"{from: .spec.x, to: .spec.q.x}"}},
		"a parent's move, and then a conversion in it": {"l: " + list("t: "+text), "m: " + list("t: "+text), "m: " + list("s: "+integer),
			"{from: .spec.l, to: .spec.m}", "{from: '.spec.m[*].t', to: '.spec.m[*].s', convert: DurationToSeconds}",
			[]string{"{from: .spec.l, to: .spec.m}", "{from: .spec.l[*].t, to: .spec.m[*].s, convert: DurationToSeconds}"}},
		"values twice": {"a: " + enum("x, z"), "a: " + enum("X, z"), "a: " + enum("Ex, Zed"),
			"{from: .spec.a, to: .spec.a, values: {x: X}}", "{from: .spec.a, to: .spec.a, values: {X: Ex, z: Zed}}", []string{"{from: .spec.a, to: .spec.a, values: {x: Ex, z: Zed}}"}},
		"expressions twice": {"h: " + small, "m: " + integer, "s: " + integer,
			"{from: .spec.h, to: .spec.m, forward: self * 60, backward: self / 60}", "{from: .spec.m, to: .spec.s, forward: self + self, backward: self / 2}",
			[]string{"{from: .spec.h, to: .spec.s, forward: [self * 60].map(self, self + self)[0], backward: (self / 2) / 60}"}},
		"a list of one item": {"l: " + list("a: "+text), "l: " + object("a: "+text), "l: " + object("b: "+text),
			"{from: '.spec.l[0]', to: .spec.l}", "{from: .spec.l.a, to: .spec.l.b}", []string{"{from: .spec.l[0], to: .spec.l}", "{from: .spec.l[0].a, to: .spec.l.b}"}},
		"keys": {"l: " + list("id: "+text), "l: " + list("name: "+text), "l: " + list("name: "+text),
			"{from: '.spec.l[*].id', to: '.spec.l[*].name'}", "{from: .spec.l, to: .spec.l, keys: [name]}",
			[]string{"{from: .spec.l[*].id, to: .spec.l[*].name}", "{from: .spec.l, to: .spec.l, keys: [id]}"}},
		"one-sided fields": {"a: " + text, "b: " + text + ", mid: " + text + ", c: " + text, "d: " + text,
			"{from: .spec.a, to: .spec.b}, {to: .spec.mid}, {to: .spec.c, default: x}", "{from: .spec.b}, {from: .spec.mid}, {from: .spec.c, to: .spec.d, values: {x: X}}",
			[]string{"{from: .spec.a}", "{to: .spec.d, default: X}"}},
		"groups of paths": {beforeGroups, afterGroups, strings.Replace(afterGroups, "listener", "socket", 1), addressRule + ", " + boundsRule, "{from: .spec.listener, to: .spec.socket}",
			[]string{"from: .spec.address", boundsRule}},
		"a list of paths and then a conversion": {"a: " + text + ", b: " + text, "a: " + text, "a: " + integer,
			"{from: [.spec.a, .spec.b], to: .spec.a}", "{from: .spec.a, to: .spec.a, convert: StringToInteger}",
			[]string{"# {from: [.spec.a, .spec.b], to: .spec.a} # another step converted or hid one of its fields"}},
		"a name that is used again":              {"a: " + text, "", "a: " + text, "{from: .spec.a}", "{to: .spec.a}", []string{"{from: .spec.a}", "{to: .spec.a}"}},
		"a field that passed through":            {"a: " + text, "", "a: " + text, "", "", nil},
		"no guess where the release had no rule": {"room: " + text, "room: " + text, "roomName: " + text, "", "", []string{"# {from: .spec.room}", "# {to: .spec.roomName}"}},
		"two conversions that no one rule has": {"a: " + text, "b: " + integer, "c: " + integer,
			"{from: .spec.a, to: .spec.b, convert: DurationToSeconds}", "{from: .spec.b, to: .spec.c, forward: self / 60, backward: self * 60}",
			[]string{"# {from: .spec.a, to: .spec.c} # it was converted by DurationToSeconds, then self / 60: do that in forward and backward"}},
		"a rule inside a computed value": {"a: " + text, "a: " + object("x: "+text), "a: " + object("z: "+text),
			`{from: .spec.a, to: .spec.a, forward: "{'x': self}", backward: self.x}`, "{from: .spec.a.x, to: .spec.a.z}",
			[]string{"# {from: .spec.a, to: .spec.a, forward: {x: self}, backward: self.x} # another step had rules for the parts of this value"}},
		"an expression that reads a field which moved": {"u: " + small + ", a: " + small, "w: " + small + ", a: " + small, "w: " + small + ", b: " + integer,
			"{from: .spec.u, to: .spec.w}", "{from: .spec.a, to: .spec.b, forward: self * object.spec.w, backward: self / object.spec.w}",
			[]string{"{from: .spec.u, to: .spec.w}",
				"# {from: .spec.a, to: .spec.b, forward: self * object.spec.w, backward: self / object.spec.w} # it reads fields of the object that another step changed"}},
	} {
		t.Run(name, func(t *testing.T) {
			released, files := definitions(t, crd(c.v1, c.v2, c.v3)+rules(c.first, c.second)), withoutV2(c.v1, c.v3)
			draft := draftOf(t, files, released)
			wantDraft(t, files, draft, c.want)
			if stale := draftOf(t, files+rules(c.first, c.second), released); stale != draft {
				t.Errorf("with the old steps still in the files, got\n%s", stale)
			}
			if !slices.ContainsFunc(c.want, func(rule string) bool { return rule[0] == '#' }) {
				wantFindings(t, run(t, files+"---\n"+draft, released), "v2: …the version is gone")
			}
		})
	}
}

// No rule can send two values to one, so the draft keeps the first version's own spelling, and lint names the other.
func TestDraftJoinsValuesThatHaveNoEnum(t *testing.T) {
	const a = "a: " + text
	released := definitions(t, crd(a, a, a)+rules("{from: .spec.a, to: .spec.a, values: {x: X}}", "{from: .spec.a, to: .spec.a, values: {X: Ex}}"))
	draft := draftOf(t, withoutV2(a, a), released)
	wantDraft(t, withoutV2(a, a), draft, []string{"{from: .spec.a, to: .spec.a, values: {x: Ex}}"})
	wantFindings(t, run(t, withoutV2(a, a)+"---\n"+draft, released), "v2: …the version is gone", `"X" was "Ex", and is now "X"`)
}

// v3 lacks a field or a value that v4 has, so once v2 is gone no step is left that could rename it for v4.
func TestDraftSaysWhatNoJoinedStepCanKeep(t *testing.T) {
	enum := func(values string) string { return "a: {type: string, enum: [" + values + "]}" }
	for want, c := range map[string]struct{ v1, v3, v4, rule string }{
		"it was .spec.b, and is now hidden": {"a: " + text, "", "b: " + text, "{from: .spec.a, to: .spec.b}"},
		`"x" was "X", and is now "x"`:       {enum("x, z"), enum("Z"), enum("X, Z"), "{from: .spec.a, to: .spec.a, values: {x: X, z: Z}}"},
	} {
		released := definitions(t, crd(c.v1, c.v4, c.v3, c.v4)+rules(c.rule))
		files := strings.NewReplacer("name: v2", "name: v3", "name: v3", "name: v4").Replace(crd(c.v1, c.v3, c.v4))
		if draft := draftOf(t, files, released); strings.Count(draft, "# Not as released: v1: .spec.a: ") != 1 || !strings.Contains(draft, want) {
			t.Errorf("want %s, got\n%s", want, draft)
		}
	}
}

func TestDraftTakesReleasedStepsAndGuessesNewOnes(t *testing.T) {
	released := definitions(t, crd("a: "+text, "room: "+text)+rules("{from: .spec.a, to: .spec.room}"))
	files := crd("a: "+text, "room: "+text, "roomName: "+text)
	wantDraft(t, files, draftOf(t, files, released), []string{"{from: .spec.a, to: .spec.room}", "{from: .spec.room, to: .spec.roomName}"})
}
