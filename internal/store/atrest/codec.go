package atrest

import (
	"bytes"
	"hash/maphash"
	"io"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/internal/kind"
)

// value is what etcd holds for an object, with all that has been worked out from it.
type value struct {
	// codec comes first, as upstream.Attach needs a first word that never changes.
	codec *Codec
	json  Bytes

	// unreadable is set while the last attempt to decode the value has failed.
	unreadable atomic.Bool
	attributes atomic.Pointer[attributes]
	// mu is held while an encoding is made, so that readers who want the same one make it once.
	mu        sync.Mutex
	encodings []*encoding
}

// Observer learns what comes to light when a value is read.
type Observer interface {
	Decoded(stored.Object)
	// Unidentified returns the error for a value whose kind, version or name cannot be read.
	Unidentified(cause error) error
	// Unreadable returns the error for the client that asked for the object.
	Unreadable(o *Object, cause error) error
}

// maxRecentBytes is the size of the largest value that a Codec remembers having written.
const maxRecentBytes = 16 << 10

// Codec makes the Objects of one resource. It is the runtime.Codec between them and etcd.
type Codec struct {
	kind       *kind.Kind
	format     stored.Format
	observer   Observer
	compressor compressor
	bookmark   *value

	// recent has the values of this server's latest writes, each at its hash. When etcd's watch
	// brings one back, the watch cache gets that very value, with the encoding that answered the write.
	recent [256]atomic.Pointer[value]
	seed   maphash.Seed
}

// NewCodec returns the codec of a kind.
func NewCodec(k *kind.Kind, format stored.Format, observer Observer) *Codec {
	c := &Codec{kind: k, format: format, observer: observer, seed: maphash.MakeSeed()}
	c.bookmark = &value{codec: c}
	return c
}

// New returns an object with no value, which serves as a bookmark.
func (c *Codec) New() runtime.Object { return &Object{value: c.bookmark} }

// NewList returns an empty list.
func (c *Codec) NewList() runtime.Object { return &List{Kind: c.kind} }

// Identifier implements runtime.Codec.
func (c *Codec) Identifier() runtime.Identifier { return "stored" }

// Encode writes an Object's value as it is.
func (c *Codec) Encode(obj runtime.Object, w io.Writer) error {
	_, err := w.Write(obj.(*Object).JSON())
	return err
}

// Decode takes in a decrypted value. It reads only the kind, version and name, so any other damage shows later.
func (c *Codec) Decode(data []byte, _ *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	name, err := c.format.Name(data)
	if err != nil {
		return nil, nil, c.observer.Unidentified(err)
	}
	v := c.recentSlot(data).Load()
	if v == nil || v.json.Len() != len(data) || !bytes.Equal(v.json.AppendTo(nil), data) {
		v = &value{codec: c, json: c.compressor.compress(data)}
	}
	if into == nil {
		into = new(Object)
	}
	*into.(*Object) = Object{ObjectMeta: metav1.ObjectMeta{Name: name.Name, Namespace: name.Namespace}, value: v}
	return into, nil, nil
}

// ForEtcd returns the object to write, given a hub object and its encoded value.
func (c *Codec) ForEtcd(hub kind.Object, data []byte) *Object {
	v := &value{codec: c, json: c.compressor.compress(data)}
	if len(data) <= maxRecentBytes {
		c.recentSlot(data).Store(v)
	}
	return &Object{ObjectMeta: metav1.ObjectMeta{Name: hub.GetName(), Namespace: hub.GetNamespace(), ResourceVersion: hub.GetResourceVersion()}, value: v}
}

func (c *Codec) recentSlot(data []byte) *atomic.Pointer[value] {
	return &c.recent[maphash.Bytes(c.seed, data)%uint64(len(c.recent))]
}
