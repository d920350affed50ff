package retire

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/printable"
)

// Summary is the part of the report that storage retire and crd retire share. Its JSON form is a promise.
type Summary struct {
	Resource string `json:"resource"`
	Version  string `json:"version"`
	// Field managers move to StorageVersion, and references to PreferredVersion.
	StorageVersion   string `json:"storageVersion"`
	PreferredVersion string `json:"preferredVersion"`
	DryRun           bool   `json:"dryRun"`

	// These count the objects that were found: all of the resource, those with
	// a manager at the version, and those with an owner at it.
	Objects int `json:"objects"`
	Managed int `json:"managed"`
	Owned   int `json:"owned"`
	// Rewritten objects and References in the cluster have been moved, or would be in a dry run.
	Rewritten  int      `json:"rewritten"`
	References []string `json:"references"`

	InTheWay []Reference    `json:"inTheWay"`
	Skipped  []etcd.Finding `json:"skipped"`
	Notes    []string       `json:"notes"`
	Next     string         `json:"next"`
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

// NewSummary returns an empty summary, whose lists are not null in JSON.
func NewSummary(k *kind.Kind, version, preferred string, dryRun bool) Summary {
	return Summary{
		Resource: k.GroupResource().String(), Version: version, PreferredVersion: preferred, DryRun: dryRun,
		References: []string{}, InTheWay: []Reference{}, Skipped: []etcd.Finding{}, Notes: []string{},
	}
}

// Note adds a sentence that is worth knowing, and stops nothing.
func (s *Summary) Note(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

// AddInTheWay adds something that keeps the version from leaving.
func (s *Summary) AddInTheWay(what, remedy string) {
	s.InTheWay = append(s.InTheWay, Reference{What: what, Remedy: remedy})
}

// NoteLastApplied warns of the objects that kubectl last applied at the version, if there are any.
func (s *Summary) NoteLastApplied(objects int) {
	if objects > 0 {
		s.Note("kubectl last applied %s from a manifest at %s. Apply the same at another version before changing it: kubectl cannot prune across versions.",
			printable.Count(objects, "object"), s.Version)
	}
}

// AddStillInUse reports the objects that named the version again after each rewrite.
func (s *Summary) AddStillInUse(objects int, resource string) {
	if objects > 0 {
		s.AddInTheWay(fmt.Sprintf("%s of %s kept changing, or being written at %s", printable.Count(objects, "object"), resource, s.Version),
			"stop the clients that use that version")
	}
}

// SearchCluster adds what names the version in a cluster. With fix, it moves the
// references that can be moved, unless something is in the way already.
func (s *Summary) SearchCluster(ctx context.Context, cluster Cluster, k *kind.Kind, fix bool) error {
	moveTo := ""
	if fix && !s.DryRun && len(s.InTheWay) == 0 {
		moveTo = s.PreferredVersion
	}
	references, err := cluster(ctx, k, s.Version, moveTo)
	for _, reference := range references {
		switch {
		case reference.Harmless:
			s.Note("%s.", reference)
		case reference.Moved, reference.Movable && fix && s.DryRun:
			s.References = append(s.References, reference.What)
		default:
			s.InTheWay = append(s.InTheWay, reference)
		}
	}
	return err
}

// Unfinished reports whether anything keeps the version from leaving.
func (s *Summary) Unfinished() bool { return len(s.InTheWay)+len(s.Skipped) > 0 }

// PrintUnder writes the summary for people, under a headline. Its last line says what to do next.
func (s *Summary) PrintUnder(w io.Writer, headline string) error {
	out := bytes.NewBufferString(headline + "\n")
	rewrote, moved := "Rewrote", "Moved"
	if s.DryRun {
		rewrote, moved = "Would rewrite", "Would move"
	}
	if s.Rewritten > 0 {
		_, _ = fmt.Fprintf(out, "%s %s: values and field managers to %s, owner references to %s\n", rewrote, printable.Count(s.Rewritten, "object"), s.StorageVersion, s.PreferredVersion)
	} else if !s.DryRun {
		out.WriteString("No stored object was changed\n")
	}
	section(out, moved+" to "+s.PreferredVersion, s.References)
	section(out, "In the way", s.InTheWay)
	section(out, "Skipped", s.Skipped)
	section(out, "Notes", s.Notes)
	out.WriteString("\n" + s.Next + "\n")
	_, err := out.WriteTo(w)
	return err
}

func section[T string | Reference | etcd.Finding](out *bytes.Buffer, title string, items []T) {
	if len(items) > 0 {
		out.WriteString("\n" + title + ":\n")
		printable.List(out, items)
	}
}
