package docs

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestImportsRunDownTheTableOfPackages(t *testing.T) {
	page, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "## Packages")
	table, _, _ = strings.Cut(table, "\n## ")
	rows := map[string]int{}
	for row, line := range regexp.MustCompile("(?m)^\\| (`.*?`) \\|").FindAllStringSubmatch(table, -1) {
		for name := range strings.SplitSeq(line[1], ", ") {
			rows[strings.Trim(name, "`")] = row
		}
	}
	// rowOf finds a package of this module by its first one or two folders.
	rowOf := func(path string) (row int, found bool) {
		_, path, ours := strings.Cut(path, "/strata/")
		folders := strings.SplitN(path+"/", "/", 3)
		if row, found = rows[folders[0]]; !found {
			row, found = rows[folders[0]+"/"+folders[1]]
		}
		return row, found && ours
	}

	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./cmd/...", "./internal/...", "./pkg/...")
	list.Dir = "../.."
	packages, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(packages)) {
		paths := strings.Fields(line)
		own, listed := rowOf(paths[0])
		if !listed && strings.Contains(paths[0], "/strata/internal/") && !strings.Contains(paths[0], "/servertest") {
			t.Errorf("the table lacks %s", paths[0])
		}
		for _, imported := range paths[1:] {
			if row, found := rowOf(imported); listed && found && row < own {
				t.Errorf("%s imports %s, which is above it", paths[0], imported)
			}
		}
	}
}
