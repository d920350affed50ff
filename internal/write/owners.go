package write

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/strata/strata/internal/kind"
)

// recordOwners sets the managedFields of new, from edit and from what has changed since old.
// An apply fails here if it conflicts with another manager, and may get warnings about what it prunes.
func (a *attempt) recordOwners(ctx context.Context) error {
	if a.edit.merge != nil {
		return a.recordApply(ctx)
	}
	// A client may edit managedFields, but those of an old export would undo
	// newer ownership, so they count only with a resourceVersion.
	entries := a.edit.view.GetManagedFields()
	if a.Subresource == kind.ScaleSubresource || !a.creates() && a.edit.view.GetResourceVersion() == "" && len(entries) > 0 {
		entries = a.old.Hub.GetManagedFields()
	}
	recorded, err := a.tracker.Update(a.old, a.new, entries, a.Actor)
	if err != nil {
		// An object that does not fit its schema cannot be compared. As in
		// Kubernetes, the owners stay as they are and validation has the word.
		recorded = entries
	}
	a.new.Hub.SetManagedFields(recorded)
	return nil
}

func (a *attempt) recordApply(ctx context.Context) error {
	warnings, err := a.edit.merge.Record(a.new)
	if apierrors.IsConflict(err) {
		// Forcing would not help against a clash with a hidden field, so that is the better answer.
		if verdict := a.kind.Validate(ctx, a.change()); verdict.Clash {
			return a.invalid(a.withRefusals(verdict.Errors))
		}
	}
	a.warn(warnings...)
	return err
}
