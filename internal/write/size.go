package write

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/limits"
)

const (
	// maxObjectBytes lies below etcd's limit at every storage version. Near that
	// limit the generic handlers would drop managedFields without a word.
	maxObjectBytes = 1 << 20
	// An object this small at one version is within the limit at all of them.
	surelySmallBytes = maxObjectBytes / 32
	// An object must not outgrow the limit merely as the revision rises.
	longestResourceVersion = "18446744073709551615"
)

// refuseBulk turns away early what would be refused in the end anyway, but only
// after steps whose time grows with the square of a list: tracking its fields,
// and wording thousands of errors.
func (a *attempt) refuseBulk(context.Context) error {
	obj := a.new.Hub
	if a.BodyBytes > surelySmallBytes {
		owners := obj.GetManagedFields()
		obj.SetManagedFields(nil)
		if err := a.checkSize(); err != nil {
			return err
		}
		obj.SetManagedFields(owners)
	}
	var errs field.ErrorList
	if len(obj.GetLabels())+len(obj.GetAnnotations())+len(obj.GetFinalizers())+len(obj.GetOwnerReferences()) > kind.MaxCauses {
		// These are yet to be filled in.
		errs = slices.DeleteFunc(a.metadataErrors(), func(err *field.Error) bool { return err.Field == "metadata.name" || err.Field == "metadata.namespace" })
	}
	if errs = append(errs, a.refusals...); len(errs) > kind.MaxCauses {
		return a.invalid(errs)
	}
	return nil
}

// CheckSize returns the error that a write of a hub object gets if it is past the limits.
func CheckSize(k *kind.Kind, hub kind.Object) error {
	_, excess, err := measure(k, k.Views(hub))
	return cmp.Or(err, excess)
}

// checkSize refuses an object that a client could not write back at some
// version. One that is too large already may shrink or go.
func (a *attempt) checkSize() error {
	size, excess, err := measure(a.kind, a.new)
	if err != nil {
		return err
	}
	if excess == nil || a.onlyShrinksOrFinalizes(size) {
		return nil
	}
	return excess
}

// measure returns an object's size at its largest version, and the limit that it is past.
func measure(k *kind.Kind, state *kind.Views) (size int, excess, err error) {
	var largest string
	for _, version := range k.VersionNames() {
		view, err := state.At(version)
		if err != nil {
			return 0, nil, err
		}
		view.SetResourceVersion(longestResourceVersion)
		encoded, err := kind.Marshal(view)
		if err != nil {
			return 0, nil, err
		}
		if len(encoded) > size {
			size, largest = len(encoded), version
		}
		if excess == nil {
			excess = limits.CheckObject(encoded, "with its managedFields, the object at "+version)
		}
	}
	if size > maxObjectBytes {
		excess = apierrors.NewRequestEntityTooLargeError(fmt.Sprintf(
			"%s %q would be %d bytes at %s, counting managedFields and annotation %s, and the limit is 1 MiB (%d bytes); make it smaller",
			k.Name, state.Hub.GetName(), size, largest, carrier.SpecKey(k.Group), maxObjectBytes))
	}
	return size, excess, nil
}

// onlyShrinksOrFinalizes reports whether a write only removes a finalizer from a
// deleted object, or leaves one that is past the limits no larger.
func (a *attempt) onlyShrinksOrFinalizes(size int) bool {
	obj, old := a.new.Hub, a.old.Hub
	if old == nil {
		return false
	}
	if old.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) < len(old.GetFinalizers()) && a.kind.SameSpec(obj, old) {
		return true
	}
	before, excess, err := measure(a.kind, a.old)
	return err == nil && excess != nil && size <= before
}
