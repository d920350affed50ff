package lint

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/support/heap"
)

// providerCRD is 50 KB of YAML in the manner of a Crossplane provider's, with a Conversion if it has two versions.
func providerCRD(tb testing.TB, versions int) string {
	const described = "{description: The value that the provider sends to the service when it creates or updates the resource., type: %s}"
	var blocks, specs, joins []string
	for i := range 30 / versions {
		var fields []string
		for j, fieldType := range strings.Fields("string string string string string boolean number") {
			fields = append(fields, fmt.Sprintf("setting%d: "+described, j, fieldType))
		}
		blocks = append(blocks, object(strings.Join(fields, ", ")+", names: {type: array, items: {type: string}}"))
		if i%3 == 0 {
			joins = append(joins, fmt.Sprintf(`{from: ".spec.block%d[0]", to: .spec.block%d}`, i, i))
		}
	}
	for v := range versions {
		var fields []string
		for i, block := range blocks {
			if v == 0 && i%3 == 0 {
				block = "{type: array, items: " + block + "}"
			}
			fields = append(fields, fmt.Sprintf("block%d: %s", i, block))
		}
		specs = append(specs, strings.Join(fields, ", "))
	}
	flow := strings.ReplaceAll(crd(specs...), "spec: {type: object,", `spec: {type: object, x-kubernetes-validations: [{rule: "has(self.block1) || has(self.block2)"}],`)
	asJSON, err := yaml.YAMLToJSON([]byte(flow))
	if err != nil {
		tb.Fatal(err)
	}
	file, err := yaml.JSONToYAML(asJSON)
	if err != nil {
		tb.Fatal(err)
	}
	if versions == 1 {
		return string(file)
	}
	return string(file) + rules(strings.Join(joins, ", "))
}

// BenchmarkProvider lints 1,000 CRDs in 200 groups. The peak memory is the process's, so run one case at a time.
func BenchmarkProvider(b *testing.B) {
	heap.Pace()
	for _, c := range []struct {
		name     string
		versions int
		against  bool
	}{{"one-version", 1, false}, {"two-versions", 2, false}, {"against", 2, true}} {
		b.Run(c.name, func(b *testing.B) {
			file := providerCRD(b, c.versions)
			write := func(file string) string {
				dir := b.TempDir()
				for i := range 1000 {
					own := strings.NewReplacer("lamps", fmt.Sprint("lamps", i), "Lamp", fmt.Sprint("Lamp", i), "example.com", fmt.Sprintf("g%d.example.com", i%200),
						"setting", fmt.Sprintf("s%03dnum", i), "The value", fmt.Sprintf("Value %03d", i)).Replace(file)
					if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".yaml")), []byte(own), 0o600); err != nil {
						b.Fatal(err)
					}
				}
				return dir
			}
			dir, released := write(file), write(strings.ReplaceAll(file, "The value that", "The value which"))
			before := resourceUsage(b)
			for b.Loop() {
				var options Options
				if c.against {
					options.Released, options.ReleasedMistakes = crdfiles.ReadLean(released)
				}
				options.Files, options.Mistakes = crdfiles.ReadLean(dir)
				if report, err := Run(b.Context(), options); err != nil || len(report.Findings) > 0 {
					b.Fatalf("%v\n%.2000s", err, report)
				}
			}
			after := resourceUsage(b)
			b.ReportMetric(time.Duration(after.Utime.Nano()+after.Stime.Nano()-before.Utime.Nano()-before.Stime.Nano()).Seconds()/float64(b.N), "cpu-s/op")
			b.ReportMetric(float64(after.Maxrss>>10), "peak-MiB")
			b.ReportMetric(float64(len(file))/1000, "KB/CRD")
		})
	}
}

func resourceUsage(b *testing.B) (usage syscall.Rusage) {
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return usage
}
