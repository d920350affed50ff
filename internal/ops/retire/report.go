package retire

import (
	"fmt"
	"io"

	"github.com/strata/strata/internal/etcd/callers"
	"github.com/strata/strata/internal/support/printable"
)

// Report is the answer of storage retire. Its JSON form is a promise.
type Report struct {
	Summary
	// Stored counts the objects that were found stored at the version.
	Stored  int              `json:"stored"`
	Callers []callers.Caller `json:"callers"`
}

// Print writes the report for people.
func (r *Report) Print(w io.Writer) error {
	return r.PrintUnder(w, fmt.Sprintf("%s: found %s, %d stored at %s and %d with a field manager at it; %s with an owner at it",
		r.Resource, printable.Count(r.Objects, "object"), r.Stored, r.Version, r.Managed, printable.Count(r.Owned, "object")))
}
