package convert

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	oldBounds = "s: {max: integer, min: integer}, max: integer"
	newBounds = "s: {max: integer, min: integer}"
	bounds    = "from: [.spec.s.max, .spec.max], to: .spec.s.max"

	splitAddress = `"{'host': self.split(':')[0], 'port': int(self.split(':')[1])}"`
	joinAddress  = `"self.host + ':' + string(self.port)"`
	hostAndPort  = "{host: .spec.host, port: .spec.l.port}"
	addressRule  = "from: .spec.a, to: " + hostAndPort + ", forward: " + splitAddress + ", backward: " + joinAddress
	listener     = "host: string, l: {port: integer, tls: boolean}"
)

// thenStep returns a step from v2 to v3, to follow the result of stepOf.
func thenStep(rule string) string { return "  - {from: v2, to: v3, rules: [{" + rule + "}]}\n" }

func TestTheFirstPathThatIsSetCounts(t *testing.T) {
	playAll(t, []scenario{
		{"going back sets the one that counted", []string{oldBounds, newBounds}, []string{bounds}, `
			v1 <- max: 5
			v2 == s: {max: 5}
			v2 <- s: {max: 7}
			v2 --
			v1 == max: 7
			v2 <- s: {max: 7, min: 1}
			v1 == max: 7, s: {min: 1}
			v2 <- s: {max: 8}
			v1 == max: 8
			v2 <-
			v2 --
			v1 ==
			v2 <- s: {max: 9}
			v1 == s: {max: 9}
			v2 00`},
		{"the others are hidden, and go when the value does", []string{oldBounds, newBounds}, []string{bounds}, `
			v1 <- s: {max: 3}, max: 5
			v2 == s: {max: 3}
			v2 <- s: {max: 4}
			v1 == s: {max: 4}, max: 5
			v1 <- max: 5
			v2 == s: {max: 5}
			v1 <- s: {max: 3}, max: 5
			v2 <- s: {}
			v2 -- spec.max
			v1 == s: {}`},
		{"at to, with a conversion", []string{"t: integer", "a: string, p: {b: string}"}, []string{"from: .spec.t, to: [.spec.a, .spec.p.b], convert: SecondsToDuration"}, `
			v2 <- p: {b: 10m}
			v1 == t: 600
			v1 <- t: 60
			v2 == p: {b: 1m0s}
			v2 <- a: 1s, p: {b: 10m}
			v1 <-
			v2 ==`},
		{"each item has its own", []string{"l: [{a: integer, b: integer, h: string}]", "l: [{c: integer}]"}, []string{"from: ['.spec.l[*].a', '.spec.l[*].b'], to: '.spec.l[*].c'"}, `
			v1 <- l: [{b: 1, h: i}, {a: 1, h: j}, {b: 2}]
			v2 <- l: [{c: 1}, {c: 1}, {c: 3}]
			v1 == l: [{b: 1, h: i}, {a: 1, h: j}, {b: 3}]
			v2 <- l: [{c: 4}, {c: 1}, {c: 3}]
			v1 == l: [{b: 4, h: i}, {a: 1, h: j}, {b: 3}]`},
		{"a default of the last path is not what counted", []string{"a: integer, b: {$is: integer, $default: 1}", "c: integer"}, []string{"from: [.spec.a, .spec.b], to: .spec.c"}, `
			v2 <-
			v1 == b: 1
			v2 <- c: 2
			v1 == a: 2, b: 1`},
	})
	t.Run("a version beyond has the same paths", func(t *testing.T) {
		play(t, compile(t, versionsOf(oldBounds, oldBounds, newBounds), header+thenStep(bounds)), nil, `
			v1 <- max: 5
			v3 <- s: {max: 7}
			v1 == max: 7
			v1 <- s: {max: 3}, max: 5
			v3 <- s: {max: 4}
			v1 == s: {max: 4}, max: 5
			v3 <-
			v1 ==`)
	})
}

func TestAnEditedExportSetsThePathThatCounted(t *testing.T) {
	c := withRules(t, []string{oldBounds, newBounds}, bounds)
	carriers := create(c, "v1", "max: 5").Carriers("v2")
	play(t, c, must(c.Import("v2", inSpec("s: {max: 6}"), nil, carriers)), "v1 == max: 6")
	play(t, c, must(c.Import("v2", inSpec(""), nil, carriers)), "v1 ==")
}

func TestNamedPaths(t *testing.T) {
	playAll(t, []scenario{
		{"one value becomes two", []string{"a: string", listener}, []string{addressRule}, `
			v1 <- a: "h:080"
			v2 == host: h, l: {port: 80}
			v2 <- host: h, l: {port: 80, tls: true}
			v1 == a: "h:080"
			v2 <- host: g, l: {port: 80, tls: true}
			v1 == a: "g:80"
			v1 <- a: "g:81"
			v2 == host: g, l: {port: 81, tls: true}
			v1 <- a: g
			v1 ~~ spec.a at v1 cannot be converted
			v2 == l: {tls: true}
			v2 <- host: f
			v1 ==
			v1 <- a: "e:1"
			v1 <-
			v2 ==`},
		{"the parts are spelled together", []string{"c: integer, unit: string", "ms: integer"},
			[]string{`from: {count: .spec.c, unit: .spec.unit}, to: .spec.ms, forward: "self.count * (self.unit == 's' ? 1000 : 1)", backward: "{'count': self, 'unit': 'ms'}"`}, `
			v1 <- c: 2, unit: s
			v2 == ms: 2000
			v2 <- ms: 3000
			v1 == c: 3000, unit: ms`},
		{"both sides, in items, with only those that are set", []string{"l: [{a: string, b: string}]", "l: [{c: string, d: any}]"},
			[]string{`from: {a: '.spec.l[*].a', b: '.spec.l[*].b'}, to: {c: '.spec.l[*].c', d: '.spec.l[*].d'}, forward: "{?'c': self.?b, ?'d': self.?a}", backward: "{?'b': self.?c, ?'a': self.?d}"`}, `
			v1 <- l: [{a: i}, {}, {a: j, b: k}]
			v2 == l: [{d: i}, {}, {c: k, d: j}]
			v2 00
			v2 <- l: [{c: i}, {}, {c: k, d: j}]
			v1 == l: [{b: i}, {}, {a: j, b: k}]`},
		{"a result with no place fails", []string{"a: string", "b: string"}, []string{`from: .spec.a, to: {b: .spec.b}, forward: "{self: 'i'}", backward: "'b'"`}, `
			v1 <- a: c
			v1 ~~ must give an object with any of b
			v2 ==`},
	})
	t.Run("the opposite rule gives the value back as it set out", func(t *testing.T) {
		back := "from: " + hostAndPort + ", to: .spec.b, forward: " + joinAddress + ", backward: " + splitAddress
		play(t, compile(t, versionsOf("a: string", listener, "b: string"), stepOf(addressRule)+thenStep(back)), nil, `
			v1 <- a: "h:080"
			v3 == b: "h:080"
			v3 <- b: junk
			v1 == a: junk
			v2 <- host: g, l: {port: 1}
			v1 == a: "g:1"
			v3 == b: "g:1"`)
	})
	t.Run("an expression sees the defaults of a version in between", func(t *testing.T) {
		back := "from: " + hostAndPort + ", to: .spec.b, forward: " + joinAddress + ", backward: " + splitAddress
		play(t, compile(t, versionsOf("host: string", "host: string, l: {$default: {}, port: {$is: integer, $default: 80}}", "b: string"), header+thenStep(back)), nil, `
			v1 <- host: h
			v3 == b: "h:80"`)
	})
}

func TestADefaultWithBothSides(t *testing.T) {
	const inMinutes = "default: 60, forward: self * 60, backward: self / 60"
	playAll(t, []scenario{
		{"from reads back as it was written", []string{"w: integer, o: string", "t: integer, o: string"}, []string{"from: .spec.w, to: .spec.t, default: 30"}, `
			v1 <-
			v2 == t: 30
			v2 <- t: 30, o: i
			v1 == o: i
			v2 <- t: 31
			v1 == w: 31
			v1 <-
			v2 == t: 30
			v2 <-
			v1 <- o: j
			v2 == o: j
			v1 <- w: 30
			v2 == t: 30`},
		{"a change that the way back rounds away sets from", []string{"m: integer", "s: integer, o: string"}, []string{"from: .spec.m, to: .spec.s, " + inMinutes}, `
			v1 <-
			v2 <- s: 60, o: i
			v1 ==
			v2 <- s: 90
			v1 == m: 1`},
		{"it does so in the changed item alone", []string{"l: [{k: string, m: integer}]", "l: [{k: string, s: integer}]"},
			[]string{"from: '.spec.l[*].m', to: '.spec.l[*].s', " + inMinutes}, `
			v1 <- l: [{k: a}, {k: b}]
			v2 <- l: [{k: a, s: 60}, {k: b, s: 90}]
			v1 == l: [{k: a}, {k: b, m: 1}]`},
		{"a removed value that the schema fills in does not set from", []string{"w: integer", "t: {$is: integer, $default: 1}", "t: integer"},
			[]string{"from: .spec.w, to: .spec.t, default: 30"}, `
			v1 <- w: 5
			v3 <-
			v2 == t: 1
			v1 ==`},
		{"it makes a parent that only to has", []string{"w: string", "r: {t: integer}"}, []string{"from: .spec.w, to: .spec.r.t, convert: DurationToSeconds, default: 30"}, `
			v1 <-
			v2 == r: {t: 30}
			v2 <-
			v1 <- w: 30s
			v2 == r: {t: 30}
			v1 <- w: soon
			v2 ==`},
		{"it makes no parent that both have", []string{"p: {w: integer}", "q: {t: integer}"}, []string{"from: .spec.p, to: .spec.q", "from: .spec.p.w, to: .spec.q.t, default: 30"}, `
			v1 <-
			v2 ==
			v1 <- p: {}
			v2 == q: {t: 30}`},
		{"after a list of paths", []string{oldBounds, newBounds}, []string{bounds + ", default: 1"}, `
			v1 <-
			v2 == s: {max: 1}
			v1 <- max: 2
			v2 == s: {max: 2}`},
		{"for named paths", []string{"a: string", listener}, []string{addressRule + ", default: {port: 80}"}, `
			v1 <-
			v2 == l: {port: 80}
			v2 <- host: h, l: {port: 80}
			v1 == a: "h:80"`},
	})
	t.Run("an import does not spread it to the versions before", func(t *testing.T) {
		rules := stepOf("from: .spec.w, to: .spec.t, default: 30") + "  - {from: v2, to: v3, rules: [{from: .spec.t, to: .spec.t, default: 7}]}"
		play(t, compile(t, versionsOf("w: integer", "t: integer", "t: integer"), rules), nil, `
			v1 <-
			v2 <-
			v3 == t: 7
			v1 ==`)
	})
	t.Run("a change that the way back rounds away crosses the versions in between", func(t *testing.T) {
		rules := header + "  - {from: v2, to: v3, rules: [{from: .spec.m, to: .spec.s, " + inMinutes + "}]}"
		play(t, compile(t, versionsOf("m: integer", "m: integer", "s: integer", "s: integer"), rules), nil, `
			v1 <-
			v4 <- s: 90
			v3 == s: 90
			v2 == m: 1
			v1 == m: 1`)
	})
	t.Run("it is a value to the versions beyond", func(t *testing.T) {
		play(t, withRules(t, []string{"w: integer", "t: integer", "t: integer"}, "from: .spec.w, to: .spec.t, default: 30"), nil, `
			v1 <-
			v3 == t: 30
			v3 <- t: 5
			v1 == w: 5`)
	})
}

func TestChangesToTheNewKeysAreSeen(t *testing.T) {
	versions := []string{"a: integer, b: integer, c: integer", "t: integer"}
	const sum = `, to: .spec.t, forward: "self.a - self.b", backward: "{'a': self, 'b': 0}"`
	rules := []string{
		"from: .spec.a, to: .spec.t", "from: .spec.a, to: .spec.t, default: 1", "from: .spec.a, to: .spec.t, default: 2",
		"from: [.spec.a, .spec.b, .spec.c], to: .spec.t", "from: [.spec.a, .spec.c, .spec.b], to: .spec.t",
		"from: {a: .spec.a, b: .spec.b}" + sum, "from: {b: .spec.a, a: .spec.b}" + sum,
	}
	for _, before := range rules {
		for _, after := range rules {
			old, next := withRules(t, versions, before), withRules(t, versions, after)
			if got := NewTransition(old, next).ChangesNothing(); got != (before == after) {
				t.Errorf("from {%s} to {%s}, ChangesNothing is %v", before, after, got)
			}
			w := create(old, "v1", "a: 5, b: 2")
			if changed := must(throughStorage(w, "v2", next)); !equal(changed.At("v1"), w.At("v1")) || !equal(changed.At("v2"), w.At("v2")) {
				t.Errorf("from {%s} to {%s},\n%sbecomes\n%s", before, after, describe(w), describe(changed))
			}
		}
	}
}

func TestAnExpressionReadsTheNamespace(t *testing.T) {
	c := withRules(t, []string{"a: string, m: string", "a: string, m: any"},
		`from: .spec.a, to: .spec.a, forward: "object.metadata.namespace + '/' + self", backward: "self.split('/')[1]"`,
		`from: .spec.m, to: .spec.m, forward: "object.metadata", backward: "'m'"`)
	w := must(c.Open("v1", inSpec("a: i, m: m"), &metav1.ObjectMeta{Name: "w", Namespace: "team"}, Carriers{}))
	play(t, c, w, `v2 == a: team/i, m: {name: w, generateName: ""}`)
}
