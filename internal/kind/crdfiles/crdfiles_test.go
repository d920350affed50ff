package crdfiles_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/kind/crdfiles"
)

const lamps = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: lamps.home.example.com
spec:
  group: home.example.com
  scope: Namespaced
  names: {plural: lamps, kind: Lamp}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        description: |
          A lamp.
          ---
          Its label may say {{ .Name }}.
        properties:
          spec:
            type: object
            default: {watts: 40, room: hall}
            properties:
              room: {type: string, maxLength: 20}
              watts: {type: integer}
  - name: v1alpha1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              place: {type: string, maxLength: 20}
`

const lampRules = `apiVersion: strata.dev/v1
kind: Conversion
metadata:
  name: lamps.home.example.com
spec:
  steps:
  - from: v1alpha1
    rules:
    - {from: .spec.place, to: .spec.room, values: {"1": hall, lobby: "on"}}
    to: v1
`

func edit(text string, oldNew ...string) string { return strings.NewReplacer(oldNew...).Replace(text) }

func fans() string { return edit(lamps, "lamps", "fans", "Lamp", "Fan") }

func withRule(rule string) string {
	return edit(lamps, "place: {", `place: {x-kubernetes-validations: [{rule: "`+rule+`"}], `)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func JSON(t *testing.T, text string) string {
	data, err := yaml.YAMLToJSON([]byte(text))
	check(t, err)
	return string(data)
}

func item(text string) string {
	return "- " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ") + "\n"
}

// read reads texts as the files 0.yaml, 1.yaml and so on.
func read(texts ...string) (*crdfiles.Set, error) {
	fsys := fstest.MapFS{}
	for i, text := range texts {
		fsys[fmt.Sprint(i, ".yaml")] = &fstest.MapFile{Data: []byte(text)}
	}
	return crdfiles.ReadFS(fsys)
}

func only(t *testing.T, texts ...string) crdfiles.Definition {
	t.Helper()
	set, err := read(texts...)
	check(t, err)
	if len(set.Definitions) != 1 {
		t.Fatalf("got %d definitions", len(set.Definitions))
	}
	return set.Definitions[0]
}

func TestEverySpellingGivesTheSameDefinition(t *testing.T) {
	clean := only(t, lamps, lampRules)
	if names := clean.CRD.Spec.Names; names.Singular != "lamp" || names.ListKind != "LampList" || clean.Conversion == nil || clean.File != "0.yaml" || clean.ConversionFile != "1.yaml" {
		t.Fatalf("got %+v", clean)
	}
	both := lamps + "---\n" + lampRules
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(both)
	check(t, err)
	for name, text := range map[string]string{
		"CRLF and a mark":   "\ufeff" + edit(both, "\n", "\r\n"),
		"joined with marks": "\ufeff" + lamps + "\ufeff---\n\ufeff" + lampRules,
		"UTF-16":            utf16,
		"empty documents":   "---\n# nothing\n---\n" + lamps + "--- # rules\n\n---\n" + lampRules + "---",
		"document ends":     lamps + "...\n" + lampRules + "...\n",
		"anchors":           edit(both, "room: {", "room: &text {", "place: {type: string, maxLength: 20}", "place: {<<: *text}", "from: v1alpha1", "from: &old v1alpha1"),
		"JSON":              JSON(t, lamps) + "\n" + JSON(t, lampRules),
		"JSON in any order": edit(JSON(t, lamps), `"room":"hall","watts":40`, "\n\t"+`"watts": 40, "room": "hall"`) + "\n---\n" + lampRules,
		"a List":            "apiVersion: v1\nkind: List\nitems:\n" + item(lamps) + item(lampRules),
		"a typed list": "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinitionList\nitems:\n" +
			item(lamps[strings.Index(lamps, "metadata"):]) + "---\n" + lampRules,
		"twice": both + "---\n" + both,
		"from a cluster": edit(lamps, "metadata:\n", "metadata:\n  uid: x\n  resourceVersion: '7'\n  annotations: {a: b}\n",
			"  scope:", "  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: b}}}}\n  scope:") +
			"status: {storedVersions: [v0], later: true}\n---\n" + lampRules,
	} {
		t.Run(name, func(t *testing.T) {
			got := only(t, text)
			if diff := cmp.Diff(clean.CRD, got.CRD); diff != "" || got.Digest() != clean.Digest() || got.Webhook != (name == "from a cluster") {
				t.Errorf("the digest is %s, want %s; Webhook is %v\n%s", got.Digest(), clean.Digest(), got.Webhook, diff)
			}
		})
	}
	for _, changed := range []string{edit(both, "watts: 40", "watts: 60"), edit(both, "lobby", "porch"), lamps} {
		if only(t, changed).Digest() == clean.Digest() {
			t.Errorf("the digest misses a change:\n%s", changed)
		}
	}
}

func TestARuleThatClustersHoldIsTaken(t *testing.T) {
	const rule = "matches(url(self).getEscapedPath(), '^/v1/$')"
	place := only(t, withRule(rule)).CRD.Spec.Versions[1].Schema.OpenAPIV3Schema.Properties["spec"].Properties["place"]
	if got := place.XValidations[0].Rule; got != rule {
		t.Errorf("the rule became %q", got)
	}
}

func TestAPackedDefinitionReadsBack(t *testing.T) {
	original := only(t, lamps, lampRules)
	unpacked, err := crdfiles.Unpack("key", original.Pack())
	check(t, err)
	set, err := crdfiles.ReadFS(fstest.MapFS{"lamps" + crdfiles.PackedSuffix: {Data: original.Pack()}})
	check(t, err)
	for _, got := range []crdfiles.Definition{unpacked, set.Definitions[0]} {
		if diff := cmp.Diff(original.CRD, got.CRD); diff != "" || got.Digest() != original.Digest() || got.Conversion == nil {
			t.Errorf("got %+v\n%s", got, diff)
		}
	}
	if _, err := crdfiles.Unpack("key", original.Pack()[:50]); err == nil {
		t.Error("a truncated value was unpacked")
	}
}

func TestOtherDocumentsAreCounted(t *testing.T) {
	set, err := read(lamps, "kind: Service\napiVersion: v1\n---\nkind: Service\n", "- op: add\n", "{apiVersion: units.example.com/v1, kind: Conversion}")
	check(t, err)
	if got, want := set.DescribeSkipped(), "Skipped 4 documents of other kinds (1 Conversion, 2 Service, 1 with no kind)."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	noise := make([]byte, 1100<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	const schema = "0.yaml: lamps.home.example.com: v1: spec.versions[0].schema.openAPIV3Schema.properties[spec]."
	for name, c := range map[string]struct {
		files []string
		want  string
	}{
		"a bad type":     {[]string{edit(lamps, "type: integer", "type: int")}, schema + "properties[watts].type: Unsupported value"},
		"a bad default":  {[]string{edit(lamps, "watts: 40", "watts: many")}, schema + "default.watts: Invalid value"},
		"a bad CEL rule": {[]string{withRule("self.dim")}, "x-kubernetes-validations[0].rule: Invalid value: compilation failed"},
		"a costly rule":  {[]string{withRule("url(self).getEscapedPath().matches('^/v1/$')")}, "estimated rule cost exceeds budget"},
		"in the only version": {
			[]string{edit(lamps[:strings.Index(lamps, "  - name: v1alpha1")], "type: integer", "type: int")}, schema + "properties[watts].type"},
		"an unknown field": {[]string{edit(lamps, "room: {type: string, maxLength", "room: {type: string, maxlength")}, "properties.room.maxlength: unknown field"},
		"a mistyped field": {[]string{edit(lamps, "served: true", "served: maybe")}, "spec.versions.served: string cannot stand here"},
		"the wrong name":   {[]string{edit(lamps, "plural: lamps", "plural: lights")}, "metadata.name: Invalid value"},
		"no approval":      {[]string{edit(lamps, "example.com", "k8s.io")}, "api-approved.kubernetes.io"},
		"v1beta1":          {[]string{edit(lamps, "k8s.io/v1", "k8s.io/v1beta1")}, "write the CRD as apiextensions.k8s.io/v1"},
		"a patch":          {[]string{lamps, lamps[:strings.Index(lamps, "  group")] + "  conversion: {strategy: None}"}, "1.yaml: lamps.home.example.com: spec: it has no group, names or versions; if it is a kustomize patch"},
		"two that differ":  {[]string{lamps, edit(lamps, "40", "60")}, "1.yaml: lamps.home.example.com: metadata.name: a CRD that differs from this one has the same name, in 0.yaml"},
		"a shared name":    {[]string{lamps, edit(fans(), "kind: Fan", "kind: Fan, shortNames: [lamp]")}, `spec.names.singular: "lamp" is also a name of fans.home.example.com, in 1.yaml`},
		"a shared kind":    {[]string{lamps, edit(fans(), "kind: Fan", "kind: Lamp, singular: fan")}, `spec.names.kind: "Lamp" is also`},
		"no CRD":           {[]string{"kind: Service"}, "no CRD is there"},

		"a Conversion alone":     {[]string{fans(), lampRules}, "lamps.home.example.com: metadata.name: the files have no CRD"},
		"two Conversions":        {[]string{lamps, lampRules, edit(lampRules, "lobby", "porch")}, "a Conversion that differs"},
		"a Conversion's version": {[]string{lamps, edit(lampRules, "dev/v1", "dev/v2")}, "write apiVersion: strata.dev/v1"},
		"a Conversion's field":   {[]string{lamps + "---\n" + edit(lampRules, "values:", "valeus:")}, `0.yaml:47: lamps.home.example.com: unknown key "valeus"`},

		"bad YAML":          {[]string{lamps + "---\na: b\n  c: d\n"}, "0.yaml: not valid YAML or JSON: line 40:"},
		"broken JSON":       {[]string{JSON(t, fans()) + "\n" + JSON(t, lamps)[:99]}, "0.yaml: not valid YAML or JSON"},
		"a Helm condition":  {[]string{"{{- if .Values.crds }}\n" + lamps + "{{- end }}\n"}, "0.yaml: line 1: this is a Helm template"},
		"a Helm value":      {[]string{edit(lamps, "scope: Namespaced", "scope: {{ .Values.scope }}")}, "0.yaml: line 7: this is a Helm template"},
		"one in braces":     {[]string{edit(lamps, "kind: Lamp", "kind: {{ .Values.kind }}")}, "this is a Helm template"},
		"one in brackets":   {[]string{edit(lamps, "kind: Lamp", "kind: Lamp, shortNames: [a, {{ .Values.name }}]")}, "this is a Helm template"},
		"a quoted one":      {[]string{edit(lamps, "scope: Namespaced", `scope: "{{ .Values.scope }}"`)}, "this is a Helm template"},
		"control character": {[]string{edit(lamps, "name: lamps.home.example.com", `name: "\e[2J"`)}, `0.yaml: "\x1b[2J": metadata.name`},

		"aliases":        {[]string{"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 200) + "]"}, "aliases of this document"},
		"a large CRD":    {[]string{edit(JSON(t, lamps), "A lamp.", strings.Repeat("x", 3<<20))}, "the limit is 3 MiB"},
		"a dense CRD":    {[]string{edit(JSON(t, lamps), "A lamp.", base64.StdEncoding.EncodeToString(noise))}, "the limit of 1000 KiB"},
		"too many CRDs":  {slices.Repeat([]string{JSON(t, lamps)}, 2001), "2001 CRDs"},
		"too many bytes": {[]string{strings.Repeat(" ", 128<<20+1)}, "the limit of 128 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := read(c.files...); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %.2000v\nwant %s", err, c.want)
			}
		})
	}
}

func TestAllMistakesComeTogether(t *testing.T) {
	set, err := read(edit(lamps, "Namespaced", "Everywhere", "served: true\n    storage: false", "serve: true"), "a: [", fans())
	mistakes, _ := errors.AsType[crdfiles.Mistakes](err)
	for i := range mistakes {
		mistakes[i].Message = ""
	}
	want := crdfiles.Mistakes{
		{File: "0.yaml", CRD: "lamps.home.example.com", Version: "v1alpha1", Field: "spec.versions[1].serve"},
		{File: "0.yaml", CRD: "lamps.home.example.com", Field: "spec.scope"},
		{File: "1.yaml"},
	}
	if diff := cmp.Diff(want, mistakes); diff != "" || len(set.Definitions) != 1 || set.Definitions[0].File != "2.yaml" {
		t.Errorf("got %d definitions, want the sound one\n%s", len(set.Definitions), diff)
	}
}

func TestFolders(t *testing.T) {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	for name, text := range map[string]string{
		"mount/..2026_01_01/lamps.yml": lamps,
		// The kubelet has yet to remove this.
		"mount/..2025_01_01/lamps.yml": edit(lamps, "40", "60"),
		"mount/deep/er/fans.json":      JSON(t, fans()),
		"mount/README.md":              "a: [",
		"rules.txt":                    lampRules,
		"empty/notes.txt":              "",
	} {
		check(t, os.MkdirAll(filepath.Dir(at(name)), 0o700))
		check(t, os.WriteFile(at(name), []byte(text), 0o600))
	}
	for name, target := range map[string]string{"mount/..data": "..2026_01_01", "mount/lamps.yml": "..data/lamps.yml", "mount/deep/loop": ".."} {
		check(t, os.Symlink(target, at(name)))
	}
	set, err := crdfiles.Read(at("mount"), at("rules.txt"), at("mount/lamps.yml"))
	check(t, err)
	var got []string
	for _, d := range set.Definitions {
		got = append(got, d.File, d.ConversionFile)
	}
	if diff := cmp.Diff([]string{at("mount/deep/er/fans.json"), "", at("mount/lamps.yml"), at("rules.txt")}, got); diff != "" {
		t.Error(diff)
	}

	_, err = crdfiles.Read(at("mount"), at("empty"), at("absent"))
	for _, want := range []string{"2 mistakes", at("empty") + ": no CRD is there", at("absent") + ": cannot be read: no such file"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
