package convert

import "testing"

type scenario struct {
	name     string
	versions []string
	rules    []string
	script   string
}

func playAll(t *testing.T, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			play(t, compile(t, versionsOf(s.versions...), stepOf(s.rules...)), nil, s.script)
		})
	}
}

func TestFieldsKeepTheirPaths(t *testing.T) {
	playAll(t, []scenario{
		{"no version is the richest", []string{"a: string, old: string", "a: string, new: string"}, nil, `
			v1 <- a: p
			v1 00
			v2 00
			v1 <- a: p, old: o
			v2 <- a: q, new: w
			v1 == a: q, old: o
			v1 <- a: r
			v1 --
			v2 == a: r, new: w
			v2 00`},
		{"a removed parent takes its hidden children", []string{"p: {a: string}", "p: {a: string, b: {$is: integer, $default: 1}}"}, nil, `
			v2 <- p: {a: q, b: 2}
			v1 <- p: {}
			v2 == p: {b: 2}
			v1 <-
			v1 -- spec.p.b
			v2 ==
			v1 <- p: {}
			v1 00
			v2 == p: {b: 1}`},
		{"another type is hidden", []string{"a: string, b: number, c: integer", "a: integer, b: integer, c: {$is: integer, $format: int32}"}, nil, `
			v1 <- a: p, b: 1.5, c: 5000000000
			v2 ==
			v2 <- a: 1
			v1 == b: 1.5, c: 5000000000
			v1 <- b: 2
			v2 == a: 1, b: 2
			v1 <- a: q, b: 2
			v2 == b: 2`},
		{"a value outside an enum gives way to the default", []string{"m: {$is: string, $enum: [A, B], $default: A}", "m: {$is: string, $enum: [A, B, C]}"}, nil, `
			v2 <- m: C
			v1 == m: A
			v1 <- m: B
			v2 == m: B`},
		{"an item outside an enum keeps its place", []string{"l: [{$is: string, $enum: [A, B, D]}]", "l: [string]"}, nil, `
			v2 <- l: [A, C, B]
			v1 == l: [A, B]
			v1 <- l: [D, A]
			v2 == l: [D, A, C]`},
		{"each version has its own defaults", []string{"a: integer", "a: {$is: integer, $default: 2}"}, nil, `
			v1 <-
			v2 == a: 2
			v2 <- a: 2
			v1 ==
			v2 <- a: 3
			v1 == a: 3`},
		{"null", []string{"a: {$is: string, $nullable: true}", "a: string"}, nil, `
			v1 <- a: null
			v2 ==`},
		{"unknown fields", []string{"a: any, m: {$map: string}", "a: {b: integer}, m: {k: string}"}, nil, `
			v1 <- a: {b: 1, c: [{d: 2}]}, m: {k: p, a.b: q}
			v2 == a: {b: 1}, m: {k: p}
			v2 <- a: {b: 2}, m: {}
			v1 == a: {b: 2, c: [{d: 2}]}, m: {a.b: q}`},
		{"a field that skips a version", []string{"a: string, l: [{k: string, b: string}]", "l: [{k: string}]", "a: string, l: [{k: string, b: string}]"}, nil, `
			v1 <- a: p, l: [{k: i, b: q}, {k: j}]
			v3 == a: p, l: [{k: i, b: q}, {k: j}]
			v3 00
			v2 <- l: [{k: j}, {k: i}]
			v3 <- a: r, l: [{k: j, b: s}, {k: i, b: q}]
			v1 == a: r, l: [{k: j, b: s}, {k: i, b: q}]`},
	})
}

func TestRules(t *testing.T) {
	playAll(t, []scenario{
		{"a move makes parents and removes those that it empties", []string{"a: string", "p: {q: {a: string}, b: string}"}, []string{"from: .spec.a, to: .spec.p.q.a"}, `
			v1 <- a: i
			v2 == p: {q: {a: i}}
			v1 00
			v2 00
			v1 <-
			v2 ==
			v2 <- p: {q: {a: i}, b: j}
			v1 <-
			v1 --
			v2 == p: {b: j}
			v2 <- p: {q: {}}
			v1 ==`},
		{"two fields change places", []string{"a: string, b: integer", "a: integer, b: string"}, []string{"from: .spec.a, to: .spec.b", "from: .spec.b, to: .spec.a"}, `
			v1 <- a: p, b: 1
			v2 == a: 1, b: p
			v2 00`},
		{"the longest path wins", []string{"p: {a: string, b: string}", "q: {a: string}, b: string"}, []string{"from: .spec.p.b, to: .spec.b", "from: .spec.p, to: .spec.q"}, `
			v1 <- p: {a: i, b: j}
			v2 == q: {a: i}, b: j
			v1 <- p: {b: j}
			v2 == b: j
			v2 00`},
		{"a value becomes an object", []string{"a: string", "a: {name: string, b: string}"}, []string{"from: .spec.a, to: .spec.a.name"}, `
			v2 <- a: {name: i, b: j}
			v1 == a: i
			v1 <-
			v2 == a: {b: j}`},
		{"one side alone", []string{"a: string", "a: string, p: {m: string}"}, []string{"from: .spec.a", "to: .spec.p.m, default: fast"}, `
			v1 <- a: i
			v2 ==
			v2 <- a: j, p: {}
			v1 == a: i`},
		{"a rule's default", []string{"p: {a: string}", "p: {a: string, m: string}"}, []string{"to: .spec.p.m, default: fast"}, `
			v1 <- p: {}
			v2 == p: {m: fast}
			v1 00
			v2 <- p: {}
			v1 <- p: {a: i}
			v2 == p: {a: i}`},
		{"values", []string{"a: {$is: string, $enum: [Borrow, Stop, rsa]}", "a: {$is: string, $enum: [Stop, RSA, Ed]}"}, []string{"from: .spec.a, to: .spec.a, values: {Borrow: Stop, rsa: RSA}"}, `
			v1 <- a: Borrow
			v2 == a: Stop
			v2 <- a: RSA
			v1 == a: rsa
			v2 <- a: Stop
			v1 == a: Stop
			v2 <- a: Ed
			v1 ==`},
		{"values of another type", []string{"a: boolean", "a: string"}, []string{`from: .spec.a, to: .spec.a, values: {"true": Enabled, false: Disabled}`}, `
			v1 <- a: true
			v2 == a: Enabled
			v2 <- a: Disabled
			v1 == a: false`},
		{"durations", []string{"t: string, a: string", "s: integer, a: string"}, []string{"from: .spec.t, to: .spec.s, convert: DurationToSeconds"}, `
			v1 <- t: 1500ms
			v2 <- s: 1, a: i
			v1 == t: 1500ms, a: i
			v2 <- s: 600
			v2 --
			v1 == t: 10m0s
			v1 <- t: soon
			v1 ~~ spec.t at v1 cannot be converted to v2, which hides it: "soon" is not a duration
			v2 ==
			v1 <- t: soon, a: i
			v1 ~~
			v2 <- s: 9000000000000
			v1 ==`},
		{"integers", []string{"a: integer", "a: string"}, []string{"from: .spec.a, to: .spec.a, convert: IntegerToString"}, `
			v2 <- a: "007"
			v1 == a: 7
			v1 <- a: 8
			v2 == a: "8"`},
		{"a map becomes a list", []string{"m: {$map: string}", "l: [{k: string, v: string, from: string}]"}, []string{"from: .spec.m, to: .spec.l, convert: MapToList, key: k, value: v"}, `
			v1 <- m: {b: i, a: j}
			v2 == l: [{k: a, v: j}, {k: b, v: i}]
			v2 <- l: [{k: c, v: i, from: p}, {k: s, from: q}, {k: a, v: j}]
			v1 == m: {a: j, c: i}
			v1 <- m: {a: j, b: h, c: g}
			v2 == l: [{k: c, v: g, from: p}, {k: s, from: q}, {k: a, v: j}, {k: b, v: h}]
			v1 !! m: {s: j} => spec.m: Forbidden: an item that v1 does not show has the same keys; make this change at v2`},
		{"one becomes many", []string{"image: string", "l: [{image: string, name: string}]"}, []string{"from: .spec.image, to: '.spec.l[0].image'"}, `
			v1 <- image: i
			v2 == l: [{image: i}]
			v1 <-
			v2 ==
			v2 <- l: [{image: i, name: a}, {image: j}]
			v1 <- image: k
			v2 == l: [{image: k, name: a}, {image: j}]
			v2 <- l: [{image: i}, {image: j}]
			v1 !! => spec.image: Forbidden: an item that v1 does not show would take its place`},
		{"items become objects", []string{"names: [string]", "refs: [{name: string, kind: string}]"}, []string{"from: '.spec.names[*]', to: '.spec.refs[*].name'"}, `
			v2 <- refs: [{name: a, kind: K}, {kind: L}, {name: b}]
			v1 == names: [a, b]
			v1 <- names: [b, c, a]
			v2 == refs: [{name: b}, {name: c}, {name: a, kind: K}, {kind: L}]`},
		{"a key of a map", []string{"m: {$map: string}", "m: {$map: string}, team: string"}, []string{`from: ".spec.m['a.b/team']", to: .spec.team`}, `
			v1 <- m: {a.b/team: i, c: j}
			v2 == m: {c: j}, team: i
			v2 <- m: {a.b/team: k}, team: h
			v1 == m: {a.b/team: h}`},
		{"an expression", []string{"a: string", "a: {host: string, port: integer, tls: boolean}"}, []string{`from: .spec.a, to: .spec.a,
			forward: "{'host': self.split(':')[0], 'port': int(self.split(':')[1])}", backward: "self.host + ':' + string(self.port)"`}, `
			v1 <- a: "h:080"
			v2 <- a: {host: h, port: 80, tls: true}
			v1 == a: "h:080"
			v1 <- a: "g:80"
			v2 == a: {host: g, port: 80, tls: true}
			v2 <- a: {host: g}
			v2 ~~ no such key: port
			v1 ==`},
		{"an expression reads the object and may set nothing", []string{"size: integer, unit: integer", "total: integer, unit: integer"}, []string{`from: .spec.size, to: .spec.total,
			forward: "self == 0 ? optional.none() : optional.of(self * object.spec.unit)", backward: self / object.spec.unit`}, `
			v1 <- size: 2, unit: 3
			v2 == total: 6, unit: 3
			v1 <- size: 0, unit: 3
			v1 ~~
			v2 == unit: 3`},
		{"an expression sees a map's keys in order", []string{"m: {$map: integer}", "l: [string]"}, []string{`from: .spec.m, to: .spec.l,
			forward: "self.transformMap(k, v, v).map(k, k)", backward: "self.transformMapEntry(i, k, {k: 0})"`}, `
			v1 <- m: {f: 0, e: 0, d: 1, c: 0, b: 0, a: 0}
			v2 == l: [a, b, c, d, e, f]`},
	})
}

func TestHiddenFieldsFollowTheirItem(t *testing.T) {
	const narrow, wide = "l: [{k: string, a: string}]", "l: [{k: string, a: string, h: integer}]"
	const start = "v2 <- l: [{k: a, h: 1}, {k: b, h: 2}, {k: c, h: 3}]"
	const byKeys = start + `
			v1 <- l: [{k: c, a: p}, {k: d}, {k: a, a: q}]
			v1 -- spec.l[1].h
			v2 == l: [{k: c, a: p, h: 3}, {k: d}, {k: a, a: q, h: 1}]`
	playAll(t, []scenario{
		{"by the schema's keys", []string{narrow, "l: {$is: [{k: string, a: string, h: integer}], $keys: [k]}"}, nil, byKeys},
		{"an item without its key is hidden", []string{narrow, "l: {$is: [{k: string, a: string}], $keys: [k]}"}, nil, `
			v1 <- l: [{k: a}, {a: p}, {k: b}]
			v2 == l: [{k: a}, {k: b}]
			v2 <- l: [{k: a, a: q}, {k: b}]
			v1 == l: [{k: a, a: q}, {a: p}, {k: b}]`},
		{"an item whose key is carried is not", []string{"l: [{a: string}]", "l: {$is: [{k: string, a: string}], $keys: [k]}"}, nil, `
			v2 <- l: [{k: a, a: p}]
			v1 <- l: [{a: q}]
			v2 == l: [{k: a, a: q}]`},
		{"an item without its renamed key is hidden", []string{"l: [{id: string, a: string}]", "l: {$is: [{k: string, a: string}], $keys: [k]}"},
			[]string{"from: '.spec.l[*].id', to: '.spec.l[*].k'"}, `
			v1 <- l: [{id: a}, {a: p}]
			v2 == l: [{k: a}]`},
		{"by the other schema's keys", []string{"l: {$is: [{k: string, a: string}], $keys: [k]}", wide}, nil, byKeys},
		{"by a rule's keys", []string{narrow, wide}, []string{"from: .spec.l, to: .spec.l, keys: [k]"}, byKeys},
		{"by the keys of another step, renamed", []string{"l: [{id: string, a: string}]", narrow, wide},
			[]string{"from: .spec.l, to: .spec.l, keys: [id]", "from: '.spec.l[*].id', to: '.spec.l[*].k'"}, `
			v3 <- l: [{k: a, h: 1}, {k: b, h: 2}]
			v1 <- l: [{id: b, a: p}, {id: a, a: p}]
			v3 == l: [{k: b, a: p, h: 2}, {k: a, a: p, h: 1}]`},
		{"unchanged, wherever it moves", []string{narrow, wide}, nil, start + `
			v1 <- l: [{k: c}, {k: d}, {k: b}, {k: a}]
			v1 --
			v1 <- l: [{k: a}, {k: c}]
			v1 -- spec.l[2].h
			v2 == l: [{k: a, h: 1}, {k: c, h: 3}]`},
		{"edited in its place", []string{narrow, wide}, nil, start + `
			v1 <- l: [{k: a}, {k: e}, {k: c}, {k: d}]
			v1 --
			v1 <- l: [{k: a, a: p}, {k: e, a: p}, {k: c, a: p}, {k: d}]
			v2 == l: [{k: a, a: p, h: 1}, {k: e, a: p, h: 2}, {k: c, a: p, h: 3}, {k: d}]`},
		{"in doubt", []string{narrow, wide}, nil, start + `
			v1 !! l: [{k: b, a: p}, {k: a, a: p}, {k: c}] => spec.l: Forbidden: its items hold fields that v1 does not show
			v1 !! l: [{k: c, a: p}, {k: b}, {k: a, a: p}] => make this change at v2
			v1 !! l: [{k: e}, {k: c}] => keys
			v1 !! l: [{k: e}, {k: f}, {k: c}] => keys
			v1 !! l: [{k: b}, {k: c}, {k: a, a: p}] => keys`},
		{"twins", []string{narrow, wide}, nil, `
			v2 <- l: [{k: a, h: 1}, {k: a, h: 2}]
			v1 !! l: [{k: a}] => keys
			v1 <- l: [{k: a}, {k: b}]
			v2 == l: [{k: a, h: 1}, {k: b, h: 2}]
			v2 <- l: [{k: a, h: 1}, {k: a, h: 1}]
			v1 <- l: [{k: a}]
			v2 == l: [{k: a, h: 1}]`},
		{"a spelling alone is no cause for doubt", []string{"l: [{t: string}]", "l: [{t: integer}]"}, []string{"from: '.spec.l[*].t', to: '.spec.l[*].t', convert: DurationToSeconds"}, `
			v1 <- l: [{t: 1m}, {t: 2m}, {t: 3m}]
			v2 <- l: [{t: 180}, {t: 1}]
			v1 == l: [{t: 3m}, {t: 1s}]`},
	})
}
