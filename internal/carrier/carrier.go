// Package carrier alone reads and writes the annotations in which a version keeps
// what it cannot show. Go kinds declare theirs through pkg/carry, in format 1.
// internal/convert derives those of CRD kinds, in formats 2 and 3.
package carrier

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// SpecKey returns the annotation that carries a group's hidden spec fields.
func SpecKey(group string) string { return group + "/carried-spec" }

// StatusKey returns the annotation that carries a group's hidden status fields.
func StatusKey(group string) string { return group + "/carried-status" }

// Keys returns both of a group's carrier annotations.
func Keys(group string) []string { return []string{SpecKey(group), StatusKey(group)} }

// Replacing is the conversion context of a write to an existing object.
type Replacing struct {
	// Old is the hub object that the write replaces.
	Old runtime.Object
}

// Error reports a carrier that cannot be read.
type Error struct {
	Key string
	Err error
}

func (e *Error) Error() string { return "annotation " + e.Key + " cannot be read: " + e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// Set gives an annotation a value, or removes it if the value is empty. It
// replaces the map instead of editing it, as conversions share maps with their
// input and with the watch cache.
func Set(obj metav1.Object, key, value string) {
	annotations := obj.GetAnnotations()
	if current, ok := annotations[key]; current == value && ok == (value != "") {
		return
	}
	edited := make(map[string]string, len(annotations)+1)
	maps.Copy(edited, annotations)
	if value == "" {
		delete(edited, key)
	} else {
		edited[key] = value
	}
	if len(edited) == 0 {
		edited = nil
	}
	obj.SetAnnotations(edited)
}

// Strip removes a group's carriers from obj.
func Strip(obj metav1.Object, group string) {
	for _, key := range Keys(group) {
		Set(obj, key, "")
	}
}
