package cli_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func writeInFolder(t *testing.T, name, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func wantLint(t *testing.T, line string, wantCode int, want ...string) {
	t.Helper()
	code, stdout, stderr := runLine(t, "lint "+line)
	for _, part := range want {
		if code != wantCode || !strings.Contains(stdout+stderr, part) {
			t.Errorf("%s: want exit code %d and %q, got %d\n%s%s", line, wantCode, part, code, stdout, stderr)
		}
	}
	if strings.Contains(line, "-o json") && !json.Valid([]byte(stdout)) {
		t.Errorf("%s printed no JSON: %s", line, stdout)
	}
}

func TestLintAgainstACommit(t *testing.T) {
	t.Chdir(t.TempDir())
	// The tests may run in a git hook.
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"} {
		t.Setenv(name, "")
		if err := os.Unsetenv(name); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	writeInFolder(t, "source/ovens.yaml", ovens)
	writeInFolder(t, "config/crds/fans.yaml", strings.NewReplacer("oven", "fan", "Oven", "Fan").Replace(ovens))
	if err := os.Symlink("../../source", "config/crds/linked"); err != nil {
		t.Fatal(err)
	}
	wantLint(t, "--api config/crds --against git:v1", 1, "git cannot read a repository there", "1 error")
	for _, args := range []string{"init", "commit --allow-empty -m empty", "add .", "commit -m release", "tag v1"} {
		if out, err := exec.Command("git", strings.Fields("-c user.name=a -c user.email=a@example.com "+args)...).CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v\n%s", args, err, out)
		}
	}
	wantLint(t, "--api config/crds --against git:v1 --strict", 0, "0 errors, 0 warnings")

	writeInFolder(t, "source/ovens.yaml", strings.Replace(ovens, ", light: {type: boolean, default: true}", "", 1))
	if err := os.Remove("config/crds/fans.yaml"); err != nil {
		t.Fatal(err)
	}
	writeInFolder(t, "new.yaml", strings.NewReplacer("oven", "hob", "Oven", "Hob").Replace(ovens))
	writeInFolder(t, "allow.yml", "- {check: field-removed, path: .spec.light, reason: unused}\n- {check: crd-removed, reason: retired}\n")
	const both = "--api config/crds --api new.yaml --against git:v1"
	wantLint(t, both, 1, "[field-removed at config/crds/linked/ovens.yaml:12]", "[crd-removed at config/crds/fans.yaml:3]", "2 errors, 0 warnings")
	wantLint(t, both+" --allow allow.yml --strict", 0, "0 errors, 0 warnings, 2 allowed")
	wantLint(t, both+" -o github", 1, "::error file=config/crds/linked/ovens.yaml,line=12,title=field-removed::ovens.example.com: v2: .spec.light: ")
	wantLint(t, both+" -o sarif", 1, `"version": "2.1.0"`, `"ruleId": "field-removed"`, `"startLine": 12`)
	wantLint(t, "--api config/crds --against git:v2 -o json", 1, `"check": "against-unreadable"`, `has no commit \"v2\"`)
	wantLint(t, "--api config/crds --against git:--help", 1, `has no commit "--help"`, "1 error")
	wantLint(t, "--api config/crds --against git:v1~1", 1, "has no CRD at the paths of --api", "1 error")
	wantLint(t, both+" --against source", 2, "give no other --against")

	// A hook of a linked worktree has GIT_DIR set.
	t.Chdir("config")
	t.Setenv("GIT_DIR", "../.git")
	wantLint(t, "--api ../source/ovens.yaml --against git:HEAD", 1, "[field-removed at ../source/ovens.yaml:12]", "1 error")
}

func TestLintBadInput(t *testing.T) {
	inOvenFolder(t)
	wantLint(t, "--api crd.yaml --against missing -o json", 1, `"check": "against-unreadable"`, `"file": "missing"`)
	wantLint(t, "--api . --webhook localhost:9443", 2, "give one such as https://localhost:9443/convert")
	wantLint(t, "--api . --webhook https://localhost --webhook-ca-file crd.yaml", 2, "holds no certificate")
	wantLint(t, "--api . --webhook-ca-file crd.yaml", 2, "need --webhook")
}

func TestThePreCommitHooksRun(t *testing.T) {
	content, err := os.ReadFile("../../.pre-commit-hooks.yaml")
	var hooks []struct {
		Entry string
		Args  []string
	}
	if err != nil || yaml.Unmarshal(content, &hooks) != nil || len(hooks) == 0 {
		t.Fatalf("%v\n%s", err, content)
	}
	t.Chdir(t.TempDir())
	writeInFolder(t, "config/crd/bases/ovens.yaml", ovens+"---\n"+ovenRules)
	for _, hook := range hooks {
		wantLint(t, strings.TrimPrefix(hook.Entry, "strata lint")+" "+strings.Join(hook.Args, " "), 0, "0 errors, 1 warning")
	}
}
