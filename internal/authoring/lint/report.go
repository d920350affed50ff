package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/strata/strata/internal/support/printable"
)

// Finding is one thing to look at. Resource, Version, Path, File and Line are unset where they do not apply.
type Finding struct {
	Severity Severity `json:"severity"`
	Check    Check    `json:"check"`
	Resource string   `json:"resource"`
	Version  string   `json:"version"`
	Path     string   `json:"path"`
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Message  string   `json:"message"`
}

// Report is the output of lint.
type Report struct {
	// Findings has the errors and the warnings.
	Findings []Finding `json:"findings"`
	Advice   []Finding `json:"advice,omitempty"`
	Allowed  []Allowed `json:"allowed,omitempty"`
	// Hidden is not a finding, as it also counts the fields that rules hide on purpose.
	Hidden []Hidden `json:"hidden,omitempty"`

	seen map[Finding]bool
}

// add notes a finding that lies in the CRD's file, where locate finds its line.
func (r *Report) add(check Check, resource, version, path, message string) {
	r.put(Finding{Check: check, Resource: resource, Version: version, Path: path, Message: message})
}

// put gives a finding the severity of its check, and keeps it unless it is there already.
func (r *Report) put(f Finding) {
	if f.Severity = severities[f.Check]; r.seen[f] {
		return
	}
	if r.seen == nil {
		r.seen = map[Finding]bool{}
	}
	if r.seen[f] = true; f.Severity == Advice {
		r.Advice = append(r.Advice, f)
	} else {
		r.Findings = append(r.Findings, f)
	}
}

// merge adds the report on one CRD.
func (r *Report) merge(part *Report) {
	r.Findings, r.Advice = append(r.Findings, part.Findings...), append(r.Advice, part.Advice...)
	r.Hidden = append(r.Hidden, part.Hidden...)
}

// Count returns the number of errors or of warnings.
func (r *Report) Count(severity Severity) (n int) {
	for _, finding := range r.Findings {
		if finding.Severity == severity {
			n++
		}
	}
	return n
}

// groups puts together the findings of one cause, such as a change to a type that many fields have. Errors come first, and advice last.
func (r *Report) groups() (groups [][]Finding) {
	type cause struct {
		check         Check
		message, name string
	}
	numbers := map[cause]int{}
	for _, f := range slices.Concat(r.Findings, r.Advice) {
		key := cause{check: f.Check, message: f.Message}
		// Each of these needs a decision of its own, unless the field has the same name.
		if f.Severity == Error || f.Check == fieldUnmatched || f.Check == webhookLoses {
			key.name = f.Path[strings.LastIndex(f.Path, ".")+1:]
		}
		if _, known := numbers[key]; !known {
			numbers[key], groups = len(groups), append(groups, nil)
		}
		groups[numbers[key]] = append(groups[numbers[key]], f)
	}
	order := []Severity{Error, Warning, Advice}
	slices.SortStableFunc(groups, func(a, b []Finding) int {
		return cmp.Compare(slices.Index(order, a[0].Severity), slices.Index(order, b[0].Severity))
	})
	return groups
}

// maxOtherPlaces is how many places the plain report shows beneath the first of a group.
const maxOtherPlaces = 4

// String returns the plain report, which is safe to print. It has a line for each cause with its other
// places beneath it, then a line for each version that hides fields, and then the totals.
func (r *Report) String() string {
	var lines []string
	for _, group := range r.groups() {
		lines = append(lines, group[0].String())
		others := group[1:]
		for _, f := range others[:min(len(others), maxOtherPlaces)] {
			lines = append(lines, "  also "+printable.Join(f.Resource, f.Version, f.Path)+" ["+f.position()+"]")
		}
		if more := len(others) - maxOtherPlaces; more > 0 {
			lines = append(lines, fmt.Sprintf("  and %d more, which -o json lists", more))
		}
	}
	for _, hidden := range r.Hidden {
		lines = append(lines, "hidden: "+printable.Join(hidden.Resource, hidden.describe("hides")))
	}
	return strings.Join(append(lines, r.summary()), "\n") + "\n"
}

func (r *Report) summary() string {
	text := printable.Count(r.Count(Error), string(Error)) + ", " + printable.Count(r.Count(Warning), string(Warning))
	if len(r.Allowed) > 0 {
		text += fmt.Sprintf(", %d allowed", len(r.Allowed))
	}
	return text
}

// String is one line, which is safe to print.
func (f Finding) String() string {
	source := string(f.Check)
	if f.File != "" {
		source += " at " + f.position()
	}
	return fmt.Sprintf("%s: %s [%s]", f.Severity, f.text(), source)
}

func (f Finding) text() string { return printable.Join(f.Resource, f.Version, f.Path, f.Message) }

func (f Finding) position() string {
	if f.Line == 0 {
		return printable.String(f.File)
	}
	return fmt.Sprint(printable.String(f.File), ":", f.Line)
}
