package ownership

import (
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// conflict is a field that an apply would change and another manager owns. The
// path is in the owner's version.
type conflict struct {
	owner *entry
	path  fieldpath.Path
}

// conflictError has the form of the built-in APIs' error, which tools parse. It
// also names an applier's version where that differs from the request's.
func conflictError(conflicts []conflict, requestVersion string) error {
	var causes []metav1.StatusCause
	var lines []string
	for i, c := range conflicts {
		owner := fmt.Sprintf("%q", c.owner.Manager)
		if c.owner.Subresource != "" {
			owner += fmt.Sprintf(" with subresource %q", c.owner.Subresource)
		}
		if c.owner.Operation == metav1.ManagedFieldsOperationUpdate || c.owner.version != requestVersion {
			owner += " using " + c.owner.APIVersion
		}
		causes = append(causes, metav1.StatusCause{Type: metav1.CauseTypeFieldManagerConflict, Message: "conflict with " + owner, Field: c.path.String()})
		if i == 0 || conflicts[i-1].owner != c.owner {
			lines = append(lines, "conflicts with "+owner+":")
		}
		lines = append(lines, "- "+c.path.String())
	}
	if len(causes) == 1 {
		return apierrors.NewApplyConflict(causes, fmt.Sprintf("Apply failed with 1 conflict: %s: %s", causes[0].Message, causes[0].Field))
	}
	return apierrors.NewApplyConflict(causes, fmt.Sprintf("Apply failed with %d conflicts: %s", len(causes), strings.Join(lines, "\n")))
}
