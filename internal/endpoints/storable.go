package endpoints

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/endpoints/limits"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/printable"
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

// checkCreate adds checkStorable to validating admission.
func (w *write) checkCreate(validate rest.ValidateObjectFunc) rest.ValidateObjectFunc {
	return func(ctx context.Context, obj runtime.Object) error {
		if err := w.checkStorable(obj.(kind.Object), nil); err != nil {
			return err
		}
		return validate(ctx, obj)
	}
}

// checkUpdate does the same for an update.
func (w *write) checkUpdate(validate rest.ValidateObjectUpdateFunc) rest.ValidateObjectUpdateFunc {
	return func(ctx context.Context, obj, old runtime.Object) error {
		if err := w.checkStorable(obj.(kind.Object), old.(kind.Object)); err != nil {
			return err
		}
		return validate(ctx, obj, old)
	}
}

// checkStorable refuses an object that could not be read from etcd, or that a
// client could not write back.
func (w *write) checkStorable(obj, old kind.Object) error {
	encodings, err := w.encodeWithinLimits(obj, old)
	if err != nil {
		return err
	}
	return w.checkReadable(encodings[0])
}

// encodeWithinLimits lets an object that is too large already shrink or go.
func (w *write) encodeWithinLimits(obj, old kind.Object) ([]encoding, error) {
	encodings, err := w.encode(obj)
	if err != nil {
		return nil, err
	}
	if excess := w.checkLimits(obj, encodings); excess != nil && !w.windsDown(obj, old, encodings) {
		return nil, excess
	}
	return encodings, nil
}

// encoding is an object's JSON at one version.
type encoding struct {
	version string
	json    []byte
}

func largest(encodings []encoding) encoding {
	return slices.MaxFunc(encodings, func(a, b encoding) int { return len(a.json) - len(b.json) })
}

// encode returns a small object at the first version, and a large one at all.
func (w *write) encode(obj kind.Object) (encodings []encoding, err error) {
	for _, v := range w.kind.Versions {
		view, err := w.kind.View(obj, v.Name)
		if err != nil {
			return nil, err
		}
		view.SetResourceVersion(longestResourceVersion)
		encoded, err := json.Marshal(view)
		if err != nil {
			return nil, err
		}
		if encodings = append(encodings, encoding{v.Name, encoded}); len(encodings[0].json) <= surelySmallBytes {
			break
		}
	}
	return encodings, nil
}

func (w *write) checkLimits(obj kind.Object, encodings []encoding) error {
	if e := largest(encodings); len(e.json) > maxObjectBytes {
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf(
			"%s %q would be %d bytes at %s, counting managedFields and annotation %s, and the limit is 1 MiB (%d bytes); make it smaller",
			w.kind.Name, obj.GetName(), len(e.json), e.version, carrier.SpecKey(w.kind.Group), maxObjectBytes))
	}
	for _, e := range encodings {
		if err := limits.CheckObject(e.json, "with its managedFields, the object at "+e.version); err != nil {
			return err
		}
	}
	return nil
}

// windsDown reports whether a write only removes a finalizer from a deleted
// object, or leaves one that is past the limits no larger.
func (w *write) windsDown(obj, old kind.Object, encodings []encoding) bool {
	if old == nil {
		return false
	}
	if old.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) < len(old.GetFinalizers()) && w.kind.SameSpec(obj, old) {
		return true
	}
	before, err := w.encode(old)
	return err == nil && w.checkLimits(old, before) != nil && len(largest(encodings).json) <= len(largest(before).json)
}

// checkReadable catches the values that parse but are not written in a form that
// does, such as a time late in 9999 west of Greenwich. One would break every list.
func (w *write) checkReadable(e encoding) error {
	_, err := w.kind.Unmarshal(e.json, e.version)
	if err == nil {
		return nil
	}
	return apierrors.NewBadRequest(fmt.Sprintf("the object could not be read back once stored (%s): correct that value; a time must lie in the years 0 to 9999, in UTC",
		printable.String(err.Error())))
}
