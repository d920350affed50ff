package adopt

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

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
	Resource    string       `json:"resource"`
	Objects     int          `json:"objects"`
	Differences []Difference `json:"differences"`
	// Created lists the objects to which an undo gives new UIDs.
	Created []string `json:"created,omitempty"`
}

// Difference is a field that the cluster shows and Strata would not, or would show with another value.
type Difference struct {
	Object  string `json:"object"`
	Version string `json:"version"`
	Path    string `json:"path"`

	// example tells the two values.
	example string
}

// Failed reports whether the run did not, or would not, do its job.
func (r *Report) Failed() bool { return len(r.Problems) > 0 || r.stoppedByDifferences }

func (r *Report) resource(name string) *Resource {
	for _, resource := range r.Resources {
		if resource.Resource == name {
			return resource
		}
	}
	r.Resources = append(r.Resources, &Resource{Resource: name, Differences: []Difference{}})
	return r.Resources[len(r.Resources)-1]
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

// String groups the differences by path, and ends with what to do next.
func (r *Report) String() string {
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, resource := range r.Resources {
		add("%s: %s", resource.Resource, printable.Count(resource.Objects, "object"))
		byPath := map[string][]Difference{}
		for _, d := range resource.Differences {
			path := listIndex.ReplaceAllString(d.Path, "[*]") + " at " + d.Version
			if same := byPath[path]; len(same) == 0 || same[len(same)-1].Object != d.Object {
				byPath[path] = append(same, d)
			}
		}
		for _, path := range slices.Sorted(maps.Keys(byPath)) {
			first := byPath[path][0]
			add("  %s differs in %s, such as %s: %s", path, printable.Count(len(byPath[path]), "object"), printable.String(first.Object), first.example)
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
