// Package kind holds an API's declaration in the checked, non-generic form that
// the rest of Strata works from, and converts objects between a kind's versions.
package kind

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kube-openapi/pkg/common"
)

// Object is a Kubernetes object with metadata: a hub object or a view of one.
type Object interface {
	runtime.Object
	metav1.Object
}

// Declaration is what pkg/registry hands to NewCatalog. Only Kind implements it.
type Declaration interface {
	declared() Kind
}

// Kind describes one resource. Its functions take hub objects.
type Kind struct {
	// Group and Name come from the scheme; NewCatalog sets them.
	Group, Name string

	Plural, Singular       string
	ShortNames, Categories []string
	ClusterScoped          bool

	// Versions lists every version in the build, served or not, richest first.
	Versions []Version
	// StorageVersion is the default; a server may be told to write another.
	StorageVersion string

	HasStatus bool
	Scale     *Scale

	ValidateName   func(name string, prefix bool) []string
	Validate       func(obj Object) field.ErrorList
	ValidateUpdate func(obj, old Object) field.ErrorList
	ValidateStatus func(obj Object) field.ErrorList

	// HubType is the struct type of the hub object.
	HubType reflect.Type

	scheme *runtime.Scheme
	models map[string]common.OpenAPIDefinition
}

// Version describes one version of a Kind.
type Version struct {
	Name         string
	Deprecation  string
	Columns      []Column
	Fields       map[string]func(Object) string
	ReplicasPath string
	Paths        func(Object) map[string]string
	ValidateView func(view, old runtime.Object) field.ErrorList
}

// Column is one column of a table answer.
type Column struct {
	Definition metav1.TableColumnDefinition
	Value      func(Object) any
}

// Scale connects a Kind to the /scale subresource.
type Scale struct {
	Get      func(Object) (desired, observed int32)
	Set      func(Object, int32)
	Selector func(Object) string
}

func (k Kind) declared() Kind { return k }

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

// VersionNames returns the names of all versions, richest first.
func (k *Kind) VersionNames() []string {
	names := make([]string, len(k.Versions))
	for i, v := range k.Versions {
		names[i] = v.Name
	}
	return names
}

// New returns an empty hub object.
func (k *Kind) New() Object {
	return reflect.New(k.HubType).Interface().(Object)
}

// NewList returns an empty hub list.
func (k *Kind) NewList() runtime.Object {
	return k.mustNew(runtime.APIVersionInternal, k.Name+"List")
}

// NewView returns an empty object of one of the kind's versions.
func (k *Kind) NewView(version string) Object {
	return k.mustNew(version, k.Name).(Object)
}

// mustNew cannot fail for a declared version: NewCatalog has checked the scheme.
func (k *Kind) mustNew(version, name string) runtime.Object {
	obj, err := k.scheme.New(k.GroupVersion(version).WithKind(name))
	if err != nil {
		panic(err)
	}
	return obj
}
