package manifests_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
)

func TestAChartIsWrittenAgainInPlace(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "charts", "strata")
	for _, step := range []struct{ image, version string }{{"strata:dev", "0.1.0"}, {"example.com:5000/strata:v1.2.3", "1.2.3"}} {
		if out := manifests(t, "--chart="+dir, "--image="+step.image); out != "" {
			t.Errorf("it printed %q", out)
		}
		if metadata, err := os.ReadFile(filepath.Join(dir, "Chart.yaml")); !strings.Contains(string(metadata), "\nversion: "+step.version+"\n") {
			t.Errorf("for %s, Chart.yaml is %q (%v)", step.image, metadata, err)
		}
	}
}

func TestAnotherChartIsNotOverwritten(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "Chart.yaml"), []byte("name: operator"))
	_, _, err := servertest.Run(t, pooltest.API(), "manifests", "--image=strata:dev", "--chart="+dir)
	if entries, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), "a folder of its own") || len(entries) != 1 {
		t.Errorf("got %v, and the files %v", err, entries)
	}
}
