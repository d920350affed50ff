package cli_test

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/strata/strata/internal/cli"
	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/pkg/apiserver"
)

const ovens = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: ovens.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Oven, plural: ovens}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      heat: {type: integer, default: 180}, fan: {type: boolean, default: false}, note: {type: string},
      mode: {type: string, enum: [bake, grill], default: bake}, timer: {type: string}}}}}}}
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      heat: {type: integer, default: 200}, fan: {type: boolean, default: false}, light: {type: boolean, default: true},
      program: {type: string, enum: [Bake, Grill], default: Bake}, timerSeconds: {type: integer}}}}}}}
`

const ovenRules = `apiVersion: strata.dev/v1
kind: Conversion
metadata: {name: ovens.example.com}
spec:
  steps:
  - from: v1
    to: v2
    rules:
    - {from: .spec.mode, to: .spec.program, values: {bake: Bake, grill: Grill}}
    - {from: .spec.timer, to: .spec.timerSeconds, convert: DurationToSeconds}
    - {from: .spec.note}
    - {to: .spec.light}
`

// inOvenFolder moves the test to a folder that has crd.yaml and rules.yaml.
func inOvenFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"crd.yaml": ovens, "rules.yaml": ovenRules} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func pipe(t *testing.T, stdin, line string) (code int, stdout, stderr string) {
	var out, rest bytes.Buffer
	err := apiserver.Run(t.Context(), pooltest.API(), strings.Fields(line), apiserver.Options{Stdin: strings.NewReader(stdin), Stdout: &out, Stderr: &rest})
	code = cli.Report(&rest, "strata", err)
	return code, out.String(), rest.String()
}

func TestLintExitCodesAndJSON(t *testing.T) {
	inOvenFolder(t)
	for line, want := range map[string]int{
		"lint --api .": 0, "lint --api . --strict": 1, "lint --api nowhere": 1, "lint --api crd.yaml --draft": 0,
		"lint --api . --against .": 0, "lint --api crd.yaml --against .": 1, "lint --api . --against nowhere": 1,
		"lint": 2, "lint --api . --draft -o json": 2,
	} {
		if code, stdout, stderr := runLine(t, line); code != want {
			t.Errorf("%s: exit code %d, want %d\n%s%s", line, code, want, stdout, stderr)
		}
	}
	_, stdout, _ := runLine(t, "lint --api . -o json")
	var got map[string][]map[string]any
	if err := json.Unmarshal([]byte(stdout), &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(map[string][]map[string]any{"findings": {{
		"severity": "warning", "resource": "ovens.example.com", "version": "v2", "path": ".spec.heat",
		"check": "default-differs", "file": "crd.yaml", "line": 13.0,
		"message": "the default is 200 here and 180 at v1, so leaving the field out means another thing at each",
	}}, "hidden": {
		{"resource": "ovens.example.com", "version": "v1", "of": []any{map[string]any{"version": "v2", "hidden": 1.0, "total": 5.0}}},
		{"resource": "ovens.example.com", "version": "v2", "of": []any{map[string]any{"version": "v1", "hidden": 1.0, "total": 5.0}}},
	}}, got); diff != "" {
		t.Error(diff)
	}
}

func oven(version, spec string) string {
	return "apiVersion: example.com/" + version + "\nkind: Oven\nmetadata:\n  name: a\nspec:\n" + spec
}

func pool(version, spec string) string {
	return "apiVersion: workloads.strata.dev/" + version + "\nkind: WorkerPool\nmetadata: {name: a}\nspec:\n" + spec
}

func TestConvert(t *testing.T) {
	inOvenFolder(t)
	const other = "# kept\nkind:   Service\nb: 010\n"
	for name, c := range map[string]struct{ flags, in, want string }{
		"only the default that differs": {"--api . --to v2", oven("v1", "  timer: 10s\n"), oven("v2", "  heat: 180\n  timerSeconds: 10\n")},
		"defaults that were written":    {"--api . --to v2", oven("v1", "  heat: 200\n  fan: false\n  mode: bake\n"), oven("v2", "  heat: 200\n  fan: false\n  program: Bake\n")},
		"no carrier for a default":      {"--api . --to example.com/v1", oven("v2", "  heat: 1\n"), oven("v1", "  heat: 1\n")},
		"comments and other documents": {"--api . --to v2",
			"\ufeff" + other + "---\r\n---\r\n# Ours\r\n" + oven("v1", "  heat: 1 # low\r\n  # For toast\r\n  mode: grill\r\n") + "---\n" + pool("v1", "  x: 1\n"),
			other + "---\n# Ours\n" + oven("v2", "  heat: 1 # low\n  # For toast\n  program: Grill\n") + "---\n" + pool("v1", "  x: 1\n")},
		"a list": {"--api . --to v2", `{"apiVersion": "example.com/v1", "kind": "OvenList", "items": [{"spec": {"heat": 1}}]}`,
			"apiVersion: example.com/v2\nkind: OvenList\nitems:\n- spec:\n    heat: 1\n  apiVersion: example.com/v2\n  kind: Oven\n"},
		"Go types": {"--to v1beta1", pool("v1alpha1", "  size: 1\n  image: a:1\n"), pool("v1beta1", "  container:\n    image: a:1\n    name: worker\n  replicas: 1\n  strategy: Recreate\n")},
	} {
		t.Run(name, func(t *testing.T) {
			code, stdout, stderr := pipe(t, c.in, "convert -f - "+c.flags)
			if diff := cmp.Diff(c.want, stdout); diff != "" || code != 0 || stderr != "" {
				t.Errorf("exit code %d, %s\n%s", code, stderr, diff)
			}
		})
	}
}

func TestConvertCarriesWhatAVersionCannotShow(t *testing.T) {
	inOvenFolder(t)
	original := oven("v1", "  heat: 1\n  note: \"yes\"\n  timer: 10m\n")
	_, there, stderr := pipe(t, original, "convert -f - --api . --to v2 -o json")
	if !strings.Contains(stderr, "example.com/carried-spec") || !strings.Contains(stderr, "spec.note") || !strings.HasPrefix(there, "{\n  \"apiVersion\": \"example.com/v2\"") {
		t.Errorf("got %s%s", there, stderr)
	}
	if _, back, stderr := pipe(t, there, "convert -f - --api . --to v1"); back != original || stderr != "" {
		t.Errorf("got %s%s", back, stderr)
	}
	var list struct {
		Kind  string
		Items []struct{ APIVersion string }
	}
	_, both, _ := pipe(t, original+"---\n"+pool("v1", ""), "convert -f - --api . --to v2 -o json")
	if err := json.Unmarshal([]byte(both), &list); err != nil || list.Kind != "List" || len(list.Items) != 2 || list.Items[0].APIVersion != "example.com/v2" {
		t.Errorf("got %s", both)
	}
}

func TestConvertPrintsNothingOfBadInput(t *testing.T) {
	inOvenFolder(t)
	in := oven("v1", "  heat: 1\n") + "---\n" + oven("v1", "  haet: 1\n")
	if code, stdout, stderr := pipe(t, in, "convert -f - --api . --to v2"); code != 1 || stdout != "" || !strings.Contains(stderr, `standard input:8: Oven "a": unknown field "spec.haet"`) {
		t.Errorf("got exit code %d, %q and %s", code, stdout, stderr)
	}
	for _, line := range []string{"convert --to v1", "convert -f -", "convert -f - --to v9"} {
		if code, _, stderr := runLine(t, line); code != 2 {
			t.Errorf("%s: exit code %d: %s", line, code, stderr)
		}
	}
}
