package upstream

import (
	"unsafe"

	"k8s.io/apimachinery/pkg/fields"
)

// The watch cache asks for an object's fields when it takes the object in. Later it
// shows a selector that map of strings, and never the object. To work out fields only
// when a selector needs them, the map gets one more string, whose bytes lie at an
// address of the caller's choice. That holds while the cache copies no string's bytes.

const attachmentField = "(attachment)"

// Attach puts a pointer among an object's fields, and keeps its target alive with them.
// The first word of the target must never change.
func Attach[T any](set fields.Set, target *T) {
	set[attachmentField] = unsafe.String((*byte)(unsafe.Pointer(target)), 1)
}

// Attachment returns the pointer that Attach was given, which must have been a *T.
func Attachment[T any](set fields.Fields) *T {
	return (*T)(unsafe.Pointer(unsafe.StringData(set.Get(attachmentField))))
}
