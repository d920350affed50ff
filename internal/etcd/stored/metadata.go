package stored

import (
	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/carrier"
)

// Name returns the name and namespace of a value of this kind, at a version that the build has.
// It reads no further than it must, and so misses most damage that Decode finds. It also loads
// the definitions that Decode will need, so that the value can be read later while etcd is away.
func (f Format) Name(data []byte) (types.NamespacedName, error) {
	name := types.NamespacedName{
		Name:      gjson.GetBytes(data, "metadata.name").Str,
		Namespace: gjson.GetBytes(data, "metadata.namespace").Str,
	}
	version, err := f.Version(data)
	if err == nil && !f.IsOwn(data) {
		_, err = f.since(guessName(data))
	}
	if err == nil && f.kind.Version(version) != nil && name.Name != "" && (name.Namespace == "") == f.kind.ClusterScoped {
		return name, nil
	}
	// Decode says what is wrong.
	object, err := f.Decode(data)
	if err != nil {
		return name, err
	}
	return types.NamespacedName{Name: object.Hub.GetName(), Namespace: object.Hub.GetNamespace()}, nil
}

// Metadata returns the metadata that Decode would give the hub object, without
// a resourceVersion. known is false if only Decode can tell.
func (f Format) Metadata(data []byte) (metadata metav1.ObjectMeta, known bool) {
	if f.kind.ConvertsMetadata || kjson.UnmarshalCaseSensitivePreserveInts([]byte(gjson.GetBytes(data, "metadata").Raw), &metadata) != nil {
		return metadata, false
	}
	carrier.Strip(&metadata, f.kind.Group)
	metadata.ResourceVersion = ""
	return metadata, true
}
