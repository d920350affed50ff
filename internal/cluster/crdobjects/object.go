package crdobjects

import (
	"encoding/json"
	"path"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/webhook"
)

// ID names an object within its resource.
type ID struct{ Namespace, Name string }

// String returns [NAMESPACE/]NAME, with which an object's key in etcd ends.
func (id ID) String() string {
	if id.Namespace == "" {
		return id.Name
	}
	return id.Namespace + "/" + id.Name
}

// Object is one of the cluster's objects at one version.
type Object struct {
	ID       ID
	Version  string
	Revision int64
	Metadata metav1.ObjectMeta
	// JSON is nil for an object that does not exist.
	JSON []byte
}

// UnmarshalJSON keeps the text, and decodes only the metadata.
func (o *Object) UnmarshalJSON(data []byte) error {
	var head metav1.PartialObjectMetadata
	err := json.Unmarshal(data, &head)
	*o = Object{
		ID: ID{head.Namespace, head.Name}, Version: path.Base(head.APIVersion), Revision: Revision(head.ResourceVersion),
		Metadata: head.ObjectMeta, JSON: slices.Clone(data),
	}
	return err
}

// Hub returns the whole object, with the fields that its carriers hold. It reads them as
// the webhook does, for which a carrier may be older than the content beside it.
func (o Object) Hub(k *kind.Kind) (kind.Object, error) {
	if k.Definition == nil {
		// No webhook serves a kind that has Go types, so only an undone adoption has written its carriers.
		return k.Unmarshal(o.JSON, o.Version)
	}
	return webhook.Open(k, o.JSON)
}

// Revision returns a resourceVersion of kube-apiserver as the revision of etcd that it is.
func Revision(resourceVersion string) int64 {
	revision, _ := strconv.ParseInt(resourceVersion, 10, 64)
	return revision
}
