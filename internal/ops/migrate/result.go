package migrate

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/support/printable"
)

// Result is what a migration did, and what the last count found.
type Result struct {
	Resource      string `json:"resource"`
	Version       string `json:"version"`
	EncryptionKey string `json:"encryptionKey"`
	DryRun        bool   `json:"dryRun"`
	Objects       int    `json:"objects"`
	Migrated      int    `json:"migrated"`
	// Pending objects could be migrated, and have not been.
	Pending int            `json:"pending"`
	Skipped []etcd.Finding `json:"skipped"`
	// DroppedFields counts the objects that lost each field, or in a dry run would.
	DroppedFields map[string]int `json:"droppedFields"`
}

// Err says what is left, if anything. In a dry run, pending objects are no failure.
func (r Result) Err() error {
	switch {
	case len(r.Skipped) > 0:
		return fmt.Errorf("%s of %s cannot be migrated, such as %s", printable.Count(len(r.Skipped), "object"), r.Resource, r.Skipped[0])
	case r.Pending > 0 && !r.DryRun:
		return fmt.Errorf("%s of %s came back in an old form while being migrated: stop whatever else writes to etcd, and migrate again", printable.Count(r.Pending, "object"), r.Resource)
	}
	return nil
}

func (r *Result) countDropped(fields []string) {
	for _, field := range fields {
		r.DroppedFields[field]++
	}
}

// Print writes the result for people.
func (r Result) Print(w io.Writer) {
	verb, count, left := "migrated", r.Migrated, r.Pending+len(r.Skipped)
	if r.DryRun {
		verb, count, left = "would migrate", r.Pending, len(r.Skipped)
	}
	_, _ = fmt.Fprintf(w, "%s: %s %d of %s to %s, key %s; %d left\n", r.Resource, verb, count, printable.Count(r.Objects, "object"), r.Version, r.EncryptionKey, left)
	if verb = "dropped"; r.DryRun {
		verb = "would drop"
	}
	for _, field := range slices.Sorted(maps.Keys(r.DroppedFields)) {
		_, _ = fmt.Fprintf(w, "  %s %s from %s\n", verb, printable.String(field), printable.Count(r.DroppedFields[field], "object"))
	}
	printable.List(w, r.Skipped)
}
