package convert

import (
	"strings"
	"testing"
)

// Each case stores an object under one set of definitions and reads it under another.
func TestCarriersOutliveTheirDefinitions(t *testing.T) {
	const rename = "from: .spec.size, to: .spec.replicas"
	const enumAB = "m: {$is: string, $enum: [A, B], $default: A}, l: [{$is: string, $enum: [A]}]"
	for _, c := range []struct {
		name                string
		before, after       []string
		oldRules, newRules  []string
		written, stored     string
		unknown, thenScript string
	}{
		{name: "a new rule shows a carried field", before: []string{"size: integer", "replicas: integer"}, newRules: []string{rename},
			written: "v1 <- size: 3", stored: "v2", thenScript: "v1 == size: 3\nv2 == replicas: 3\nv2 00"},
		{name: "a new rule outranks a default", before: []string{"size: integer", "replicas: {$is: integer, $default: 1}"}, newRules: []string{rename},
			written: "v1 <- size: 3", stored: "v2", thenScript: "v1 == size: 3\nv2 == replicas: 3"},
		{name: "a new rule keeps a spelling", before: []string{"t: string", "s: integer"}, newRules: []string{"from: .spec.t, to: .spec.s, convert: DurationToSeconds"},
			written: "v1 <- t: 10m", stored: "v2", thenScript: "v1 == t: 10m\nv2 == s: 600"},
		{name: "a new rule joins two values", before: []string{"size: integer", "replicas: integer"}, newRules: []string{rename},
			written: "v1 <- size: 3\nv2 <- replicas: 5", stored: "v2", thenScript: "v1 == size: 3\nv2 == replicas: 5\nv2 <-\nv1 =="},
		{name: "a rule is removed", before: []string{"t: string", "s: integer"}, oldRules: []string{"from: .spec.t, to: .spec.s, convert: DurationToSeconds"},
			written: "v1 <- t: 10m", stored: "v2", thenScript: "v1 == t: 10m\nv2 == s: 600"},
		{name: "a rule changes the items around a hidden field", before: []string{"l: [{a: string, h: string}]", "l: [{b: string}]"}, newRules: []string{"from: '.spec.l[*].a', to: '.spec.l[*].b'"},
			written: "v1 <- l: [{a: p, h: i}, {a: q, h: j}]", stored: "v2", thenScript: "v1 == l: [{a: p, h: i}, {a: q, h: j}]\nv2 == l: [{b: p}, {b: q}]"},
		{name: "a version gains enum values", before: []string{enumAB, "m: string, l: [string]"}, after: []string{"m: {$is: string, $default: A}, l: [string]", "m: string, l: [string]"},
			written: "v2 <- m: C, l: [C, A]", stored: "v1", thenScript: "v1 == m: C, l: [C, A]\nv1 00"},
		{name: "a version is added between two", before: []string{"a: string", "-", "a: string, b: string"}, after: []string{"a: string", "a: string, b: string", "a: string, b: string"},
			written: "v3 <- a: i, b: j", stored: "v1", thenScript: "v2 == a: i, b: j\nv3 == a: i, b: j\nv2 00"},
		{name: "a version between two is removed", before: []string{"b: string", "b: string, c: string", "a: string"}, after: []string{"b: string", "-", "a: string"},
			written: "v2 <- b: j, c: k", stored: "v3", unknown: "spec.c", thenScript: "v1 == b: j"},
		{name: "the oldest version is removed", before: []string{"a: string, l: [{k: string, h: string}]", "l: [{k: string}]"}, after: []string{"-", "l: [{k: string}]"},
			written: "v1 <- a: i, l: [{k: p, h: j}]", stored: "v2", unknown: "spec.a spec.l[*].h", thenScript: "v2 <- l: [{k: q}, {k: p}]\nv2 --"},
		{name: "a removed version's spelling is no field", before: []string{"t: string", "s: integer"}, after: []string{"-", "s: integer"}, oldRules: []string{"from: .spec.t, to: .spec.s, convert: DurationToSeconds"},
			written: "v1 <- t: 10m", stored: "v2", thenScript: "v2 == s: 600"},
		{name: "a version loses a field", before: []string{"p: {a: string, b: string}", "c: string"}, after: []string{"p: {a: string, d: {$is: integer, $default: 1}}", "c: string"},
			written: "v1 <- p: {a: i, b: j}", stored: "v2", unknown: "spec.p.b", thenScript: "v1 == p: {a: i, d: 1}\nv1 <- p: {a: k, d: 1}"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.after == nil {
				c.after = c.before
			}
			written := play(t, withRules(t, c.before, c.oldRules...), nil, c.written)
			reader := withRules(t, c.after, c.newRules...)
			w := must(throughStorage(written, c.stored, reader))
			checkStorable(t, w, true)
			w = play(t, reader, w, c.thenScript)
			if got := strings.Join(w.Unknown(), " "); got != c.unknown {
				t.Errorf("unknown: %q, want %q", got, c.unknown)
			}
			if cleaned := w.WithoutUnknown(); cleaned.Unknown() != nil || strings.Contains(describe(cleaned), "kept") || c.unknown != "" && cleaned.SameSpec(w) {
				t.Errorf("without the unknown fields it is\n%s", describe(cleaned))
			}
		})
	}
}

func withRules(t *testing.T, sketches []string, rules ...string) *Converter {
	if rules == nil {
		return compile(t, versionsOf(sketches...), "")
	}
	return compile(t, versionsOf(sketches...), stepOf(rules...))
}

func TestKeptFieldsReturnToTheirItems(t *testing.T) {
	const narrow = "l: [{k: string}]"
	both, older := withRules(t, []string{narrow, "l: [{k: string, h: string}]"}), withRules(t, []string{narrow})
	w := must(throughStorage(create(both, "v2", "l: [{k: a, h: i}, {k: b, h: j}, {k: c, h: m}]"), "v1", older))
	w = must(throughStorage(play(t, older, w, "v1 <- l: [{k: c}, {k: a}]"), "v1", both))
	play(t, both, w, "v2 == l: [{k: c, h: m}, {k: a, h: i}]")
}

func TestKeptPartsJoinThoseThatAnotherVersionStillShows(t *testing.T) {
	const wide, narrow = "l: [{$is: string, $enum: [A, B, C]}]", "l: [{$is: string, $enum: [B, C]}]"
	both, without := withRules(t, []string{wide, narrow}), withRules(t, []string{"a: string", narrow})
	w := must(throughStorage(create(both, "v1", "l: [A, B]"), "v1", without))
	w = must(throughStorage(play(t, without, w, "v2 <- l: [C]"), "v2", both))
	play(t, both, w, "v1 == l: [A, C]")
}

func TestAKeptValueTakesThePlaceOfADefault(t *testing.T) {
	with, without := withRules(t, []string{"m: {$map: string, $default: {b: z}}"}), withRules(t, []string{"a: string"})
	w := must(throughStorage(create(with, "v1", "m: {a: i, b: j}"), "v1", without))
	play(t, with, must(throughStorage(w, "v1", with)), "v1 == m: {a: i, b: j}")
}

func TestAnAffirmedDefaultIsAValue(t *testing.T) {
	c := withRules(t, []string{"f: {$is: string, $default: Red}, g: {$is: integer, $default: 1}", "f: {$is: string, $default: Green}, g: integer", "f: string"})
	w := create(c, "v3", "").Affirm("v1", inSpec("f: Red"))
	checkLossless(t, w)
	play(t, c, w, "v1 == f: Red, g: 1\nv2 == f: Red\nv3 == f: Red")
}

func TestAFormerDefaultInBetweenHidesNoWrite(t *testing.T) {
	const plain = "e: {host: string, port: integer}"
	defaulting := func(value string) string { return "e: {$is: {host: string, port: integer}, $default: " + value + "}" }
	before := withRules(t, []string{plain, defaulting("{host: g, port: 80}"), plain})
	after := withRules(t, []string{plain, plain, defaulting("{host: h, port: 81}")})
	w := must(throughStorage(create(before, "v1", ""), "v1", after))
	play(t, after, w, "v2 == e: {host: g, port: 80}\nv1 <- e: {host: h, port: 80}\nv3 == e: {host: h, port: 80}")
}
