package retire

import (
	"bytes"
	"fmt"
	"io"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/callers"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/printable"
)

// Report is the answer of storage retire. Its JSON form is a promise.
type Report struct {
	Resource string `json:"resource"`
	Version  string `json:"version"`
	// Field managers move to StorageVersion, and references to PreferredVersion.
	StorageVersion   string `json:"storageVersion"`
	PreferredVersion string `json:"preferredVersion"`
	DryRun           bool   `json:"dryRun"`

	// These count the objects that were found: all of the resource, those stored
	// at the version, those with a manager at it, and those of any kind with an owner at it.
	Objects int `json:"objects"`
	Stored  int `json:"stored"`
	Managed int `json:"managed"`
	Owned   int `json:"owned"`
	// Rewritten objects and References in the cluster have been moved, or would be in a dry run.
	Rewritten  int      `json:"rewritten"`
	References []string `json:"references"`

	Callers  []callers.Caller `json:"callers"`
	InTheWay []Reference      `json:"inTheWay"`
	Skipped  []etcd.Finding   `json:"skipped"`
	Notes    []string         `json:"notes"`
	Next     string           `json:"next"`
}

// Reference is something that needs the version. Its texts are safe to print.
type Reference struct {
	What   string `json:"what"`
	Remedy string `json:"remedy"`

	// Movable references can be moved by this command, and Moved ones have been.
	Movable, Moved bool `json:"-"`
	// A Harmless one is worth a note, but is not in the way.
	Harmless bool `json:"-"`
}

func (r Reference) String() string { return r.What + ": " + r.Remedy }

func newReport(k *kind.Kind, version, preferred string, dryRun bool) *Report {
	return &Report{
		Resource: k.GroupResource().String(), Version: version, PreferredVersion: preferred, DryRun: dryRun,
		References: []string{}, Callers: []callers.Caller{}, InTheWay: []Reference{}, Skipped: []etcd.Finding{}, Notes: []string{},
	}
}

func (r *Report) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func (r *Report) count(u uses) {
	if u.stored {
		r.Stored++
	}
	if u.managed {
		r.Managed++
	}
	if u.owned {
		r.Owned++
	}
}

// Unfinished reports whether anything keeps the version from leaving.
func (r *Report) Unfinished() bool { return len(r.InTheWay)+len(r.Skipped) > 0 }

// Print writes the report for people. Its last line says what to do next.
func (r *Report) Print(w io.Writer) error {
	var out bytes.Buffer
	_, _ = fmt.Fprintf(&out, "%s: found %s, %d stored at %s and %d with a field manager at it; %s with an owner at it\n",
		r.Resource, printable.Count(r.Objects, "object"), r.Stored, r.Version, r.Managed, printable.Count(r.Owned, "object"))
	rewrote, moved := "Rewrote", "Moved"
	if r.DryRun {
		rewrote, moved = "Would rewrite", "Would move"
	}
	if r.Rewritten > 0 {
		_, _ = fmt.Fprintf(&out, "%s %s: values and field managers to %s, owner references to %s\n", rewrote, printable.Count(r.Rewritten, "object"), r.StorageVersion, r.PreferredVersion)
	} else if !r.DryRun {
		out.WriteString("No stored object was changed\n")
	}
	section(&out, moved+" to "+r.PreferredVersion, lines(r.References))
	section(&out, "In the way", r.InTheWay)
	section(&out, "Skipped", r.Skipped)
	section(&out, "Notes", lines(r.Notes))
	out.WriteString("\n" + r.Next + "\n")
	_, err := out.WriteTo(w)
	return err
}

type line string

func (l line) String() string { return string(l) }

func lines(texts []string) (all []line) {
	for _, text := range texts {
		all = append(all, line(text))
	}
	return all
}

func section[T fmt.Stringer](out *bytes.Buffer, title string, items []T) {
	if len(items) > 0 {
		out.WriteString("\n" + title + ":\n")
		printable.List(out, items)
	}
}
