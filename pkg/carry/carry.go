// Package carry lets a narrow version of a kind keep the fields that it cannot
// show, in an annotation, so that conversion loses nothing.
//
// A converter declares a struct of the hidden fields. On the way from the hub it
// fills one and calls [Carrier.Put]; on the way back it calls [Carrier.Take] and
// puts the fields in place. Strata does the rest: it honours the carrier on
// create, and on every other write it replaces the carrier with the stored
// object's before the converter sees it.
//
// The struct's JSON form is stored in etcd and in users' exports, so its names
// must never change. They also appear in the Warning that is sent when a write
// removes hidden fields, so name each after the field's path in the richest
// version. A name that begins with "_" marks bookkeeping, such as an order or a
// position, and is left out of warnings.
package carry

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/internal/carrier"
)

// Carrier reads and writes one annotation that holds an H. H is a struct whose
// fields are all omitted from JSON when empty.
type Carrier[H any] struct {
	key string
}

// Spec returns the carrier for hidden fields outside status: GROUP/carried-spec.
func Spec[H any](group string) Carrier[H] { return Carrier[H]{key: carrier.SpecKey(group)} }

// Status returns the carrier for hidden status fields: GROUP/carried-status.
func Status[H any](group string) Carrier[H] { return Carrier[H]{key: carrier.StatusKey(group)} }

// Put records hidden on out, the result of a conversion from the hub. If there
// is nothing in hidden, out gets no annotation. Annotation maps that out shares
// with other objects are left as they are.
func (c Carrier[H]) Put(out metav1.Object, hidden H) error {
	value, err := carrier.EncodeFields(c.key, hidden)
	if err != nil {
		return err
	}
	carrier.Set(out, c.key, value)
	return nil
}

// Take removes the annotation from out, the result of a conversion to the hub,
// and returns what it held: the zero H if there was none. An annotation with
// fields that H lacks stays on out, which makes Strata refuse any write that
// would lose them.
func (c Carrier[H]) Take(out metav1.Object) (H, error) {
	value, ok := out.GetAnnotations()[c.key]
	if !ok {
		var none H
		return none, nil
	}
	hidden, whole, err := carrier.DecodeFields[H](c.key, value)
	if whole {
		carrier.Set(out, c.key, "")
	}
	return hidden, err
}

// Malformed returns the error for a carrier that parses but makes no sense,
// such as one with a position outside its list. It names the annotation.
func (c Carrier[H]) Malformed(cause error) error {
	return &carrier.Error{Key: c.key, Err: cause}
}

// Replaced returns the stored hub object if the conversion is part of a write
// that replaces it. Few converters need it: it is for rules such as "new keys go
// after the existing ones", which depend on what was visible before. The object
// must not be changed.
func Replaced[T runtime.Object](scope conversion.Scope) (old T, ok bool) {
	if scope == nil || scope.Meta() == nil {
		return old, false
	}
	replacing, _ := scope.Meta().Context.(carrier.Replacing)
	old, ok = replacing.Old.(T)
	return old, ok
}
