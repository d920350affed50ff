package watchcache

import (
	"hash/maphash"
	"reflect"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// shareEqualParts makes own hold other's strings, slices, maps and pointers wherever
// its own are equal. Objects that come one after another tend to be alike: they are
// neighbours by name, or states of one object.
func shareEqualParts(own, other reflect.Value) {
	switch own.Kind() {
	case reflect.Struct:
		for i := range own.NumField() {
			if field := own.Field(i); field.CanSet() {
				shareEqualParts(field, other.Field(i))
			}
		}
	case reflect.String:
		if own.String() == other.String() {
			own.Set(other)
		}
	case reflect.Pointer, reflect.Map, reflect.Slice:
		switch {
		case own.IsNil():
		case reflect.DeepEqual(own.Interface(), other.Interface()):
			own.Set(other)
		// What a pointer leads to may be shared already, and so is not entered.
		case own.Kind() == reflect.Slice && own.Type().Elem().Kind() == reflect.Struct:
			for i := range min(own.Len(), other.Len()) {
				shareEqualParts(own.Index(i), other.Index(i))
			}
		}
	default:
	}
}

// maxSharedBytes bounds what recentFields can hold on to.
const maxSharedBytes = 16 << 10

var (
	recentFields [1024]atomic.Pointer[metav1.FieldsV1]
	fieldsSeed   = maphash.MakeSeed()
)

// shareManagedFields makes objects whose managers own the same fields hold one
// copy of that set. It is often half of an object, and is never changed in place.
func shareManagedFields(entries []metav1.ManagedFieldsEntry) {
	for i := range entries {
		own := entries[i].FieldsV1
		if own == nil || len(own.GetRawBytes()) > maxSharedBytes {
			continue
		}
		slot := &recentFields[maphash.Bytes(fieldsSeed, own.GetRawBytes())%uint64(len(recentFields))]
		if shared := slot.Load(); shared != nil && shared.Equal(*own) {
			entries[i].FieldsV1 = shared
		} else {
			slot.Store(own)
		}
	}
}
