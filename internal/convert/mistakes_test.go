package convert

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/strata/strata/internal/objectpath"
)

var mistakenVersions = []string{
	"spec: {size: integer, name: string, mode: {$is: string, $enum: [fast, slow]}, tags: {$map: string}, ports: [{port: integer}], words: [string]}, status: {ready: integer}",
	"spec: {replicas: {$is: integer, $minimum: 1}, title: string, mode: {$is: string, $enum: [Fast, Slow]}, pairs: [{key: string, value: string, count: integer}], ports: [{number: integer}], numbers: [integer], address: {host: string, port: integer}}, status: {ready: integer}",
	"spec: {replicas: integer}",
}

func mistakesIn(text string) []Mistake {
	conversion, mistakes := parseText(text)
	_, more := Compile(widget, versionsOf(mistakenVersions...), conversion)
	return append(mistakes, more...)
}

func TestMistakesInRules(t *testing.T) {
	const text = "from: .spec.name, to: .spec.title, "
	for rule, want := range map[string]string{
		"form: .spec.size, to: .spec.replicas":                   `unknown key "form" in a rule; did you mean from?`,
		"from: .spec.size, from: .spec.name":                     "has the key from twice",
		"":                                                       "needs from, to or both",
		"from: .spec.size, to: ":                                 "to is empty",
		"<<: 1, from: .spec.size":                                "<< takes a mapping",
		"from: spec.size":                                        "did you mean .spec.size?",
		"from: '.spec.ports[1]'":                                 "[*] or [0]",
		"from: [[.spec.size]], to: .spec.replicas":               "each path of from must be a string",
		"from: .spec.sise, to: .spec.replicas":                   "v1 has no field .spec.sise; did you mean .spec.size?",
		"from: .spec.size, to: .sepc.replica":                    "v2 has no field .sepc.replica; did you mean .spec.replicas?",
		"from: .spec.replicas, to: .spec.size":                   "did you mean {from: .spec.size, to: .spec.replicas}?",
		"from: .spec.ports.port":                                 "did you mean .spec.ports[*].port?",
		"from: '.spec.size[*]'":                                  "did you mean .spec.size?",
		"from: .metadata.name, to: .spec.title":                  "no rule may touch metadata",
		"from: .spec.size, to: .status.ready":                    "into or out of status",
		"from: '.spec.ports[*].port', to: .spec.replicas":        "as many [*]",
		"from: '.spec.ports[*]'":                                 "did you mean .spec.ports?",
		"from: .spec.name, to: .spec.replicas":                   "is a string at v1, and .spec.replicas is an integer at v2; add convert: DurationToSeconds or StringToInteger",
		"from: .spec.words, to: .spec.numbers":                   "a list of strings",
		"from: .spec.size, to: .spec.numbers":                    "add [0]",
		"from: .spec.size, to: .spec.replicas, default: 0":       "greater than or equal to 1",
		"to: .spec.replicas, default: many":                      `the default "many" does not fit`,
		"to: .spec.replicas, default: 0":                         "greater than or equal to 1",
		"to: .spec.address, default: {hots: h}":                  "does not fit",
		"to: .spec.mode, default: fast":                          "did you mean Fast?",
		"from: .spec.mode, values: {a: b}":                       "need both from and to",
		text + "values: {a: c, b: c}":                            `ambiguous: both "a" and "b" become "c"`,
		text + "values: {a: b, a: c}":                            `it has "a" twice`,
		text + "values: {a: [b]}":                                "values maps strings, numbers and booleans",
		"from: .spec.mode, to: .spec.mode, values: {fats: Fast}": "did you mean fast?",
		"from: .spec.mode, to: .spec.mode, values: {slow: SLOW}": "did you mean Slow?",
		"from: .spec.words, to: .spec.title, values: {a: b}":     "with [*]?",
		text + "convert: DurationToSecond":                       "did you mean DurationToSeconds?",
		text + "convert: DurationToSeconds":                      "needs .spec.title at v2 to be an integer",
		text + "convert: StringToInteger, values: {a: b}":        "only one of",
		text + "key: a":                                          "did you mean keys or values?",
		"from: .spec.tags, to: .spec.pairs, convert: MapToList":  "needs key and value",
		"from: .spec.tags, to: .spec.pairs, convert: MapToList, key: kye, value: value": "did you mean key?",
		"from: .spec.tags, to: .spec.pairs, convert: MapToList, key: key, value: count": "each value of the map is a string",
		"from: .spec.ports, to: .spec.ports, keys: [prot]":                              "did you mean port?",
		text + "keys: [a]":                                 "keys is for a list of objects",
		text + "forward: self":                             "both forward and backward",
		text + "forward: 'self +', backward: self":         "forward does not compile: at column 7",
		text + "forward: self, backward: slef":             "backward does not compile: undeclared reference to 'slef'; did you mean self?",
		text + "forward: object.spec.nmae, backward: self": "did you mean name?",
		text + "forward: size(self), backward: self":       "forward gives int for .spec.title, which is a string",
		`from: .spec.name, to: .spec.address, forward: "{'hots': self}", backward: self.host`:               "did you mean host?",
		`from: .spec.name, to: .spec.address, forward: "{'host': self, 'port': self}", backward: self.host`: "gives string for .spec.address.port",
	} {
		mistakes := mistakesIn(stepOf(rule))
		if len(mistakes) != 1 || !strings.HasPrefix(mistakes[0].Error(), "rules.yaml:9: ") || !strings.Contains(mistakes[0].Message, want) {
			t.Errorf("{%s}\n got %v\nwant %s", rule, mistakes, want)
		}
	}
}

func TestMistakesInGroupsOfPaths(t *testing.T) {
	const split = "from: .spec.name, to: {host: .spec.title, port: .spec.replicas}, "
	const both = split + `forward: "{'host': self}", backward: self.host, `
	for rules, want := range map[string]string{
		"from: [.spec.size, .spec.name]":                                                     "several paths need both from and to",
		"from: [], to: .spec.title":                                                          "from is empty",
		"from: [.spec.name, ''], to: .spec.title":                                            "from has an empty path",
		"from: [.spec.name, .spec.nmae], to: .spec.title":                                    "did you mean .spec.name?",
		"from: [.spec.name, .spec.name], to: .spec.title":                                    "names .spec.name twice",
		"from: [.spec.name, .spec.size], to: .spec.title":                                    ".spec.size is an integer at v1",
		"from: [.spec.size, .status.ready], to: .spec.replicas":                              "into or out of status",
		"from: [.spec.name, '.spec.words[0]'], to: .spec.title":                              "use named paths",
		"from: [.spec.name, .spec.mode], to: [.spec.title, .spec.mode]":                      "needs a single path on the other side",
		"from: [.spec.name, .spec.mode], to: .spec.title, forward: nope, backward: self":     "undeclared reference",
		"from: .spec.name, to: [.spec.address.host, .spec.address]":                          ".spec.address.host lies in .spec.address",
		"from: '.spec.ports[*].port', to: ['.spec.ports[*].number', '.spec.pairs[*].count']": "the same item",
		"from: [.spec.tags], to: .spec.address\nfrom: .spec.name, to: .spec.address.host":    "the rule on line 10 names .spec.address.host",
		"from: .spec.name, to: {host: .spec.title}":                                          "named paths need forward and backward",
		"from: .spec.name, to: {a.b: .spec.title}":                                           "cannot name a path",
		"from: .spec.name, to: {a: .spec.title, a: .spec.mode}":                              "the name a twice",
		split + "forward: self, backward: self.host":                                         "forward gives string for named paths, and must give an object with any of host, port",
		split + `forward: "self == '' ? {'hots': self} : {}", backward: self.host`:           "did you mean host?",
		split + `forward: "{'port': self}", backward: self.host`:                             "gives string for .spec.replicas, which is an integer",
		split + `forward: "{'host': self}", backward: self.prot`:                             "did you mean port?",
		both + "default: 1":         "must be a mapping",
		both + "default: {hots: h}": "did you mean host?",
		both + "default: {port: 0}": "greater than or equal to 1",
		"from: '.spec.words[*]', to: '.spec.numbers[*]', convert: StringToInteger, default: 1": "an item is always set",
	} {
		mistakes := mistakesIn(stepOf(strings.Split(rules, "\n")...))
		if len(mistakes) != 1 || !strings.HasPrefix(mistakes[0].Error(), "rules.yaml:9: ") || !strings.Contains(mistakes[0].Message, want) {
			t.Errorf("{%s}\n got %v\nwant %s", rules, mistakes, want)
		}
	}
}

func TestNoSuggestionIsFarFetched(t *testing.T) {
	const text = "from: .spec.name, to: .spec.title, "
	for rule, want := range map[string]string{
		text + "forward: fromYaml(self), backward: self":     "undeclared reference to 'fromYaml'; an expression has self, object, and the functions of a CRD's validation rules",
		text + "forward: object.spec.colour, backward: self": "undefined field 'colour'",
		text + "convert: Base64":                             `there is no conversion "Base64"; use one of DurationToSeconds, IntegerToString,`,
		"from: .spec.colour":                                 "v1 has no field .spec.colour",
	} {
		if mistakes := mistakesIn(stepOf(rule)); len(mistakes) != 1 || !strings.Contains(mistakes[0].Message, want) || strings.Contains(mistakes[0].Message, "did you mean") {
			t.Errorf("{%s}\n got %v\nwant %s", rule, mistakes, want)
		}
	}
}

func TestMistakesInDocuments(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i+1, i+1, i, i)
	}
	for text, want := range map[string]string{
		stepOf("from: .spec.size, to: .spec.replicas", "from: .spec.size"):                         "rules.yaml:10: two rules name .spec.size at v1, here and on line 9",
		stepOf("from: .spec.size, to: .spec.replicas", "to: .spec.replicas"):                       "rules.yaml:10: two rules name .spec.replicas at v2",
		header + "  - {from: v1, to: v2}\n  - {from: v2, to: v3}\n  - {from: v3, to: v1}":          "rules.yaml:8: the step from v3 to v1 makes a cycle",
		header + "  - {from: v1, to: v2}\n  - {from: v2, to: v1}":                                  "rules.yaml:7: a second step between v2 and v1 makes a cycle",
		header + "  - {from: v1, to: v1}":                                                          "rules.yaml:6: a step from v1 to itself",
		header + "  - {from: v1, to: V2}":                                                          `rules.yaml:6: a step names the version "V2", which Widget does not have; did you mean v2?`,
		header + "  - {from: v1}":                                                                  "rules.yaml:6: a step needs to",
		header + "  - from: v1\n    to: v2\n    rules:\n    - from: .spec.size\n      to: .spec.x": "rules.yaml:10: v2 has no field .spec.x",
		strings.Replace(header, "steps", "step", 1):                                                `rules.yaml:5: unknown key "step" in spec; did you mean steps?`,
		strings.Replace(header, "/v1", "/v2", 1):                                                   "did you mean strata.dev/v1?",
		"apiVersion: strata.dev/v1\nkind: Conversion":                                              "needs metadata.name",
		bomb: "with its aliases written out",
	} {
		if mistakes := mistakesIn(text); len(mistakes) != 1 || !strings.Contains(mistakes[0].Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", text, mistakes, want)
		}
	}
}

func TestMergeKeys(t *testing.T) {
	conversion, mistakes := parseText(header + `  - from: v1
    to: v2
    rules:
    - &first {from: .a, to: .b, values: &values {p: P, q: Q}}
    - {from: .c, <<: [{to: .d}, *first]}
    - {<<: *first, values: {<<: *values, q: R}}
`)
	if len(mistakes) > 0 {
		t.Fatal(mistakes)
	}
	var got []string
	for _, rule := range conversion.Steps[0].Rules {
		got = append(got, fmt.Sprint(rule.From, rule.To, rule.Values))
	}
	if want := []string{".a .b [{p P} {q Q}]", ".c .d [{p P} {q Q}]", ".a .b [{q R} {p P}]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAllMistakesAreReportedTogether(t *testing.T) {
	var got []string
	for _, m := range mistakesIn(stepOf("form: .spec.size", "from: .spec.nam", "to: .spec.titel")) {
		got = append(got, fmt.Sprintf("%d %s %s", m.Line, m.Version, m.Path))
	}
	if want := []string{"9  ", "10 v1 .spec.nam", "11 v2 .spec.titel"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzParseConversion(f *testing.F) {
	versions := versionsOf(mistakenVersions...)
	f.Add(stepOf("from: .spec.size, to: '.spec.numbers[0]'", "from: .spec.mode, to: .spec.mode, values: {fast: Fast}", "to: .spec.address, default: {host: h}"))
	f.Add(stepOf("from: .spec.tags, to: .spec.pairs, convert: MapToList, key: key, value: value", "from: '.spec.ports[*].port', to: '.spec.ports[*].number'"))
	f.Add(stepOf("from: .spec.name, to: .spec.title, forward: self, backward: self", "from: .spec.ports, to: .spec.ports, keys: [port]"))
	f.Add(stepOf("from: [.spec.name, .spec.mode], to: .spec.title", "from: .spec.size, to: .spec.address.port, default: 1"))
	f.Add(stepOf("from: {host: .spec.name, port: .spec.size}, to: .spec.address, forward: self, backward: self"))
	f.Add(stepOf("from: .spec.name, to: .spec.address, convert: YAMLToObject"))
	f.Add("&a [*a]")
	object := inSpec("size: 1, name: a, mode: fast, tags: {a: b}, ports: [{port: 1}, {}], words: [a]")
	f.Fuzz(func(t *testing.T, text string) {
		var document yaml.Node
		if yaml.Unmarshal([]byte(text), &document) != nil {
			return
		}
		conversion, _ := ParseConversion("rules.yaml", &document)
		if c, mistakes := Compile(widget, versions, conversion); len(mistakes) == 0 {
			checkLossless(t, must(c.Open("v1", object, nil, Carriers{})))
		}
	})
}

func FuzzParsePath(f *testing.F) {
	for _, seed := range []string{".spec.size", ".a[*][0].b", `.a['b.c']["d'"]['e\\\']']`, ".a[''", "..", "[*]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if path, err := objectpath.Parse(text); err == nil {
			if again, err := objectpath.Parse(path.String()); err != nil || !slices.Equal(again, path) {
				t.Errorf("%q is spelled %q, which reads as %v, %v", text, path, again, err)
			}
		}
	})
}
