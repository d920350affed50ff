package lint

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/strata/strata/internal/kind/crdfiles"
)

const labels, free = "{type: object, additionalProperties: {type: string}}", "{type: object, x-kubernetes-preserve-unknown-fields: true}"

func draftOf(t *testing.T, files string, released []crdfiles.Definition) string {
	t.Helper()
	drafted, err := Draft(definitions(t, files), released)
	if err != nil {
		t.Fatal(err)
	}
	return string(drafted.YAML)
}

// wantDraft checks the rules of a draft, and that lint passes it exactly when it offers none.
func wantDraft(t *testing.T, crds, draft string, want []string) {
	t.Helper()
	var got []string
	for line := range strings.Lines(strings.NewReplacer("'", "", `"`, "").Replace(draft)) {
		if rule, ok := strings.CutPrefix(line, "    - "); ok {
			got = append(got, strings.TrimSpace(rule))
		} else if rule, ok := strings.CutPrefix(line, "    # - "); ok {
			got = append(got, "# "+strings.TrimSpace(rule))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s\n%s", diff, draft)
	}
	if report := run(t, crds+"---\n"+draft, nil); !slices.ContainsFunc(want, func(rule string) bool { return rule[0] == '#' }) {
		wantFindings(t, report)
	} else if report.Count(Warning) == 0 || report.Count(Error) > 0 {
		t.Errorf("want warnings of what the draft left open, got\n%s", report)
	}
}

func TestDraft(t *testing.T) {
	described := func(description string) string { return "{type: string, description: " + description + "}" }
	selector := object("matchLabels: " + labels + ", matchExpressions: " + list("key: "+text))
	nested := func(block func(string) string) string {
		return "rack: " + block("glaze: "+block("coats: "+list("tint: "+block("hue: "+text))))
	}
	for name, c := range map[string]struct {
		v1, v2 string
		// want has each rule of the draft, without the quotes that YAML needs. One that is only offered begins with #.
		want []string
	}{
		"nothing":       {"a: " + text, "a: " + text, nil},
		"another case":  {"clouddns: " + text, "cloudDNS: " + text, []string{"{from: .spec.clouddns, to: .spec.cloudDNS}"}},
		"a description": {"csr: " + described("The encoded signing request in bytes"), "body: " + described("The encoded signing request in bytes"), []string{"{from: .spec.csr, to: .spec.body}"}},
		"into a parent, with values": {"keyKind: {type: string, enum: [rsa, 'on']}", "key: " + object("kind: {type: string, enum: [RSA, 'On']}"),
			[]string{`{from: .spec.keyKind, to: .spec.key.kind, values: {rsa: RSA, on: On}}`}},
		"a moved list, and a unit in it": {
			"probes: " + list("path: "+text+", timeout: "+text), "health: " + object("probes: "+list("path: "+text+", timeoutSeconds: "+integer)),
			[]string{"{from: .spec.probes, to: .spec.health.probes}", "{from: .spec.probes[*].timeout, to: .spec.health.probes[*].timeoutSeconds, convert: DurationToSeconds}"}},
		"another unit": {"waitMinutes: " + integer, "waitSeconds: " + integer, []string{"{from: .spec.waitMinutes, to: .spec.waitSeconds, forward: self * 60, backward: self / 60}"}},
		"a negation":   {"cacheEnabled: {type: boolean}", "cacheDisabled: {type: boolean}", []string{"{from: .spec.cacheEnabled, to: .spec.cacheDisabled, forward: !self, backward: !self}"}},
		"a number":     {"port: " + text, "port: " + integer, []string{"{from: .spec.port, to: .spec.port, convert: StringToInteger}"}},
		"one to many":  {"path: " + text, "paths: {type: array, items: {type: string}}", []string{"{from: .spec.path, to: .spec.paths[0]}"}},
		"a map": {"env: {type: object, additionalProperties: {type: string}}", "env: " + list("name: "+text+", value: "+text),
			[]string{"{from: .spec.env, to: .spec.env, convert: MapToList, key: name, value: value}"}},
		"a map whose entries gained a field": {"env: " + labels, "env: " + list("name: "+text+", secret: "+text+", value: "+text),
			[]string{"{from: .spec.env, to: .spec.env, convert: MapToList, key: name, value: value}", "# {to: .spec.env[*].secret}"}},
		"a map is not one item": {"env: " + labels, "env: " + list("a: "+text+", b: "+text),
			[]string{"# {from: .spec.env} # map of string here and list of object at v2: join them with forward and backward",
				"# {to: .spec.env} # list of object here and map of string at v1: join them with forward and backward"}},
		"an old name of a value": {"a: {type: string, enum: [Stop, Halt], description: Halt is the old name for Stop.}", "a: {type: string, enum: [Stop, Go]}",
			[]string{"{from: .spec.a, to: .spec.a, values: {Halt: Stop}}"}},
		"staged for the next version": {"a: " + text + ", v2: " + object("a: "+text), "a: " + text + ", deprecated: " + object("v1: "+object("a: "+text)),
			[]string{"{from: .spec.a, to: .spec.deprecated.v1.a}", "{from: .spec.v2.a, to: .spec.a}"}},
		"keys": {"steps: " + list("name: "+text+", tty: {type: boolean}"), "steps: " + list("name: "+text),
			[]string{"{from: .spec.steps, to: .spec.steps, keys: [name]}", "# {from: .spec.steps[*].tty}"}},
		"in a map": {"m: {type: object, additionalProperties: " + object("a: "+text) + "}", "m: {type: object, additionalProperties: " + object("b: "+text) + "}",
			[]string{"# {from: .spec.m, to: .spec.m} # for .spec.m[*].a: a rename in a maps values needs forward and backward"}},
		"no known way": {"when: " + text, "when: " + object("day: "+text+", hour: "+text), []string{
			"# {from: .spec.when} # string here and object at v2: join them with forward and backward",
			"# {to: .spec.when} # object here and string at v1: join them with forward and backward"}},

		"nested lists of one item": {nested(list), nested(object), []string{"{from: .spec.rack[0], to: .spec.rack}", "{from: .spec.rack[0].glaze[0], to: .spec.rack.glaze}",
			"{from: .spec.rack[0].glaze[0].coats[*].tint[0], to: .spec.rack.glaze.coats[*].tint}"}},
		"nested objects that become lists": {nested(object), nested(list), []string{"{from: .spec.rack, to: .spec.rack[0]}", "{from: .spec.rack.glaze, to: .spec.rack[0].glaze[0]}",
			"{from: .spec.rack.glaze.coats[*].tint, to: .spec.rack[0].glaze[0].coats[*].tint[0]}"}},
		"a rename and a removal in the one item": {"rack: " + list("a: "+text+", room: "+text+", old: "+integer), "rack: " + object("a: "+text+", roomName: "+text),
			[]string{"{from: .spec.rack[0], to: .spec.rack}", "{from: .spec.rack[0].room, to: .spec.rack.roomName}", "# {from: .spec.rack[0].old}"}},
		"a map that gains matchLabels": {"selector: " + labels, "selector: " + selector,
			[]string{"{from: .spec.selector, to: .spec.selector.matchLabels}", "# {to: .spec.selector.matchExpressions}"}},
		"a map that loses matchLabels": {"selector: " + object("matchLabels: "+labels), "selector: " + labels, []string{"{from: .spec.selector.matchLabels, to: .spec.selector}"}},
		"maps in a list that gain matchLabels": {"all: {type: array, items: " + labels + "}", "all: " + list("matchLabels: "+labels),
			[]string{"{from: .spec.all[*], to: .spec.all[*].matchLabels}"}},
		"a map whose keys become fields": {"limits: " + labels, "limits: " + object("cpu: "+text+", memory: "+text),
			[]string{"# {from: .spec.limits, to: .spec.limits} # map of string here and object at v2: only the keys that the object has as fields would cross"}},
		"a list that gains a wrapper":  {"peers: " + list("host: "+text), "peers: " + object("static: "+list("host: "+text)), []string{"{from: .spec.peers, to: .spec.peers.static}"}},
		"names that become references": {"keys: {type: array, items: {type: string}}", "keys: " + list("name: "+text), []string{"{from: .spec.keys[*], to: .spec.keys[*].name}"}},
		"text that becomes an object": {"config: " + text, "config: " + free + ", configVersions: " + integer,
			[]string{"{from: .spec.config, to: .spec.config, convert: YAMLToObject}", "# {to: .spec.configVersions}"}},
		"JSON by its name": {"policyJSON: " + text, "policy: " + free, []string{"{from: .spec.policyJSON, to: .spec.policy, convert: JSONToObject}"}},
		"an object that becomes text": {"plan: " + object("a: "+text+", b: "+text), "plan: " + described("The plan in YAML"),
			[]string{"{from: .spec.plan, to: .spec.plan, convert: ObjectToYAML}"}},

		"opposites":                   {"minIdleConnections: " + integer, "maxIdleConnections: " + integer, []string{"# {from: .spec.minIdleConnections}", "# {to: .spec.maxIdleConnections}"}},
		"a word that changes meaning": {"port: " + integer, "metricsPort: " + integer, []string{"# {from: .spec.port} # perhaps .spec.metricsPort", "# {to: .spec.metricsPort} # perhaps .spec.port"}},
		"a new name and a new type":   {"config: " + text, "configVersions: " + integer, []string{"# {from: .spec.config} # perhaps .spec.configVersions", "# {to: .spec.configVersions} # perhaps .spec.config"}},
		"a common name elsewhere": {"a: " + object("x: "+text+", name: "+text) + ", b: " + object("x: "+text), "a: " + object("x: "+text) + ", b: " + object("x: "+text+", name: "+text),
			[]string{"# {from: .spec.a.name} # perhaps .spec.b.name", "# {to: .spec.b.name} # perhaps .spec.a.name"}},
		"text that is no number": {"grace: {type: string, default: 5s}", "grace: {type: integer, default: 5}", []string{
			"# {from: .spec.grace} # string here and integer at v2: join them with forward and backward",
			"# {to: .spec.grace} # integer here and string at v1: join them with forward and backward"}},
	} {
		t.Run(name, func(t *testing.T) {
			files := crd(c.v1, c.v2)
			draft := draftOf(t, files, nil)
			wantDraft(t, files, draft, c.want)
			wantFindings(t, run(t, files+"---\n"+strings.ReplaceAll(draft, "    # - ", "    - "), nil))
		})
	}
}

func TestAMapThatBecomesAnObjectNeedsARule(t *testing.T) {
	files := crd("selector: "+labels, "selector: "+object("matchLabels: "+labels))
	wantFindings(t, run(t, files, nil), "v1: .spec.selector: …map of string here and object at v2…likely .spec.selector.matchLabels at v2", "v2: .spec.selector: ")
	wantFindings(t, run(t, files+rules("{from: .spec.selector, to: .spec.selector}"), nil), "v2: .spec.selector.matchLabels: ")

	d := definitions(t, files+"---\n"+draftOf(t, files, nil))[0]
	r, err := newResource(d)
	if err != nil {
		t.Fatal(err)
	}
	if r.kind, err = d.Kind(); err != nil {
		t.Fatal(err)
	}
	hub, err := r.hub(map[string]any{"spec": map[string]any{"selector": map[string]any{"team": "a"}}}, "v1")
	if err != nil {
		t.Fatal(err)
	}
	if got := toJSON(valuesAt(r.content(hub, "v2"), r.version("v2").root.children[0].path)); got != `[{"selector":{"matchLabels":{"team":"a"}}}]` {
		t.Errorf("v2 shows %s", got)
	}
}

func TestDraftKeepsTheRulesThatThereAre(t *testing.T) {
	files := crd("a: "+text, "b: "+text+", c: "+integer, "bName: "+text+", c: "+integer)
	draft := draftOf(t, files+rules("{from: .spec.a, to: .spec.b, values: {'1': x}}, {to: .spec.c, default: 0}"), nil)
	wantDraft(t, files, draft, []string{"{from: .spec.a, to: .spec.b, values: {1: x}}", "{to: .spec.c, default: 0}", "{from: .spec.b, to: .spec.bName}"})
}

func TestDraftCountsWhatItWouldHide(t *testing.T) {
	v1 := "room: " + text + ", old: " + object("a: "+integer+", b: "+integer) + ", env: " + labels
	v2 := "roomName: " + text + ", env: {type: array, items: {type: string}}"
	drafted, err := Draft(definitions(t, crd(v1, v2, v2+", lit: {type: boolean}")), nil)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		"lamps.example.com: v1 would hide 1 of v2's 2 and 2 of v3's 3 fields.",
		"lamps.example.com: v2 would hide 3 of v1's 4 and 1 of v3's 3 fields.",
		"lamps.example.com: v3 would hide 3 of v1's 4 fields.",
		"lamps.example.com: Rules left in comments, for you to decide: 4. Until then, lint warns of their fields.",
	}
	if diff := cmp.Diff(want, drafted.Notes); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTheReportCountsWhatEachVersionHides(t *testing.T) {
	files := crd("a: "+text+", b: "+list("c: "+text+", d: "+text), "e: "+integer) + rules("{from: .spec.a, to: .spec.e, convert: StringToInteger}, {from: .spec.b}")
	if got := run(t, files, nil).String(); !strings.HasSuffix(got, "hidden: lamps.example.com: v2 hides 2 of v1's 3 fields\n0 errors, 0 warnings\n") || strings.Contains(got, "v1 hides") {
		t.Errorf("got\n%s", got)
	}
}

func TestDraftFindsRenamesAmongManyFields(t *testing.T) {
	v1, v2 := unrelatedFields(150)
	if draft := draftOf(t, crd(v1+"room: "+text, v2+"roomName: "+text), nil); strings.Count(draft, "\n    - ") != 1 || !strings.Contains(draft, "\n    - {from: .spec.room, to: .spec.roomName}") {
		t.Errorf("got\n%s", draft)
	}
}

func unrelatedFields(n int) (v1, v2 string) {
	for i := range n {
		v1, v2 = v1+fmt.Sprintf("old%d: %s, ", i, text), v2+fmt.Sprintf("new%d: %s, ", i, text)
	}
	return v1, v2
}

// BenchmarkDraft must take about ten times as long for ten times the fields.
func BenchmarkDraft(b *testing.B) {
	for _, n := range []int{100, 1000} {
		set, err := read(crd(unrelatedFields(n)))
		if err != nil {
			b.Fatal(err)
		}
		b.Run(fmt.Sprint(n, " fields"), func(b *testing.B) {
			for b.Loop() {
				if _, err := Draft(set.Definitions, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
