package stored

import (
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/support/printable"
)

// UnknownVersionError reports a value at a version that the build lacks.
type UnknownVersionError struct{ Version string }

func (e *UnknownVersionError) Error() string {
	return "unknown version: it is stored at " + printable.String(e.Version) + ", which this build cannot decode"
}

// OtherKindError reports a value that claims another kind.
type OtherKindError struct {
	metav1.TypeMeta
	// SameGroup is set if it may have been stored before the kind was renamed.
	SameGroup bool

	wanted string
}

func (e *OtherKindError) Error() string {
	return fmt.Sprintf("not a %s: its apiVersion is %.100q and its kind is %.100q", e.wanted, e.APIVersion, e.Kind)
}

// ConversionError reports a sound value on which a converter fails. Another build can read it.
type ConversionError struct{ error }

// conversionError blames the converter, unless the value's own carrier is broken.
func conversionError(version string, cause error) error {
	err := fmt.Errorf("not convertible from %s: %s", version, printable.String(cause.Error()))
	if _, damaged := errors.AsType[*carrier.Error](cause); damaged {
		return err
	}
	return &ConversionError{err}
}
