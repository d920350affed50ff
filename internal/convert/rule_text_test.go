package convert

import "testing"

func TestTextThatHoldsAnObject(t *testing.T) {
	const plan = "p: {a: integer, d: {$is: integer, $default: 5}, l: {$is: [{k: string, v: integer}], $keys: [k]}}, o: string"
	asYAML := []string{"from: .spec.p, to: .spec.p, convert: YAMLToObject"}
	playAll(t, []scenario{
		{"the spelling stays until the object changes", []string{"p: string, o: string", plan}, asYAML, `
			v1 <- p: "# why\na:   1"
			v2 == p: {a: 1, d: 5}
			v2 <- p: {a: 1, d: 5}, o: i
			v1 == p: "# why\na:   1", o: i
			v2 <- p: {a: 2, d: 5}
			v1 == p: "a: 2\n"
			v2 <-
			v2 --
			v1 ==`},
		{"what the schema lacks stays in the text", []string{"p: string", plan}, asYAML, `
			v1 <- p: "{h: i, l: [{k: a, v: 1, h: j}, {k: b, v: 1}]}"
			v2 <- p: {d: 5, l: [{k: b, v: 2}, {k: a, v: 3}]}
			v2 --
			v1 == p: "h: i\nl:\n- k: b\n  v: 2\n- h: j\n  k: a\n  v: 3\n"
			v2 <-
			v2 -- spec.p`},
		{"a hidden field that goes with a part of the text is named", []string{"p: string", plan}, asYAML, `
			v1 <- p: "{h: i, l: [{k: a, h: j}, {k: b, h: m}]}"
			v2 <- p: {d: 5, l: [{k: b}, {k: a}]}
			v2 ~~
			v2 <- p: {d: 5, l: [{k: b}]}
			v2 ~~ spec.p at v1 is text, from which this write at v2 also removes l[1].h
			v1 == p: "h: i\nl:\n- h: m\n  k: b\n"`},
		{"text that holds no object is hidden", []string{"p: string", plan}, asYAML, `
			v1 <- p: ""
			v2 == p: {d: 5}
			v1 <- p: "[1]"
			v1 ~~ spec.p at v1 cannot be converted to v2, which hides it: the text holds [1], which is not an object
			v2 ==
			v1 <- p: "a: [1"
			v1 ~~ line 1
			v2 <- p: {d: 6}
			v1 == p: "d: 6\n"`},
		{"YAML is written so that it reads back", []string{"p: any", "p: string"}, []string{"from: .spec.p, to: .spec.p, convert: ObjectToYAML"}, `
			v1 <- p: {b: "yes", a: ["1", 1.5, null, {}], "80": "i\nj\n", items: [<]}
			v2 == p: "\"80\": |\n  i\n  j\na:\n- \"1\"\n- 1.5\n- null\n- {}\nb: \"yes\"\nitems:\n- <\n"
			v2 00`},
		{"JSON", []string{"p: string", "p: {$map: any}"}, []string{"from: .spec.p, to: .spec.p, convert: JSONToObject"}, `
			v1 <- p: '{ "b": "<", "a": 9007199254740993 }'
			v2 == p: {a: 9007199254740993, b: <}
			v2 <- p: {a: 9007199254740993, b: <, c: 1}
			v1 == p: '{"a":9007199254740993,"b":"<","c":1}'
			v1 <- p: "a: 1"
			v2 ==`},
	})
}

func TestTextPassesAnObjectInBetween(t *testing.T) {
	c := compile(t, versionsOf("p: string", "p: {a: integer}", "q: string"), stepOf("from: .spec.p, to: .spec.p, convert: YAMLToObject")+
		"  - {from: v2, to: v3, rules: [{from: .spec.p, to: .spec.q, convert: ObjectToYAML}]}")
	play(t, c, nil, `
		v1 <- p: "{h: i, a: 1} # why"
		v3 == q: "{h: i, a: 1} # why"
		v3 <- q: "{h: i, a: 1} # because"
		v1 == p: "{h: i, a: 1} # because"
		v2 <- p: {a: 2}
		v1 == p: "a: 2\nh: i\n"
		v3 == q: "a: 2\nh: i\n"`)
}
