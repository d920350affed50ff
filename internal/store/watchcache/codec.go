package watchcache

import (
	"reflect"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/kind"
)

// cacheCodec decodes what a watch cache may keep.
type cacheCodec struct {
	runtime.Codec
	history history
	// latest is a shallow copy of the object of the latest watch event.
	latest atomic.Pointer[kind.Object]
}

func (c *cacheCodec) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	// Only a watch decodes into no object.
	if into == nil {
		c.history.add(len(data))
	}
	obj, found, err := c.Codec.Decode(data, defaults, into)
	hub, ok := obj.(kind.Object)
	if !ok || err != nil {
		return obj, found, err
	}
	shareManagedFields(hub.GetManagedFields())
	// What a watch decodes goes to the cache alone, which never changes an object.
	if into == nil {
		if latest := c.latest.Load(); latest != nil {
			shareEqualParts(reflect.ValueOf(hub).Elem(), reflect.ValueOf(*latest).Elem())
		}
		c.latest.Store(new(kind.ShallowCopy(hub)))
	}
	return hub, found, nil
}
