package lint

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/strata/strata/internal/kind/crdfiles"
)

// crd makes a CRD with the versions v1, v2 and so on, from the fields of each one's spec.
func crd(specs ...string) string {
	text := `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: lamps.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Lamp, plural: lamps}
  versions:
`
	for i, spec := range specs {
		text += fmt.Sprintf("  - {name: v%d, served: true, storage: %v, schema: {openAPIV3Schema: {type: object, properties: {spec: %s}}}}\n", i+1, i == 0, object(spec))
	}
	return text
}

func object(fields string) string {
	return "{type: object, properties: {" + strings.Join(strings.Fields(fields), " ") + "}}"
}

func list(fields string) string { return "{type: array, items: " + object(fields) + "}" }

const text, integer = "{type: string}", "{type: integer, format: int32}"

// rules makes a Conversion whose steps lead from v1 to v2 and so on.
func rules(steps ...string) string {
	text := "---\napiVersion: strata.dev/v1\nkind: Conversion\nmetadata: {name: lamps.example.com}\nspec:\n  steps:\n"
	for i, step := range steps {
		text += fmt.Sprintf("  - {from: v%d, to: v%d, rules: [%s]}\n", i+1, i+2, step)
	}
	return text
}

func read(files string) (*crdfiles.Set, error) {
	return crdfiles.ReadFS(fstest.MapFS{"api.yaml": {Data: []byte(files)}})
}

func definitions(t *testing.T, files string) []crdfiles.Definition {
	t.Helper()
	set, err := read(files)
	if err != nil {
		t.Fatal(err)
	}
	return set.Definitions
}

func run(t *testing.T, files string, released []crdfiles.Definition) *Report {
	t.Helper()
	set, mistakes := read(files)
	options := Options{Files: set, Mistakes: mistakes}
	if released != nil {
		options.Released = &crdfiles.Set{Definitions: released}
	}
	return runWith(t, options)
}

func runWith(t *testing.T, options Options) *Report {
	t.Helper()
	report, err := Run(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// wantFindings takes a text for each finding, in which … stands for anything.
func wantFindings(t *testing.T, report *Report, want ...string) {
	t.Helper()
	var lines []string
	for _, finding := range report.Findings {
		lines = append(lines, strings.ReplaceAll(finding.String(), " lamps.example.com:", ""))
	}
	if len(report.Findings) != len(want) {
		t.Fatalf("want %d findings, got\n%s", len(want), report)
	}
	for i, pattern := range want {
		rest := lines[i]
		for part := range strings.SplitSeq(pattern, "…") {
			var found bool
			if _, rest, found = strings.Cut(rest, part); !found {
				t.Errorf("got %s\nwant %s", lines[i], pattern)
				break
			}
		}
	}
}

func TestFindings(t *testing.T) {
	const minutes = "{from: .spec.minutes, to: .spec.seconds, forward: self * 60, backward: self %s 60}"
	times := crd("minutes: {type: integer, minimum: 1, maximum: 99, default: 2}", "seconds: {type: integer, minimum: 60, maximum: 9999, default: 120}")
	for name, c := range map[string]struct {
		files string
		want  []string
	}{
		"one version":                {crd("a: " + text), nil},
		"all is named":               {crd("a: "+text+", b: "+text, "c: "+object("d: "+text)) + rules("{from: .spec.a, to: .spec.c.d}, {from: .spec.b}"), nil},
		"rules that are not YAML":    {crd("a: "+text, "b: "+text) + rules("{from: .spec.a, to: .spec.b"), []string{"error: …not valid YAML"}},
		"a rule that cannot be read": {crd("a: "+text, "b: "+text) + rules("{from: .spec.a, too: .spec.b}"), []string{`error: …unknown key "too"`}},
		"a rename": {crd("room: "+text, "roomName: "+text),
			[]string{"warning: v1: .spec.room: v2 does not have…likely .spec.roomName at v2", "warning: v2: .spec.roomName: …likely .spec.room at v1"}},
		"a weak match":       {crd("a: "+text, "b: "+text), []string{"perhaps .spec.b", "perhaps .spec.a"}},
		"only the outermost": {crd("a: "+text, "a: "+text+", b: "+object("c: "+text)), []string{"v2: .spec.b: v1 does not have…exists here alone"}},
		"beside a move":      {crd("a: "+text, "b: "+object("c: "+text+", d: "+integer)) + rules("{from: .spec.a, to: .spec.b.c}"), []string{"v2: .spec.b.d: "}},
		"displaced":          {crd("a: "+text+", b: "+text, "b: "+text) + rules("{from: .spec.a, to: .spec.b}"), []string{"v1: .spec.b: "}},
		"kept as unknown":    {crd("a: "+object("b: "+text), "a: {type: object, x-kubernetes-preserve-unknown-fields: true}"), nil},
		"another type":       {crd("a: "+text, "a: "+object("b: {type: boolean}")), []string{"string here and object at v2", "object here and string at v1"}},
		"a respelled value":  {crd("a: {type: string, enum: [low-power]}", "a: {type: string, enum: [LowPower]}"), []string{"values: {low-power: LowPower}"}},
		"a new value":        {crd("a: {type: string, enum: [A]}", "a: {type: string, enum: [A, B]}"), nil},
		"a changed default":  {crd("a: {type: integer, default: 1}", "a: {type: integer, default: 2}"), []string{"warning: v2: .spec.a: the default is 2 here and 1 at v1"}},
		"a mapped default": {crd("a: {type: string, default: x}", "a: {type: string, default: z}") +
			rules("{from: .spec.a, to: .spec.a, values: {x: z}}"), nil},
		"another field in a result": {crd("addr: "+text, "host: "+text+", port: "+integer) + rules(`{to: .spec.port},
			{from: .spec.addr, to: .spec.host, forward: "self.split(':')[0]", backward: "self + ':' + string(object.spec.port)"}`),
			[]string{"error: v1: .spec.addr: …backward puts another field of the object into this value…both fields as named paths"}},
		"another field as a unit": {crd("count: {type: integer, minimum: 1, maximum: 99}, unit: {type: integer, minimum: 1, maximum: 9}", "total: {type: integer, minimum: 1, maximum: 999}, unit: {type: integer, minimum: 1, maximum: 9}") +
			rules("{from: .spec.count, to: .spec.total, forward: self * object.spec.unit, backward: self / object.spec.unit}"), nil},
		"a computed default":         {times + rules(fmt.Sprintf(minutes, "/")), nil},
		"a changed computed default": {strings.Replace(times, "120", "180", 1) + rules(fmt.Sprintf(minutes, "/")), []string{"the default is 180 here and 2 at v1"}},
		"no inverse":                 {times + rules(fmt.Sprintf(minutes, "*")), []string{"warning: v1: .spec.minutes: forward and backward seldom undo…[rule-not-inverse at api.yaml:17]"}},
		"values with no form at the other version": {crd("at: "+text, "at: "+object("host: "+text+", port: "+integer+", tls: {type: boolean}")) +
			rules(`{from: .spec.at, to: .spec.at, forward: "{'host': self.split('|')[0], 'port': int(self.split('|')[1])}", backward: "self.host + '|' + string(self.port)"}`), nil},
		"a path without quotes": {crd("", "") + rules("{from: .spec.a[*].b}"), []string{`error: not valid YAML…needs quotes, as on line 17: ".spec.a[*].b"`}},
		"a misspelled CRD":      {crd("", "") + strings.Replace(rules(""), "lamps", "lamp", 1), []string{"error: …did you mean lamps.example.com?…api.yaml:14"}},
		"status at one version": {strings.Replace(crd("", ""), "served:", "subresources: {status: {}}, served:", 1), []string{"warning: v2: /status is served at v1 but not here"}},
		"a misspelled path":     {crd("room: "+text, "b: "+text) + rules("{from: .spec.rom, to: .spec.b}"), []string{"error: v1: .spec.rom: …room…api.yaml:17"}},
		"a bad CRD":             {crd("a: {type: text}"), []string{"error: v1: …Unsupported value…[definition-invalid at api.yaml:9]"}},
		"not YAML":              {"a: b\n c: d", []string{"error: not valid YAML…api.yaml:2"}},
	} {
		t.Run(name, func(t *testing.T) { wantFindings(t, run(t, c.files, nil), c.want...) })
	}
}

func TestAgainstAFieldThatWasFree(t *testing.T) {
	const free = "a: {type: object, x-kubernetes-preserve-unknown-fields: true%s}"
	released := definitions(t, crd(fmt.Sprintf(free, "")))
	wantFindings(t, run(t, crd(fmt.Sprintf(free, ", properties: {b: "+text+"}")), released), "warning: v1: .spec.a.b: any value was kept here…string")
}

func TestAgainst(t *testing.T) {
	const v1 = `a: {type: string, enum: [x, z], maxLength: 9}, b: {type: string}, wait: {type: string},
		items: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [k],
			items: {type: object, required: [k, l], properties: {k: {type: string}, l: {type: string}}}}`
	v2 := strings.NewReplacer("[x, z]", "[X, Z]", "b: {", "c: {", "wait: {type: string}", "wait: "+integer).Replace(v1)
	const step = "{from: .spec.a, to: .spec.a, values: {x: X, z: Z}}, {from: .spec.b, to: .spec.c}, {from: .spec.wait, to: .spec.wait, convert: DurationToSeconds}"
	files := crd(v1, v2) + rules(step)
	edit := func(oldNew ...string) string { return strings.NewReplacer(oldNew...).Replace(files) }
	first := func(old, new string) string { return strings.Replace(files, old, new, 1) }
	for name, c := range map[string]struct {
		files string
		want  []string
	}{
		"the same":             {files, nil},
		"looser":               {edit("maxLength: 9", "maxLength: 10", "wait: {", "d: {type: string}, wait: {"), nil},
		"a new value":          {edit("[x, z]", "[w, x, z]", "[X, Z]", "[W, X, Z]", "{x: X", "{w: W, x: X"), []string{`warning: v1: .spec.a: the enum gains "w"`, `v2: .spec.a: the enum gains "W"`}},
		"a new version":        {crd(v1, v2, v2) + rules(step), nil},
		"a step turned around": {edit("from: v1, to: v2", "from: v2, to: v1", "x: X, z: Z", "X: x, Z: z", "b, to: .spec.c", "c, to: .spec.b", "DurationToSeconds", "SecondsToDuration"), nil},
		"a CRD gone":           {edit("lamps", "fans", "Lamp", "Fan"), []string{"error: the CRD is gone"}},
		"a version gone":       {crd(v1), []string{"error: v2: the version is gone"}},
		"not served":           {first("served: true", "served: false"), []string{"error: v1: the version is no longer served"}},
		"scope":                {edit("Namespaced", "Cluster"), []string{"error: the scope changed"}},
		"a field gone":         {edit("c: {type: string},", "", "b, to: .spec.c", "b"), []string{"error: v2: .spec.c: the field is gone"}},
		"a value gone":         {edit("[x, z]", "[x]", ", z: Z", ""), []string{`error: v1: .spec.a: the enum no longer has "z"`}},
		"a type":               {edit("l: {type: string}", "l: {type: boolean}"), []string{"error: v1: .spec.items[*].l: the type changed from string to boolean", "error: v2: "}},
		"a list key":           {edit("keys: [k]", "keys: [l]"), []string{"error: v1: .spec.items: the list changed from keyed by k to keyed by l", "error: v2: "}},
		"required":             {first("spec: {type: object,", "spec: {type: object, required: [b],"), []string{"error: v1: .spec.b: the field is newly required"}},
		"tighter":              {first("maxLength: 9", "maxLength: 8"), []string{"warning: v1: .spec.a: maxLength went from 9 to 8"}},
		"a new bound":          {first("b: {type: string", "b: {type: string, minLength: 1"), []string{"warning: v1: .spec.b: it has the new minLength 1"}},
		"other values":         {edit("x: X, z: Z", "x: Z, z: X"), []string{`error: v1: .spec.a: …"x" was "X", and is now "Z"`, `"z" was "Z"`}},
		"another conversion":   {edit("DurationToSeconds", "StringToInteger"), []string{"error: v1: .spec.wait: …by DurationToSeconds, and is now .spec.wait by StringToInteger"}},
		"a rule gone":          {edit("{from: .spec.b, to: .spec.c}", "{from: .spec.b}, {to: .spec.c}"), []string{"error: v1: .spec.b: …it was .spec.c, and is now hidden"}},
	} {
		t.Run(name, func(t *testing.T) { wantFindings(t, run(t, c.files, definitions(t, files)), c.want...) })
	}
}

func TestAFieldThatPassesThroughAVersion(t *testing.T) {
	const both, one = "a: " + text + ", b: " + integer, "b: " + integer
	files := crd(both, one, both)
	parted := files + rules("{from: .spec.a}", "{to: .spec.a}")
	t.Run("needs no rule", func(t *testing.T) { wantFindings(t, run(t, files, nil)) })
	t.Run("is not parted by a draft", func(t *testing.T) {
		moved := crd("options: "+object(both+", c: "+text+", d: "+text), "option: "+object(one+", c: "+text+", d: "+text), "option: "+object(both+", c: "+text+", d: "+text))
		for _, files := range []string{files, moved} {
			if draft := draftOf(t, files, nil); strings.Contains(draft, ".a}") {
				t.Errorf("got\n%s", draft)
			}
		}
	})
	t.Run("may not be parted after a release", func(t *testing.T) {
		wantFindings(t, run(t, parted, definitions(t, files)), "error: v1: .spec.a: …at v3 it was .spec.a, and is now hidden")
	})
	t.Run("stays one when that version goes", func(t *testing.T) {
		without := strings.Replace(crd(both, both), "name: v2", "name: v3", 1)
		wantFindings(t, run(t, without, definitions(t, files)), "error: v2: the version is gone")
	})
}

// BenchmarkLargeSchemas must take about ten times as long for ten times the fields.
func BenchmarkLargeSchemas(b *testing.B) {
	for _, n := range []int{50, 500} {
		each := func(format string) string {
			parts := make([]string, n)
			for i := range parts {
				parts[i] = fmt.Sprintf(format, i)
			}
			return strings.Join(parts, ", ")
		}
		for name, files := range map[string]string{
			"no rules":    crd(each("a%d: "+text), each("b%d: "+text)),
			"enum":        crd("e: {type: string, enum: ["+each("a%d")+"]}", "e: {type: string, enum: ["+each("A%d")+"]}"),
			"expressions": crd(each("a%d: "+integer), each("b%d: "+integer)) + rules(each("{from: .spec.a%d, to: .spec.b%[1]d, forward: self + 1, backward: self - 1}")),
			"defaults": crd(each("a%d: {type: string, default: 1s}"), each("a%d: {type: integer, default: 1}")) +
				rules(each("{from: .spec.a%d, to: .spec.a%[1]d, convert: DurationToSeconds}")),
		} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for b.Loop() {
					set, mistakes := read(files)
					if _, err := Run(b.Context(), Options{Files: set}); err != nil || mistakes != nil {
						b.Fatal(err, mistakes)
					}
				}
			})
		}
	}
}
