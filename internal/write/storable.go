package write

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/kind"
)

// proveStorable encodes new for etcd, and refuses it unless it is within the limits and reads back whole.
// It sets the stored value of result, and does not change new.
func (a *attempt) proveStorable(context.Context) error {
	view, err := a.new.At(a.storageVersion)
	if err != nil {
		return a.conversionError(err)
	}
	view.SetResourceVersion("")
	view.SetSelfLink("")
	value, err := a.format.EncodeView(a.new.Hub, view, a.storageVersion)
	if err != nil {
		return err
	}
	if err := a.checkSize(); err != nil {
		return err
	}
	// Some values parse but are not written in a form that does, such as a time
	// late in 9999 west of Greenwich. One would break every list.
	back, same, err := a.format.ReadBack(value, a.new.Hub)
	if err != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("the object could not be read back once stored (%v): correct that value; a time must lie in the years 0 to 9999, in UTC", err))
	}
	if a.result.Stored, a.result.ReadBack = value, back.Hub; same {
		return nil
	}
	return a.refuseLoss(a.kind.Views(back.Hub))
}

// refuseLoss names the fields that storing would lose or alter. There may be
// none: a default may have been added, or a time cut to whole seconds.
func (a *attempt) refuseLoss(back *kind.Views) error {
	for _, version := range append([]string{a.Version}, a.kind.VersionNames()...) {
		want, err := a.new.Typed(version)
		if err != nil {
			return err
		}
		got, err := back.Typed(version)
		if err != nil {
			return err
		}
		drift, err := want.Compare(got)
		if err != nil {
			return err
		}
		var lost field.ErrorList
		for _, path := range contentPaths(drift.Removed.Union(drift.Modified)) {
			lost = append(lost, &field.Error{Type: field.ErrorTypeForbidden, Field: path, Detail: fmt.Sprintf(
				"this field of %s would be lost, as the conversion to the storage version %s and back does not keep it: mend that conversion, or choose another --storage-version",
				version, a.storageVersion)})
		}
		if len(lost) > 0 {
			return a.invalid(lost)
		}
	}
	return nil
}
