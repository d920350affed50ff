package ownership

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/strata/strata/internal/kind"
)

// conflict is a field that an apply would change and another manager owns. The
// path is in the owner's version.
type conflict struct {
	owner *entry
	path  fieldpath.Path
	// removed is set if the field would go, rather than get another value.
	removed bool
}

// withoutExcusedRemovals keeps a removal as a conflict only if the applied values
// cause it: an empty one does, and so does one that displaces what a narrower
// version shows. What goes by pruning or with a renamed list item is excused.
func (t *Tracker) withoutExcusedRemovals(conflicts []conflict, applied *change, p pruned, version string) ([]conflict, error) {
	if !slices.ContainsFunc(conflicts, func(c conflict) bool { return c.removed }) {
		return conflicts, nil
	}
	_, withoutConfig, err := t.bareAndDefaulted(p.start, version, func(view kind.Object) (kind.Object, error) {
		return t.kind.Restore(view, version, p.base)
	})
	if err != nil {
		return nil, err
	}
	pruning := newChange(applied.before, withoutConfig)
	var kept []conflict
	for _, c := range conflicts {
		if c.removed {
			byPruning, err := pruning.at(c.owner.version)
			if err != nil {
				return nil, err
			}
			if byPruning.Removed.Has(c.path) || t.richer(c.owner.version, version) && inItemOf(applied.seen[c.owner.version].Removed, c.path) {
				continue
			}
		}
		kept = append(kept, c)
	}
	return kept, nil
}

// inItemOf reports whether path is, or lies in, a keyed list item that set has.
func inItemOf(set *fieldpath.Set, path fieldpath.Path) bool {
	for i, step := range path {
		if step.Key != nil && set.Has(path[:i+1]) {
			return true
		}
	}
	return false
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
