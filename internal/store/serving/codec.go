package serving

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/printable"
)

// ApplyTo makes a store write and read the resource's stored form. The store
// must also be wrapped by Guard.
func (r *Resource) ApplyTo(config *storagebackend.ConfigForResource) {
	config.Codec, config.Transformer = codec{r}, transformer{r.Keyring}
	config.EncodeVersioner = r.Kind.GroupVersion(r.own.StorageVersion)
}

// codec writes hub objects at the storage version, and reads them from any.
type codec struct{ *Resource }

func (c codec) Identifier() runtime.Identifier {
	return runtime.Identifier("stored/" + c.Name() + "/" + c.own.StorageVersion)
}

// encodedObject is an object whose value for etcd has been made already.
type encodedObject struct {
	kind.Object
	value []byte
}

func (c codec) Encode(obj runtime.Object, w io.Writer) error {
	if encoded, ok := obj.(*encodedObject); ok {
		_, err := w.Write(encoded.value)
		return err
	}
	hub, ok := obj.(kind.Object)
	if !ok {
		return fmt.Errorf("a %T cannot be stored as a %s", obj, c.Kind.Name)
	}
	value, err := c.Format.Encode(hub, c.own.StorageVersion)
	if err == nil {
		_, err = w.Write(value)
	}
	return err
}

func (c codec) Decode(data []byte, _ *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	object, err := c.decode(data)
	if err != nil {
		c.damage.seen.Store(true)
		return nil, nil, readError(err.Error())
	}
	if len(object.UnknownFields) > 0 {
		c.newer.Store(object.Hub.GetUID(), nil)
	}
	c.logEffects(object)
	if into == nil {
		into = object.Hub
	} else {
		kind.Assign(into.(kind.Object), object.Hub)
	}
	return into, new(c.Kind.GroupVersion(object.Version).WithKind(c.Kind.Name)), nil
}

// readError is not an internal error, on which the watch cache would stay frozen
// for 30 seconds, repaired or not. On this one it starts to fill again at once.
func readError(message string) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Reason: metav1.StatusReasonStoreReadError, Message: message,
	}}
}

// transformer leaves a value that does not decrypt for the codec to refuse, as
// k8s.io/apiserver makes an internal error of any that a transformer returns.
type transformer struct{ encryption.Keyring }

func (t transformer) TransformFromStorage(ctx context.Context, data []byte, key value.Context) ([]byte, bool, error) {
	plain, err := stored.Decrypt(ctx, t.Keyring, string(key.AuthenticatedData()), data)
	if err != nil {
		return []byte(undecrypted + err.Error()), false, nil
	}
	return plain.JSON, plain.OldKey, nil
}

// undecrypted begins what the transformer passes on in place of such a value; the reason follows.
const undecrypted = "\x00undecrypted:"

func (c codec) decode(data []byte) (stored.Object, error) {
	if reason, ok := bytes.CutPrefix(data, []byte(undecrypted)); ok {
		return stored.Object{}, errors.New(printable.String(string(reason)))
	}
	object, err := c.Format.Decode(data)
	if err == nil {
		object.Hub, err = c.Kind.Pack(object.Hub)
	}
	return object, err
}
