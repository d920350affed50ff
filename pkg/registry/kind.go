// Package registry is where a team declares a kind. From one [Kind], Strata
// builds a single store and watch cache, and on top of them each version's
// resource, /status, /scale, table and field selectors.
package registry

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/kind"
)

// Object is a pointer to a hub type: the internal form of a kind, which holds
// everything that any of its versions can.
type Object interface {
	runtime.Object
	metav1.Object
}

// Resource is a declared kind, ready to be served. [Kind.Resource] makes one.
type Resource interface {
	kind.Declaration
}

// Kind declares a resource whose hub type is T. Its group and kind name are
// those under which the scheme holds T. Except for Scale.Set, none of its
// functions may change the object that it is given.
//
// As with a CRD, the server refuses a write that its version's published schema
// does not allow. That covers the +required, +enum, +listType and +k8s:validation
// markers, CEL rules included.
type Kind[T Object] struct {
	// Plural is the resource's name in URLs and in etcd keys.
	Plural string
	// Singular defaults to the kind's name in lower case.
	Singular   string
	ShortNames []string
	Categories []string
	// ClusterScoped is set for a kind whose objects have no namespace.
	ClusterScoped bool

	// Versions lists the kind's versions, from the one that shows most to the
	// one that shows least.
	Versions []Version[T]
	// StorageVersion is written to etcd unless --storage-version names another.
	// It defaults to the first of Versions.
	StorageVersion string

	// Status serves /status, which becomes the only way to write T's Status field.
	Status bool
	// Scale, if set, serves /scale.
	Scale *Scale[T]

	// ValidateName returns what is wrong with a name, or with a generateName if
	// prefix is set. By default a name is a DNS subdomain.
	ValidateName func(name string, prefix bool) []string
	// Validate checks the whole object on every write other than to /status.
	// Its errors use the field paths of the first of Versions.
	Validate func(obj T) field.ErrorList
	// ValidateUpdate adds checks that need the previous object, such as immutability.
	ValidateUpdate func(obj, old T) field.ErrorList
	// ValidateStatus checks a write to /status.
	ValidateStatus func(obj T) field.ErrorList
}

// Version declares one version of a [Kind].
type Version[T Object] struct {
	// Name is the version alone, such as "v1beta1".
	Name string
	// Deprecation, if set, is sent as a Warning with every answer at this
	// version. It should name the version to use.
	Deprecation string

	// Columns stand between NAME and AGE in kubectl get; wide ones follow AGE.
	Columns []Column[T]
	// Fields are the field selectors beside name and namespace, by this
	// version's names for them.
	Fields map[string]func(obj T) string
	// ReplicasPath is where this version shows the count that /scale sets.
	// It defaults to "spec.replicas".
	ReplicasPath string

	// Paths lets errors speak this version's language. It maps the paths that
	// Validate uses to this version's, for the fields that it renames or moves:
	// {"spec.replicas": "spec.size"}. An entry covers all that lies beneath it,
	// and the longest match wins.
	Paths func(obj T) map[string]string
	// ValidateView checks what only this version can express, before conversion
	// could discard it. Both arguments are of this version's type; old is nil
	// on create.
	ValidateView func(view, old runtime.Object) field.ErrorList
}

// Column is one column of kubectl get.
type Column[T Object] struct {
	Name        string
	Description string
	// Type is the OpenAPI type of the cells. It defaults to "string".
	Type string
	// Wide columns are shown only with -o wide.
	Wide bool
	// Value returns a cell: a string, a number or a bool, in keeping with Type.
	// It must depend on the object alone, as rows are cached. To show an age,
	// give the column the Type "date" and return the time.
	Value func(obj T) any
}

// Scale connects a kind to the /scale subresource.
type Scale[T Object] struct {
	// Get returns the count that is asked for and the count that is running.
	Get func(obj T) (desired, observed int32)
	// Set changes the count that is asked for.
	Set func(obj T, desired int32)
	// Selector returns the label selector of the object's pods, which the
	// HorizontalPodAutoscaler needs.
	Selector func(obj T) string
}
