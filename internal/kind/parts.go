package kind

import (
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
)

const statusField = "Status"

// CopyStatus gives the hub object dst the status of src, if the kind has /status.
func (k *Kind) CopyStatus(dst, src Object) {
	if k.HasStatus {
		reflect.ValueOf(dst).Elem().FieldByName(statusField).Set(reflect.ValueOf(src).Elem().FieldByName(statusField))
	}
}

// SameSpec reports whether two objects of one type are equal in value, apart
// from their metadata and the status that /status governs.
func (k *Kind) SameSpec(a, b Object) bool {
	return sameFields(a, b, func(name string) bool {
		return name != "TypeMeta" && name != "ObjectMeta" && (name != statusField || !k.HasStatus)
	})
}

// SameContent reports whether two objects of one type are equal in value, apart
// from their metadata.
func SameContent(a, b Object) bool {
	return sameFields(a, b, func(name string) bool { return name != "TypeMeta" && name != "ObjectMeta" })
}

func sameFields(a, b Object, counts func(name string) bool) bool {
	left, right := reflect.ValueOf(a).Elem(), reflect.ValueOf(b).Elem()
	for i := range left.NumField() {
		if counts(left.Type().Field(i).Name) && !equality.Semantic.DeepEqual(left.Field(i).Addr().Interface(), right.Field(i).Addr().Interface()) {
			return false
		}
	}
	return true
}
