package recovery

import (
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/support/printable"
)

// Result is what was done to one resource, or would be in a dry run.
type Result struct {
	Resource string `json:"resource"`
	Created  int    `json:"created"`
	// Replaced counts the objects that were unreadable, and those overwritten.
	Replaced int `json:"replaced"`
	Deleted  int `json:"deleted"`
	// Differing counts the objects that were left as they are in etcd.
	Differing int            `json:"differing"`
	Skipped   []etcd.Finding `json:"skipped"`

	// Warnings are about objects that were written.
	Warnings []etcd.Finding `json:"-"`
}

// Report is the answer of storage recover. Its JSON form is a promise.
type Report struct {
	Resources []*Result `json:"resources"`
	// Refused is set if the servers still take this store for the wrong one.
	Refused bool `json:"-"`
	// LeftOut are the snapshot's resources that this build, or these files, lack.
	LeftOut []schema.GroupResource `json:"-"`
}

// Err names an object that was skipped, if any was.
func (r Report) Err() error {
	for _, result := range r.Resources {
		if n := len(result.Skipped); n > 0 {
			return fmt.Errorf("%s of %s cannot be recovered, such as %s", printable.Count(n, "object"), result.Resource, result.Skipped[0])
		}
	}
	return nil
}

// Print writes the result for people.
func (r *Result) Print(w io.Writer, dryRun bool) {
	format := "%s: created %d, replaced %d, deleted %d; %d differing, %d skipped\n"
	if dryRun {
		format = "%s: would create %d, replace %d, delete %d; %d differing, %d skipped\n"
	}
	_, _ = fmt.Fprintf(w, format, r.Resource, r.Created, r.Replaced, r.Deleted, r.Differing, len(r.Skipped))
	printable.List(w, r.Skipped)
}
