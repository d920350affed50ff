package convert

import "testing"

func TestAVersionInBetweenChangesNothing(t *testing.T) {
	listOf := func(values string) string { return "l: [{$is: string, $enum: [" + values + "]}]" }
	const endpoint = "{host: string, port: integer}"
	playAll(t, []scenario{
		{"a hidden item goes on", []string{listOf("A, B"), listOf("A"), listOf("A, B")}, nil, `
			v1 <- l: [B, A]
			v3 == l: [B, A]
			v3 <- l: [A]
			v1 == l: [A]`},
		{"both ends have one order", []string{listOf("A, B"), listOf("B"), listOf("A"), listOf("A, B")}, nil, `
			v4 <- l: [B]
			v3 <- l: [A]
			v1 == l: [B, A]
			v4 == l: [B, A]
			v4 <- l: [A, B]
			v3 <- l: [A, A]
			v1 == l: [A, B, A]
			v4 == l: [A, B, A]`},
		{"items in another order are not taken for other spellings", []string{listOf("A, Bee"), listOf("B"), listOf("A"), listOf("B")}, []string{"from: '.spec.l[*]', to: '.spec.l[*]', values: {Bee: B}"}, `
			v1 <- l: [A, Bee]
			v4 <- l: []
			v1 == l: [A]`},
		{"its default stays behind", []string{"a: string", "a: string, m: {$is: string, $default: Auto}", "a: string, m: string"}, nil, `
			v1 <- a: i
			v2 == a: i, m: Auto
			v3 == a: i`},
		{"an edited default is a value in all its parts", []string{"e: {$is: " + endpoint + ", $default: {host: g, port: 80}}", "b: string", "e: " + endpoint}, nil, `
			v3 <-
			v1 == e: {host: g, port: 80}
			v1 <- e: {host: h, port: 80}
			v3 == e: {host: h, port: 80}`},
		{"an edited default replaces another version's", []string{"e: {$is: " + endpoint + ", $default: {host: h, port: 81}}", "e: {$is: " + endpoint + ", $default: {host: g, port: 80}}", "e: " + endpoint}, nil, `
			v3 <-
			v1 <- e: {host: h, port: 80}
			v2 == e: {host: h, port: 80}`},
		{"two defaults hide no items", []string{"m: {$map: string, $default: {b: z}}", "m: {$is: [{k: string, v: string}], $default: [{k: a, v: i}, {k: b, v: j}]}", "m: [{k: string, v: string}]"},
			[]string{"from: .spec.m, to: .spec.m, convert: MapToList, key: k, value: v"}, `
			v3 <-
			v1 <- m: {a: p}
			v2 == m: [{k: a, v: p}]`},
		{"an emptied parent keeps its defaults", []string{"p: {a: string}", "p: {d: {$is: integer, $default: 1}}, a: string"}, []string{"from: .spec.p.a, to: .spec.a"}, `
			v2 <- p: {d: 1}
			v1 <- p: {a: i}
			v2 == p: {d: 1}, a: i`},
		{"a moved value stays although it equals a default on the way", []string{"q: {k: integer}", "p: {k: {$is: integer, $default: 1}}, q: object", "q: object"}, []string{"from: .spec.q.k, to: .spec.p.k"}, `
			v1 <- q: {k: 1}
			v3 <- q: {}
			v3 <-
			v1 == q: {k: 1}`},
		{"a removed parent takes its own fields along", []string{"p: {k: integer, h: string}", "p: object, k: integer", "p: object, k: integer"}, []string{"from: .spec.p.k, to: .spec.k"}, `
			v1 <- p: {k: 1, h: i}
			v3 <- p: {}, k: 1
			v3 <- k: 1
			v1 == p: {k: 1}`},
		{"a parent that the writer never saw stays", []string{"t: integer", "r: {s: integer}", "r: {s: integer, m: integer}"}, []string{"from: .spec.t, to: .spec.r.s"}, `
			v3 <- r: {s: 1, m: 2}
			v1 <-
			v3 == r: {m: 2}`},
	})
}
