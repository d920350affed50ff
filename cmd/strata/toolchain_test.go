package main

import (
	"go/version"
	"os"
	"regexp"
	"testing"
)

// mendedGo is the first release without the vulnerabilities that docs/reference/guarantees.md mentions.
const mendedGo = "go1.26.10"

func TestEachServerAsksForAMendedToolchain(t *testing.T) {
	for _, module := range []string{".", "examples/backups", "examples/mirrors"} {
		text, err := os.ReadFile("../../" + module + "/go.mod")
		if err != nil {
			t.Fatal(err)
		}
		line := regexp.MustCompile(`(?m)^toolchain (\S+)$`).FindSubmatch(text)
		if line == nil || version.Compare(string(line[1]), mendedGo) < 0 {
			t.Errorf("%s/go.mod needs a toolchain line with %s or later", module, mendedGo)
		}
	}
}
