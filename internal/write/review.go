package write

import (
	"context"
	"time"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/write/ownership"
)

// Review is a write to a real CRD, as admission gets it. kube-apiserver has already patched or
// merged the object and recorded its owners, without knowing of hidden fields. It also keeps the
// metadata and validates the write's own version, so a review takes only some of the stages.
type Review struct {
	// Manager is empty if the client named none.
	ownership.Actor
	Namespace, Name string
	// Sent is the view that admission was given, with its defaults, or a Scale.
	Sent kind.Object
	// Assumed is the hub object that conversion makes of Sent and the carriers in it.
	// It is nil at /scale.
	Assumed kind.Object
	// Now is the time by kube-apiserver's clock.
	Now time.Time
}

// Reviewed is what a write would make of an object on the server.
type Reviewed struct {
	// Old has no hub on create.
	Old, New *kind.Views
	Warnings []string

	attempt *attempt
}

// Review works out a write anew from the stored hub object, which is nil if there is none.
func (w *Writer) Review(ctx context.Context, review Review, stored kind.Object) (*Reviewed, error) {
	a := &attempt{Writer: w, version: w.kind.Version(review.Version), old: w.kind.Views(stored)}
	a.Request = Request{Actor: review.Actor, Namespace: review.Namespace, Name: review.Name}
	a.Edit = func(kind.Object) (kind.Object, error) { return review.Sent, nil }
	recordOwners := func(context.Context) error { return nil }
	if review.Assumed != nil {
		recordOwners = a.followRecording(review)
	}
	for _, stage := range []func(context.Context) error{a.editView, a.restoreHiddenFields, a.refuseBulk, recordOwners, a.mutate} {
		if err := stage(ctx); err != nil {
			return nil, err
		}
	}
	if len(a.refusals) > 0 {
		return nil, a.invalid(a.refusals)
	}
	if a.creates() {
		if err := a.defaultStatus(); err != nil {
			return nil, a.conversionError(err)
		}
	}
	return &Reviewed{Old: a.old, New: a.new, Warnings: a.result.Warnings, attempt: a}, nil
}

// followRecording makes the attempt an apply if the write was one, and returns the stage that settles its owners.
func (a *attempt) followRecording(review Review) func(context.Context) error {
	recording := a.tracker.Recorded(a.old, a.kind.Views(review.Assumed), a.Actor, review.Now)
	// An object that cannot be compared is no apply, as that would have failed.
	config, prunes, _ := recording.Applied()
	if config == nil {
		return func(context.Context) error {
			if refusal := recording.CheckDoubt(a.new); refusal != nil {
				a.refusals = append(a.refusals, refusal)
			}
			// As in recordOwners, the owners of an object that does not fit its schema stay as they are.
			if entries, err := recording.Correct(a.new); err == nil {
				a.new.Hub.SetManagedFields(entries)
			}
			return nil
		}
	}
	a.Apply = &Apply{Config: config, recording: recording}
	// What the sent object has beside the apply's own outcome is the work of other admission.
	a.Mutate = func(_ context.Context, m *Mutation) error {
		merged, err := a.new.At(a.Version)
		if err != nil {
			return err
		}
		view := kind.ShallowCopy(review.Sent)
		if prunes {
			// kube-apiserver prunes through half-finished objects, so what it has kept or removed does not count.
			if view, err = recording.WithLaterEdits(a.new); err != nil || view == nil {
				return err
			}
		}
		if a.sameWritablePart(view, merged) {
			return nil
		}
		view.SetManagedFields(a.new.Hub.GetManagedFields())
		return m.Edit(view, a.Version, "mutating admission")
	}
	return a.recordApply
}

// Validate judges the hidden fields of the outcome by the versions that show them, and returns warnings.
func (r *Reviewed) Validate(ctx context.Context) ([]string, error) {
	a := r.attempt
	change := a.change()
	change.OwnVersionIsValid, change.AlsoEdited = true, nil
	verdict := a.kind.Validate(ctx, change)
	if len(verdict.Errors) > 0 {
		return nil, a.invalid(verdict.Errors)
	}
	return verdict.Warnings, nil
}
