package lint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/strata/strata/internal/support/printable"
)

// Severity says whether a finding fails the run.
type Severity string

// An Error fails every run, and a Warning a strict one.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Finding is one thing to look at. Resource, Version and Path are empty where none is to blame.
type Finding struct {
	Severity Severity `json:"severity"`
	Resource string   `json:"resource"`
	Version  string   `json:"version"`
	Path     string   `json:"path"`
	Message  string   `json:"message"`
}

// Report is the output of lint.
type Report struct {
	Findings []Finding `json:"findings"`
}

func (r *Report) add(severity Severity, resource, version, path, message string) {
	if finding := (Finding{severity, resource, version, path, message}); !slices.Contains(r.Findings, finding) {
		r.Findings = append(r.Findings, finding)
	}
}

// Count returns the number of findings of one severity.
func (r *Report) Count(severity Severity) (n int) {
	for _, finding := range r.Findings {
		if finding.Severity == severity {
			n++
		}
	}
	return n
}

// String has a line for each finding and one that counts them. It is safe to print.
func (r *Report) String() string {
	var text strings.Builder
	for _, f := range r.Findings {
		text.WriteString(string(f.Severity))
		for _, part := range []string{f.Resource, f.Version, f.Path, f.Message} {
			if part != "" {
				text.WriteString(": " + printable.String(part))
			}
		}
		text.WriteString("\n")
	}
	count := func(severity Severity) string {
		if n := r.Count(severity); n != 1 {
			return fmt.Sprintf("%d %ss", n, severity)
		}
		return "1 " + string(severity)
	}
	return text.String() + count(Error) + ", " + count(Warning) + "\n"
}
