package adopt

import (
	"fmt"
	"strings"

	"github.com/strata/strata/internal/cluster/crdobjects"
	"github.com/strata/strata/internal/support/printable"
)

// Report is the outcome of a run. Its JSON form is that of -o json.
type Report struct {
	Resources []*Resource `json:"resources"`
	// Problems are what stopped the move, or would.
	Problems []string `json:"problems"`
	// Notes are worth knowing, and stop nothing.
	Notes []string `json:"notes,omitempty"`

	// Next says what to do now.
	Next string `json:"-"`
	// stoppedByDifferences is set if there are any and they were not accepted.
	stoppedByDifferences bool
}

// Resource is the part of a report on one CRD.
type Resource struct {
	Resource    string                  `json:"resource"`
	Objects     int                     `json:"objects"`
	Differences []crdobjects.Difference `json:"differences"`
	// Created lists the objects to which an undo gives new UIDs.
	Created []string `json:"created,omitempty"`
}

// Failed reports whether the run did not, or would not, do its job.
func (r *Report) Failed() bool { return len(r.Problems) > 0 || r.stoppedByDifferences }

func (r *Report) resource(name string) *Resource {
	for _, resource := range r.Resources {
		if resource.Resource == name {
			return resource
		}
	}
	r.Resources = append(r.Resources, &Resource{Resource: name, Differences: []crdobjects.Difference{}})
	return r.Resources[len(r.Resources)-1]
}

// String groups the differences by path, and ends with what to do next.
func (r *Report) String() string {
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, resource := range r.Resources {
		add("%s: %s", resource.Resource, printable.Count(resource.Objects, "object"))
		byPath := crdobjects.DifferencesByPath{}
		byPath.Add(resource.Differences...)
		for _, line := range byPath.Lines() {
			add("  %s", line)
		}
		for _, name := range resource.Created {
			add("  %s was created since, so it gets a new UID", printable.String(name))
		}
	}
	for _, note := range r.Notes {
		add("Note: %s", note)
	}
	for _, problem := range r.Problems {
		add("Problem: %s", problem)
	}
	return strings.Join(append(lines, r.Next), "\n") + "\n"
}
