// Package atrest is the form in which a server holds stored objects: the bytes from
// etcd, compressed, with a name and a resourceVersion beside them. Taking an object in
// costs no decoding, and the garbage collector has almost nothing in it to follow.
//
// All else is worked out when a request first needs it. A write decodes the object.
// A read encodes it for one version and media type, and a selector reads its labels and
// fields. Those two results stay with the bytes, and are freed with them.
package atrest

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/internal/kind"
)

// Object is a stored object that has not been decoded, or a watch's bookmark.
type Object struct {
	// ObjectMeta has only the name, namespace and resourceVersion, until LoadMetadata.
	metav1.ObjectMeta

	// value is shared by all copies of the object.
	value *value
	// hub is set on the answer to a write, which has decoded the value already.
	hub kind.Object
	// withoutManagers is set on the copy that an audit policy has taken the managedFields from.
	withoutManagers bool
}

// GetObjectKind implements runtime.Object.
func (o *Object) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject implements runtime.Object.
func (o *Object) DeepCopyObject() runtime.Object {
	return &Object{ObjectMeta: *o.DeepCopy(), value: o.value, withoutManagers: o.withoutManagers}
}

// SetManagedFields can only remove them, which is all that a reader does.
func (o *Object) SetManagedFields([]metav1.ManagedFieldsEntry) {
	o.ManagedFields, o.withoutManagers = nil, true
}

// Kind returns the kind of the object.
func (o *Object) Kind() *kind.Kind { return o.value.codec.kind }

// IsAsStored is false for a bookmark, and for an object that has lost its managedFields.
func (o *Object) IsAsStored() bool { return o.value.json.Len() > 0 && !o.withoutManagers }

// JSON returns the value in etcd, before encryption.
func (o *Object) JSON() []byte { return o.value.json.AppendTo(nil) }

// Decode reads the whole value. The result belongs to the caller.
func (o *Object) Decode() (stored.Object, error) {
	codec := o.value.codec
	decoded, err := codec.format.Decode(o.JSON())
	if o.value.unreadable.Store(err != nil); err != nil {
		return decoded, codec.observer.Unreadable(o, err)
	}
	codec.observer.Decoded(decoded)
	decoded.Hub.SetResourceVersion(o.ResourceVersion)
	if o.withoutManagers {
		decoded.Hub.SetManagedFields(nil)
	}
	return decoded, nil
}

// Hub returns the object as a hub object of its kind.
func (o *Object) Hub() (kind.Object, error) {
	if o.hub != nil {
		return o.hub, nil
	}
	if o.value.json.Len() > 0 {
		decoded, err := o.Decode()
		return decoded.Hub, err
	}
	bookmark := o.Kind().New()
	bookmark.SetResourceVersion(o.ResourceVersion)
	bookmark.SetAnnotations(o.Annotations)
	return bookmark, nil
}

// WithHub returns a copy that need not decode its value, as the caller knows what that gives.
func (o *Object) WithHub(hub kind.Object) *Object {
	hub.SetResourceVersion(o.ResourceVersion)
	return &Object{ObjectMeta: o.ObjectMeta, value: o.value, hub: hub}
}

// LoadMetadata fills in all of ObjectMeta. The object must not be shared.
func (o *Object) LoadMetadata() error {
	if o.hub == nil && o.IsAsStored() && !o.value.unreadable.Load() {
		if metadata, known := o.value.codec.format.Metadata(o.JSON()); known {
			metadata.ResourceVersion = o.ResourceVersion
			o.ObjectMeta = metadata
			return nil
		}
	}
	hub, err := o.Hub()
	if err == nil {
		o.ObjectMeta = meta.AsPartialObjectMetadata(hub).ObjectMeta
	}
	return err
}

// List is a list of one kind's objects.
type List struct {
	metav1.ListMeta
	Items []Object

	Kind *kind.Kind
}

// GetObjectKind implements runtime.Object.
func (l *List) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject implements runtime.Object.
func (l *List) DeepCopyObject() runtime.Object {
	duplicate := &List{ListMeta: *l.DeepCopy(), Items: make([]Object, len(l.Items)), Kind: l.Kind}
	for i := range l.Items {
		duplicate.Items[i] = *l.Items[i].DeepCopyObject().(*Object)
	}
	return duplicate
}
