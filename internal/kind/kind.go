// Package kind holds an API's kinds in the form that the rest of Strata works
// from. A kind's objects are reached through its Model, so that nothing above
// this package knows whether Go types or a schema define them.
package kind

import (
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The subresources that a version may have.
const (
	StatusSubresource = "status"
	ScaleSubresource  = "scale"
)

// Object is a Kubernetes object with metadata: a hub object or a view of one.
type Object interface {
	runtime.Object
	metav1.Object
}

// Kind describes one resource. Its functions take hub objects.
type Kind struct {
	Model

	Group, Name, ListName  string
	Plural, Singular       string
	ShortNames, Categories []string
	ClusterScoped          bool

	// Versions lists every version in the build, served or not, newest first.
	Versions []Version
	// StorageVersion is the default; a server may be told to write another.
	StorageVersion string

	// ValidateName is nil if the Model judges names itself.
	ValidateName func(name string, prefix bool) []string
	// StrategicMerge is set if the kind takes strategic merge patches, and
	// UnconditionalUpdate if it takes a PUT without a resourceVersion.
	StrategicMerge, UnconditionalUpdate bool
	// ChecksWholeApply is set if an apply must fit the schema even in the part that its subresource ignores.
	ChecksWholeApply bool
	// ImmutableUID is set if a patch or an apply with another uid is invalid. Otherwise it is a conflict.
	ImmutableUID bool
	// TellsZeroFromAbsent is set if a view keeps a field that is false, 0 or "" apart from one that is not set.
	TellsZeroFromAbsent bool
	// ConvertsMetadata is set if a conversion may change labels or annotations other than the carriers.
	ConvertsMetadata bool
	// ValidatesOffline is set if validation runs no code of the kind's own, which might count on a request.
	ValidatesOffline bool
	// RequiresTypeMeta is set if a request's body must have its apiVersion and kind.
	RequiresTypeMeta bool
	// QualifiedInDiscovery is set if discovery gives the kind with its group and version.
	QualifiedInDiscovery bool

	// CRD is the definition that the kind was read from, if any, for those who
	// ship, record or compare it. Serving never looks at it.
	CRD *apiextensionsv1.CustomResourceDefinition
	// Source is nil for a kind that is built into the binary.
	Source Source
	// Definition is nil for a kind whose Go types say what a stored value means.
	Definition Definition
}

// Version describes one version of a Kind.
type Version struct {
	Name        string
	Deprecation string
	// Unserved is the default that --runtime-config overrides.
	Unserved bool

	// HasStatus serves /status, which becomes the only way to write the status at this version.
	HasStatus bool
	// Scale is nil if the version has no /scale.
	Scale *Scale

	Table Table
	// Fields names the field selectors beside name and namespace, and FieldValues
	// gives their values in the same order.
	Fields      []string
	FieldValues func(Object) ([]string, error)
}

// Scale connects a version to the /scale subresource.
type Scale struct {
	// ReplicasPath is where the version shows the count, such as "spec.replicas".
	ReplicasPath string
	Get          func(Object) (Replicas, error)
	// Set returns a copy of the object that asks for another count.
	Set func(Object, int32) (Object, error)
}

// Replicas is what /scale shows of an object.
type Replicas struct {
	// Desired is nil if the object does not say.
	Desired  *int32
	Observed int32
	Selector string
}

// GroupResource returns the kind's group and plural.
func (k *Kind) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.Plural}
}

// GroupKind returns the kind's group and name.
func (k *Kind) GroupKind() schema.GroupKind {
	return schema.GroupKind{Group: k.Group, Kind: k.Name}
}

// GroupVersion returns the kind's group at the given version.
func (k *Kind) GroupVersion(version string) schema.GroupVersion {
	return schema.GroupVersion{Group: k.Group, Version: version}
}

// Version returns the named version, or nil if the build lacks it.
func (k *Kind) Version(name string) *Version {
	for i := range k.Versions {
		if k.Versions[i].Name == name {
			return &k.Versions[i]
		}
	}
	return nil
}

// VersionNames returns the names of all versions, newest first.
func (k *Kind) VersionNames() []string {
	names := make([]string, len(k.Versions))
	for i, v := range k.Versions {
		names[i] = v.Name
	}
	return names
}

// Subresources returns those that any version has.
func (k *Kind) Subresources() (names []string) {
	if slices.ContainsFunc(k.Versions, func(v Version) bool { return v.HasStatus }) {
		names = append(names, StatusSubresource)
	}
	if slices.ContainsFunc(k.Versions, func(v Version) bool { return v.Scale != nil }) {
		names = append(names, ScaleSubresource)
	}
	return names
}

// names returns what a user may call the kind.
func (k *Kind) names() []string {
	names := append([]string{k.Plural, k.Singular, strings.ToLower(k.Name)}, k.ShortNames...)
	slices.Sort(names)
	return slices.Compact(names)
}
