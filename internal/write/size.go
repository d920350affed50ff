package write

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/extent"
	"github.com/strata/strata/internal/kind"
)

const (
	// maxObjectBytes lies below etcd's limit at every storage version. Near that
	// limit the generic handlers would drop managedFields without a word.
	maxObjectBytes = 1 << 20
	// JSON this small is far from every limit but the depth.
	smallBytes = maxObjectBytes / 32
	// An object must not outgrow the limit merely as the revision rises.
	longestResourceVersion = "18446744073709551615"
)

// refuseBulk refuses an object that is too large or has hundreds of errors. It reads new and refusals,
// and sets nothing. Later stages would refuse it too, but only after work whose time grows
// with the square of a list's length: tracking its fields, and wording thousands of errors.
func (a *attempt) refuseBulk(context.Context) error {
	obj := a.new.Hub
	if a.BodyBytes > smallBytes {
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
	return checkLimits(k, k.Views(hub), extent.Usage{})
}

// checkSize refuses an object that a client could not write back at some version. Defaults,
// conversions and managedFields can make a view of any size and depth from a small body, so
// every view is measured. An object that is past a limit already may stay as far past it.
func (a *attempt) checkSize() error {
	err := checkLimits(a.kind, a.new, extent.Usage{})
	if err == nil {
		return nil
	}
	if a.creates() {
		return a.conversionError(err)
	}
	if a.onlyFinalizes() {
		return nil
	}
	var before extent.Usage
	for _, version := range a.kind.VersionNames() {
		usage, unconvertible := measure(a.old, version)
		if unconvertible != nil {
			// That fault is not this write's, and it leaves nothing to compare with.
			return nil
		}
		before = before.Max(usage)
	}
	if err := checkLimits(a.kind, a.new, before); err != nil {
		return a.conversionError(err)
	}
	return nil
}

// checkLimits returns the error for a limit that an object is past at some version, and further than before.
func checkLimits(k *kind.Kind, state *kind.Views, before extent.Usage) (excess error) {
	var size int
	var largest string
	for _, version := range k.VersionNames() {
		usage, err := measure(state, version)
		if err != nil {
			return err
		}
		if usage.Bytes > size {
			size, largest = usage.Bytes, version
		}
		if excess == nil {
			excess = extent.CheckObject(usage, before, "with its managedFields, the object at "+version)
		}
	}
	if size > max(maxObjectBytes, before.Bytes) {
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf(
			"%s %q would be %d bytes at %s, counting managedFields and annotation %s, and the limit is 1 MiB (%d bytes); make it smaller",
			k.Name, state.Hub.GetName(), size, largest, carrier.SpecKey(k.Group), maxObjectBytes))
	}
	return excess
}

func measure(state *kind.Views, version string) (extent.Usage, error) {
	view, err := state.At(version)
	if err != nil {
		return extent.Usage{}, err
	}
	view.SetResourceVersion(longestResourceVersion)
	encoded, err := kind.Marshal(view)
	return extent.Measure(encoded), err
}

// onlyFinalizes reports whether a write only removes a finalizer from a deleted object.
func (a *attempt) onlyFinalizes() bool {
	obj, old := a.new.Hub, a.old.Hub
	return old.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) < len(old.GetFinalizers()) && a.kind.SameSpec(obj, old)
}
