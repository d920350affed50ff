package write

import (
	"context"
	"errors"
	"fmt"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
)

// restored is the whole object that an edit leads to, with the errors and warnings about that edit.
type restored struct {
	*kind.Views
	refusals field.ErrorList
	warnings []string
}

// restoreHiddenFields makes a whole object of edit, taking what its version cannot show from old.
// It sets new, and sets refusals if the edit would not read back as it was sent. It warns of hidden fields that are lost.
func (a *attempt) restoreHiddenFields(context.Context) error {
	r, err := a.restore(a.edit)
	a.new, a.refusals = r.Views, r.refusals
	a.warn(r.warnings...)
	return err
}

// restore holds an edit to the rule that a version can change only what it can show.
func (a *attempt) restore(e edit) (r restored, err error) {
	if scale, ok := e.view.(*autoscalingv1.Scale); ok {
		hub, err := a.scaled(e.before, scale)
		return restored{Views: a.kind.Views(hub)}, err
	}
	var hub kind.Object
	if e.before.Hub == nil {
		hub, err = a.kind.Import(e.view)
	} else {
		hub, err = a.kind.Replace(e.view, e.version, e.base())
	}
	if err != nil {
		return r, a.conversionError(err)
	}
	if hub, err = a.resetOtherSubresource(hub, e.before); err != nil {
		return r, err
	}
	r.Views = a.kind.Views(hub)

	var removed []string
	if r.refusals, removed, err = a.checkReadBack(e, r.Views); err != nil {
		return r, err
	}
	dropped, err := a.droppedHiddenFields(e, r.Views)
	if removed = append(removed, dropped...); len(removed) > 0 {
		r.warnings = []string{fmt.Sprintf("this write at %s also removes %s", e.version, strings.Join(removed, ", "))}
	}
	return r, err
}

// conversionError makes a 422 of a value that the kind's conversion refuses.
func (a *attempt) conversionError(err error) error {
	if _, worded := errors.AsType[*apierrors.StatusError](err); worded {
		return err
	}
	if malformed, ok := errors.AsType[*carrier.Error](err); ok {
		return apierrors.NewBadRequest(malformed.Error() + "; remove the annotation, or export the object again")
	}
	all := []error{err}
	if several, ok := errors.AsType[utilerrors.Aggregate](err); ok {
		all = several.Errors()
	}
	var causes field.ErrorList
	for _, err := range all {
		cause, ok := errors.AsType[*field.Error](err)
		if !ok {
			cause = &field.Error{Type: field.ErrorTypeInvalid, Field: "spec", BadValue: field.OmitValueType{}, Detail: err.Error()}
		}
		causes = append(causes, cause)
	}
	return a.invalid(causes)
}

// resetOtherSubresource undoes what a write may not change, if its version has /status. A write
// to /status changes only the status, and a write to the resource changes everything else.
func (a *attempt) resetOtherSubresource(hub kind.Object, before *kind.Views) (kind.Object, error) {
	if !a.version.HasStatus {
		return hub, nil
	}
	if before.Hub == nil {
		return hub, a.kind.CopyStatus(hub, a.kind.New())
	}
	if a.Subresource != kind.StatusSubresource {
		return hub, a.kind.CopyStatus(hub, before.Hub)
	}
	kept := kind.ShallowCopy(before.Hub)
	kept.SetManagedFields(hub.GetManagedFields())
	return kept, a.kind.CopyStatus(kept, hub)
}

// droppedHiddenFields names the hidden fields that an edit removed along with their visible parent.
// It leaves out those that an apply pruned, which have a warning of their own.
func (a *attempt) droppedHiddenFields(e edit, after *kind.Views) ([]string, error) {
	carrying, err := e.base().At(e.version)
	if err != nil {
		return nil, err
	}
	if carrying == nil {
		carrying = kind.ShallowCopy(e.view)
		if a.version.HasStatus {
			carrier.Set(carrying, carrier.StatusKey(a.kind.Group), "")
		}
	}
	left, err := after.At(e.version)
	if err != nil {
		return nil, err
	}
	return carrier.Dropped(carrying, left, a.kind.Group), nil
}
