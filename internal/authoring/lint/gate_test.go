package lint

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheDocsListEveryCheck(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference/lint.md")
	if err != nil {
		t.Fatal(err)
	}
	listed := map[Check]Severity{}
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z-]+)` \\| (error|warning|advice) \\|").FindAllStringSubmatch(string(page), -1) {
		listed[Check(row[1])] = Severity(row[2])
	}
	if !maps.Equal(severities, listed) {
		t.Errorf("-code +docs:\n%s", cmp.Diff(severities, listed))
	}
}

func checksOf(findings []Finding) string {
	var found []string
	for _, f := range findings {
		found = append(found, strings.TrimSpace(fmt.Sprint(f.Check, " ", f.Path)))
	}
	return strings.Join(found, ", ")
}

func TestAgainstOneField(t *testing.T) {
	const tightened = "validation-tightened .spec.a"
	union := func(fields, logic string) string {
		return "{type: object, properties: {" + fields + "}, " + logic + "}"
	}
	const pq, pqr, p, q, r = "p: " + text + ", q: " + text, "p: " + text + ", q: " + text + ", r: " + text, "{required: [p]}", "{required: [q]}", "{required: [r]}"
	for name, c := range map[string]struct{ was, is, want string }{
		"a new enum value":    {"{type: string, enum: [A]}", "{type: string, enum: [A, B]}", "enum-value-added .spec.a"},
		"no enum":             {"{type: string, enum: [A]}", text, "enum-value-added .spec.a"},
		"a reordered enum":    {"{type: string, enum: [A, B]}", "{type: string, enum: [B, A]}", ""},
		"a map is closed":     {"{type: object, additionalProperties: {type: string}}", object(pq), "type-changed .spec.a"},
		"nullable":            {text, "{type: string, nullable: true}", "field-nullable .spec.a"},
		"no pattern":          {"{type: string, pattern: a+}", text, "pattern-removed .spec.a"},
		"anyOf gains":         {union(pqr, "anyOf: ["+p+", "+q+"]"), union(pqr, "anyOf: ["+r+", "+q+", "+p+"]"), ""},
		"anyOf widens":        {"{type: string, anyOf: [{maxLength: 1}, {enum: [abc]}]}", "{type: string, anyOf: [{maxLength: 2}, {enum: [abc, def]}]}", ""},
		"a nested anyOf":      {union(pq, "allOf: [{anyOf: ["+p+"]}]"), union(pq, "allOf: [{anyOf: ["+p+", "+q+"]}]"), ""},
		"anyOf loses":         {union(pq, "anyOf: ["+p+", "+q+"]"), union(pq, "anyOf: ["+p+"]"), tightened},
		"anyOf is new":        {object(pq), union(pq, "anyOf: ["+p+"]"), tightened},
		"anyOf narrows":       {union(pq, "anyOf: [{properties: {p: {maxLength: 2}}}]"), union(pq, "anyOf: [{properties: {p: {maxLength: 1}}}]"), tightened},
		"allOf loses":         {union(pq, "allOf: ["+p+", "+q+"]"), union(pq, "allOf: ["+q+"]"), ""},
		"allOf gains":         {union(pq, "allOf: ["+p+"]"), union(pq, "allOf: ["+p+", "+q+"]"), tightened},
		"oneOf, a new field":  {union(pq, "oneOf: ["+p+", "+q+"]"), union(pqr, "oneOf: ["+p+", "+q+", "+r+"]"), ""},
		"oneOf, an old field": {union(pqr, "oneOf: ["+p+", "+q+"]"), union(pqr, "oneOf: ["+p+", "+q+", "+r+"]"), tightened},
		"not excludes less":   {"{type: string, not: {enum: [A, B]}}", "{type: string, not: {enum: [A]}}", ""},
		"not excludes more":   {"{type: string, not: {enum: [A]}}", "{type: string, not: {enum: [A, B]}}", tightened},
	} {
		t.Run(name, func(t *testing.T) {
			if report := run(t, crd("a: "+c.is), definitions(t, crd("a: "+c.was))); checksOf(report.Findings) != c.want {
				t.Errorf("want %q, got\n%s", c.want, report)
			}
		})
	}
}

func TestAgainstAsksForNoRules(t *testing.T) {
	const webhook = "  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: 'https://example.com'}}}\n"
	for _, conversion := range []string{"", webhook} {
		released := definitions(t, crd("a: "+text, "b: "+text+", c: "+text)+conversion)
		wantFindings(t, run(t, crd("a: "+text, "b: "+text)+conversion, released), "error: v2: .spec.c: the field is gone…[field-removed at api.yaml:10]")
	}
}

func TestRemovingAVersionThatWasNotServed(t *testing.T) {
	unserved := func(version string) string {
		return strings.Replace(crd("", ""), version+", served: true", version+", served: false", 1)
	}
	report := run(t, crd(""), definitions(t, unserved("v2")))
	if wantFindings(t, report); checksOf(report.Advice) != "unserved-version-removed" {
		t.Errorf("got\n%s", report)
	}
	wantFindings(t, run(t, strings.Replace(crd(""), "name: v1", "name: v2", 1), definitions(t, unserved("v1"))), "error: v1: …stored every object at it")
}

func TestAdvice(t *testing.T) {
	const untyped, typed = "a: {type: array, items: {type: string}}", "b: {type: array, x-kubernetes-list-type: set, items: {type: string}}"
	costly := func(items int) string {
		return fmt.Sprintf(`c: {type: array, x-kubernetes-list-type: atomic, maxItems: %d, items: {type: string, maxLength: 10000, x-kubernetes-validations: [{rule: "self.contains('abc')"}]}}`, items)
	}
	for name, c := range map[string]struct{ was, is, want string }{
		"lists":                   {"", untyped + ", " + typed, "list-type-missing .spec.a"},
		"only what is new":        {untyped, untyped + ", d" + untyped, "list-type-missing .spec.da"},
		"a cheap rule":            {"", costly(100), ""},
		"a rule near the budget":  {"", costly(2400), "cel-cost-high .spec.c[*]"},
		"a rule that gets costly": {costly(100), costly(2400), "cel-cost-high .spec.c[*]"},
	} {
		t.Run(name, func(t *testing.T) {
			report := run(t, crd(c.is), nil)
			if c.was != "" {
				report = run(t, crd(c.is), definitions(t, crd(c.was)))
			}
			if wantFindings(t, report); checksOf(report.Advice) != c.want {
				t.Errorf("want %q, got\n%s", c.want, report)
			}
		})
	}
	// Kubernetes draws the line where the advice says that it does.
	if report := run(t, crd(costly(2400)), nil); !strings.Contains(report.String(), "takes 96% of") {
		t.Errorf("got\n%s", report)
	}
	wantFindings(t, run(t, crd(costly(2520)), nil), "exceeds budget by factor of 1.008")
}

func TestOneCauseIsReportedOnceAndErrorsComeFirst(t *testing.T) {
	var fields string
	for i := range 48 {
		fields += fmt.Sprintf("f%02d: {type: string, maxLength: 9}, ", i)
	}
	report := run(t, crd(strings.ReplaceAll(fields, ": 9", ": 8")), definitions(t, crd(fields+"x: "+text+", z: "+text)))
	want := regexp.MustCompile(`^error: .* \.spec\.x: .*\nerror: .* \.spec\.z: .*\nwarning: .* \.spec\.f00: .*\n` +
		`(  also lamps.example.com: v1: \.spec\.f0\d \[api.yaml:9\]\n){4}  and 43 more, which -o json lists\n2 errors, 48 warnings\n$`)
	if !want.MatchString(report.String()) {
		t.Errorf("got\n%s", report)
	}
}

func TestAllow(t *testing.T) {
	t.Chdir(t.TempDir())
	files, _ := read(crd(""))
	released, _ := read(crd("a: " + text + ", b: " + text))
	const a, b = "error: v1: .spec.a: ", "error: v1: .spec.b: "
	for name, c := range map[string]struct {
		file    string
		allowed int
		want    []string
	}{
		"empty":          {"# None yet.\n", 0, []string{a, b}},
		"a whole check":  {"- {check: field-removed, reason: r}", 2, nil},
		"one finding":    {"- {check: field-removed, resource: lamps.example.com, version: v1, path: \".spec['a']\", reason: r}", 1, []string{b}},
		"two that meet":  {"- {check: field-removed, reason: r}\n- {check: field-removed, path: .spec.a, reason: r}", 2, nil},
		"no match":       {"- {check: field-removed, reason: r}\n- {check: field-removed, version: v2, reason: r}", 2, []string{"warning: …[allow-unused at allow.yaml:2]"}},
		"no reason":      {"\n- {check: field-removed}", 0, []string{a, b, "error: the entry has no reason…[allow-invalid at allow.yaml:2]"}},
		"the whole gate": {"- {check: against-unreadable, reason: r}", 0, []string{a, b, "cannot be allowed for all"}},
		"on line 1":      {"- {check: field-removed, path: .spec.a[*].c}", 0, []string{a, b, "not valid YAML…allow.yaml:1"}},
		"no check":       {"- {reason: r}", 0, []string{a, b, "error: the entry has no check"}},
		"a wrong check":  {"- reason: r\n  check: field-gone", 0, []string{a, b, `there is no check "field-gone"…allow.yaml:2`}},
		"a wrong key":    {"- {check: field-removed, pth: .spec.a, reason: r}", 0, []string{a, b, `unknown key "pth"`}},
		"an empty path":  {"- {check: field-removed, path: '', reason: r}", 0, []string{a, b, "path must be one text"}},
		"a wrong path":   {"- {check: field-removed, path: spec.a, reason: r}", 0, []string{a, b, "did you mean .spec.a?"}},
		"no list":        {"check: field-removed", 0, []string{a, b, "must be a list…allow.yaml:1"}},
		"not YAML":       {"- a: b\n   c: d", 0, []string{a, b, "not valid YAML…allow.yaml:2"}},
	} {
		t.Run(name, func(t *testing.T) {
			if err := os.WriteFile("allow.yaml", []byte(c.file), 0o600); err != nil {
				t.Fatal(err)
			}
			report := runWith(t, Options{Files: files, Released: released, AllowFiles: []string{"allow.yaml"}})
			if wantFindings(t, report, c.want...); len(report.Allowed) != c.allowed {
				t.Errorf("want %d allowed, got\n%s", c.allowed, report)
			}
		})
	}
	wantFindings(t, runWith(t, Options{Files: files, AllowFiles: []string{"missing.yaml"}}), "error: the file cannot be read…[allow-invalid at missing.yaml]")
}

func TestAnnotationsNameFilesFromTheRepositoryRoot(t *testing.T) {
	root := t.TempDir()
	for _, dir := range []string{".git", "api/crds"} {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(filepath.Join(root, "api"))
	for file, want := range map[string]string{
		"crds/a.yaml": "api/crds/a.yaml", "../b.yaml": "b.yaml", filepath.Join(root, "c.yaml"): "c.yaml", "../../outside.yaml": "../../outside.yaml",
	} {
		report := Report{Findings: []Finding{{File: file}}}
		if got := report.GitHub() + toJSON(report.SARIF()); !strings.Contains(got, " file="+want+",") || !strings.Contains(got, `"uri":"`+want+`"`) {
			t.Errorf("%s: want %s, got %s", file, want, got)
		}
	}
}

func TestNamesStayTextInAnnotationsAndSARIF(t *testing.T) {
	t.Chdir(t.TempDir())
	var report Report
	report.put(Finding{Check: fieldRemoved, File: "./a b,c:d.yaml", Line: 3, Path: ".a\n::error::b", Message: "100%"})
	if got, want := report.GitHub(), `::error file=a b%2Cc%3Ad.yaml,line=3,title=field-removed::".a\n::error::b": 100%25`+"\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	if got := toJSON(report.SARIF()); !strings.Contains(got, `{"artifactLocation":{"uri":"./a%20b,c:d.yaml"},"region":{"startLine":3}}`) {
		t.Errorf("got %s", got)
	}
}
