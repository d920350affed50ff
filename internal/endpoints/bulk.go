package endpoints

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/kind"
)

// refuseBulk turns away early what would be refused in the end anyway, but only
// after steps whose time grows with the square of a list: tracking its fields,
// and wording thousands of errors.
func (w *write) refuseBulk(obj, old kind.Object) error {
	if w.bodyBytes > surelySmallBytes {
		bare := kind.ShallowCopy(obj)
		bare.SetManagedFields(nil)
		if _, err := w.encodeWithinLimits(bare, old); err != nil {
			return err
		}
	}
	var errs field.ErrorList
	if len(obj.GetLabels())+len(obj.GetAnnotations())+len(obj.GetFinalizers())+len(obj.GetOwnerReferences()) > maxCauses {
		errs = apivalidation.ValidateObjectMetaAccessor(obj, w.NamespaceScoped(), w.kind.ValidateName, field.NewPath("metadata"))
		// The store has yet to fill these in.
		errs = slices.DeleteFunc(errs, func(err *field.Error) bool { return err.Field == "metadata.name" || err.Field == "metadata.namespace" })
	}
	if errs = append(errs, w.viewErrors...); len(errs) <= maxCauses {
		return nil
	}
	return apierrors.NewInvalid(w.kind.GroupKind(), w.name, append(errs[:maxCauses], unlisted(errs[maxCauses].Field, len(errs)-maxCauses)))
}

func unlisted(path string, count int) *field.Error {
	return &field.Error{Type: field.ErrorTypeInvalid, Field: path, BadValue: field.OmitValueType{}, Detail: fmt.Sprintf("%d more errors are not listed", count)}
}
