// Package atresttest is a small kind for the tests of the layers that never decode an object.
package atresttest

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage/value/encrypt/identity"

	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/store/atrest"
	"github.com/strata/strata/internal/store/etcdstore"
)

// Path is the start of the store's keys, and EtcdPath that of the same keys in etcd.
const (
	Path     = "/example.com/notes"
	EtcdPath = layout.DefaultPrefix + Path
)

// Note is the stored form.
type Note struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Text              string `json:"text"`
}

// JSON returns the note as etcd holds it.
func (n Note) JSON() []byte {
	n.Kind, n.APIVersion = "Note", "example.com/v1"
	data, _ := json.Marshal(n) // Every Note has a JSON form.
	return data
}

// Read returns the note that an object holds.
func Read(obj runtime.Object) (n Note) {
	_ = json.Unmarshal(obj.(*atrest.Object).JSON(), &n) // A test that wrote something else sees an empty note.
	return n
}

// Resource returns the notes as a resource.
func Resource() etcdstore.Resource {
	k := &kind.Kind{Group: "example.com", Name: "Note", Plural: "notes", ClusterScoped: true, Versions: []kind.Version{{Name: "v1"}}}
	objects := atrest.NewCodec(k, stored.NewFormat(k), nil)
	return etcdstore.Resource{
		GroupResource: k.GroupResource(), Prefix: layout.DefaultPrefix, New: objects.New, NewList: objects.NewList,
		Codec: objects, Transformer: identity.NewEncryptCheckTransformer(),
	}
}

// Object returns a note as an object to write.
func (n Note) Object() *atrest.Object {
	return Resource().Codec.(*atrest.Codec).ForEtcd(&metav1.PartialObjectMetadata{ObjectMeta: n.ObjectMeta}, n.JSON())
}
