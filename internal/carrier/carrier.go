// Package carrier knows the annotations in which a narrow version keeps what it
// cannot show. pkg/carry is its public face.
package carrier

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Format is the number of the carrier format that this build writes.
const Format = 1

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

// Dropped names the hidden fields that the carriers of before hold and those of
// after do not.
func Dropped(before, after metav1.Object, group string) []string {
	var dropped []string
	for _, key := range Keys(group) {
		was, is := before.GetAnnotations()[key], after.GetAnnotations()[key]
		if was == is {
			continue
		}
		remaining := fieldsOf(is)
		for name := range fieldsOf(was) {
			if _, ok := remaining[name]; !ok && !strings.HasPrefix(name, "_") {
				dropped = append(dropped, name)
			}
		}
	}
	slices.Sort(dropped)
	return dropped
}

func fieldsOf(value string) map[string]json.RawMessage {
	var envelope struct {
		Fields map[string]json.RawMessage `json:"fields"`
	}
	// Callers have converted the carrier already, so only an absent one fails.
	_ = json.Unmarshal([]byte(value), &envelope)
	return envelope.Fields
}
