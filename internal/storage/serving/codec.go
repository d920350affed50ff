package serving

import (
	"context"
	"fmt"
	"io"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/storage/stored"
)

// ApplyTo makes a store write and read the resource's stored form. The store
// must also be wrapped by Guard.
func (r *Resource) ApplyTo(config *storagebackend.ConfigForResource) {
	config.Codec, config.Transformer = codec{r}, transformer{r.Keyring, r}
	config.EncodeVersioner = r.Kind.GroupVersion(r.own.StorageVersion)
}

// codec writes hub objects at the storage version, and reads them from any.
type codec struct{ *Resource }

func (c codec) Identifier() runtime.Identifier {
	return runtime.Identifier("stored/" + c.Name() + "/" + c.own.StorageVersion)
}

func (c codec) Encode(obj runtime.Object, w io.Writer) error {
	hub, ok := obj.(kind.Object)
	if !ok {
		return fmt.Errorf("a %T cannot be stored as a %s", obj, c.Kind.Name)
	}
	view, err := c.Kind.View(hub, c.own.StorageVersion)
	if err != nil {
		return err
	}
	return stored.Write(w, view)
}

func (c codec) Decode(data []byte, _ *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	object, err := c.Format.Decode(data)
	if err != nil {
		c.damage.seen.Store(true)
		return nil, nil, err
	}
	if len(object.UnknownFields) > 0 {
		c.newer.Store(object.Hub.GetUID(), nil)
	}
	if into == nil {
		into = object.Hub
	} else {
		reflect.ValueOf(into).Elem().Set(reflect.ValueOf(object.Hub).Elem())
	}
	return into, new(c.Kind.GroupVersion(object.Version).WithKind(c.Kind.Name)), nil
}

// transformer notes the values that do not decrypt.
type transformer struct {
	value.Transformer
	resource *Resource
}

func (t transformer) TransformFromStorage(ctx context.Context, data []byte, key value.Context) ([]byte, bool, error) {
	plain, stale, err := t.Transformer.TransformFromStorage(ctx, data, key)
	if err != nil {
		t.resource.damage.seen.Store(true)
	}
	return plain, stale, err
}
