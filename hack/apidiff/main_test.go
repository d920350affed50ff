package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyABreakOrAnUnguardedNameFails(t *testing.T) {
	dir := t.TempDir()
	baseline := filepath.Join(dir, "baseline.gz")
	save := func(name, text string) {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const recorded = "package a\ntype Kind[T any] struct{ Name string; Get func(T) int }\nfunc Run(string) {}\n"
	save("go.mod", "module example.com/m\ngo 1.26\n")
	save("pkg/a/a.go", recorded)
	save("pkg/a/internal/b/b.go", "package b\nconst Private = 1\n")
	if err := run(dir, baseline, true, nil); err != nil {
		t.Fatal(err)
	}
	save("pkg/a/internal/b/b.go", "package b\n")

	save("docs/reference/library.md", "Call `a.Run` or `a.Shown`.")

	for _, c := range []struct {
		from, to, report string
		breaks           bool
	}{
		{"", "", "", false},
		{"Name string;", "Name, Plural string;", "Plural: added", false},
		{"func Run", "func Unshown() {}\nfunc Run", "Unshown: added", false},
		{"func Run", "func Shown() {}\nfunc Run", "Shown: added", true},
		{"Name string;", "", "Name: removed", true},
		{"Run(string)", "Run(string, int)", "Run: changed", true},
	} {
		save("pkg/a/a.go", strings.Replace(recorded, c.from, c.to, 1))
		var report strings.Builder
		if err := run(dir, baseline, false, &report); (err != nil) != c.breaks || !strings.Contains(report.String(), c.report) {
			t.Errorf("from %q to %q: got %v and the report %q", c.from, c.to, err, &report)
		}
	}
}
