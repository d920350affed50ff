package endpoints

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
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

// checkCreate adds the size limit to validating admission.
func (w *write) checkCreate(validate rest.ValidateObjectFunc) rest.ValidateObjectFunc {
	return func(ctx context.Context, obj runtime.Object) error {
		if err := w.checkSize(obj.(kind.Object), nil); err != nil {
			return err
		}
		return validate(ctx, obj)
	}
}

// checkUpdate does the same for an update.
func (w *write) checkUpdate(validate rest.ValidateObjectUpdateFunc) rest.ValidateObjectUpdateFunc {
	return func(ctx context.Context, obj, old runtime.Object) error {
		if err := w.checkSize(obj.(kind.Object), old.(kind.Object)); err != nil {
			return err
		}
		return validate(ctx, obj, old)
	}
}

func (w *write) checkSize(obj, old kind.Object) error {
	size, version, err := w.largestEncoding(obj)
	if err != nil || size <= maxObjectBytes {
		return err
	}
	if old != nil {
		if old.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) < len(old.GetFinalizers()) && w.kind.SameSpec(obj, old) {
			return nil
		}
		if oldSize, _, err := w.largestEncoding(old); err != nil || size <= oldSize {
			return err
		}
	}
	return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf(
		"%s %q would be %d bytes at %s, counting managedFields and annotation %s, and the limit is 1 MiB (%d bytes); make it smaller",
		w.kind.Name, obj.GetName(), size, version, carrier.SpecKey(w.kind.Group), maxObjectBytes))
}

func (w *write) largestEncoding(obj kind.Object) (size int, version string, err error) {
	for _, v := range w.kind.Versions {
		view, err := w.kind.View(obj, v.Name)
		if err != nil {
			return 0, "", err
		}
		view.SetResourceVersion(longestResourceVersion)
		encoded, err := json.Marshal(view)
		if err != nil {
			return 0, "", err
		}
		if len(encoded) > size {
			size, version = len(encoded), v.Name
		}
		if size <= surelySmallBytes {
			break
		}
	}
	return size, version, nil
}
