package watchcache

import (
	"hash/maphash"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// cacheCodec decodes what a watch cache may keep.
type cacheCodec struct {
	runtime.Codec
	// watched counts the bytes of watch events.
	watched atomic.Int64
}

func (c *cacheCodec) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	// Only a watch decodes into no object.
	if into == nil {
		c.watched.Add(int64(len(data)))
	}
	obj, found, err := c.Codec.Decode(data, defaults, into)
	if meta, ok := obj.(metav1.Object); ok && err == nil {
		shareManagedFields(meta.GetManagedFields())
	}
	return obj, found, err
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
