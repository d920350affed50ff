// Package typed is the Model of a kind that is written in Go: a hub type, a type
// for each version, and generated conversions between them.
package typed

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/strata/strata/internal/kind"
)

// Declaration is registry.Kind without its type parameter.
type Declaration struct {
	// HubType is the struct type of the hub object.
	HubType reflect.Type

	Plural, Singular       string
	ShortNames, Categories []string
	ClusterScoped          bool

	Versions       []VersionDeclaration
	StorageVersion string

	HasStatus bool
	Scale     *ScaleDeclaration

	ValidateName   func(name string, prefix bool) []string
	Validate       func(obj kind.Object) field.ErrorList
	ValidateUpdate func(obj, old kind.Object) field.ErrorList
	ValidateStatus func(obj kind.Object) field.ErrorList
}

// VersionDeclaration is registry.Version without its type parameter.
type VersionDeclaration struct {
	Name         string
	Deprecation  string
	Columns      []kind.Column
	Fields       map[string]func(kind.Object) string
	ReplicasPath string
	Paths        func(kind.Object) map[string]string
	ValidateView func(view, old runtime.Object) field.ErrorList
}

// ScaleDeclaration is registry.Scale without its type parameter.
type ScaleDeclaration struct {
	Get      func(kind.Object) (desired, observed int32)
	Set      func(kind.Object, int32)
	Selector func(kind.Object) string
}

// Version returns the named version, or nil.
func (d *Declaration) Version(name string) *VersionDeclaration {
	if i := slices.IndexFunc(d.Versions, func(v VersionDeclaration) bool { return v.Name == name }); i >= 0 {
		return &d.Versions[i]
	}
	return nil
}

// Declare completes the declaration from a program's scheme, and checks it. It is a kind.DeclareFunc.
func (d Declaration) Declare(types kind.GoTypes) (k *kind.Kind, found []string) {
	m := &Model{Declared: d, scheme: types.Scheme, openAPI: types.OpenAPI}
	if types.OpenAPI == nil {
		found = append(found, "OpenAPI is nil: give the generated GetOpenAPIDefinitions")
	} else {
		m.models = types.OpenAPI(spec.MustCreateRef)
	}
	if types.Scheme == nil {
		return nil, append(found, "AddToScheme is nil: give the function that registers the types")
	}
	gvks, _, err := types.Scheme.ObjectKinds(m.New())
	if err != nil || gvks[0].Version != runtime.APIVersionInternal {
		return nil, append(found, d.HubType.Name()+": the type is not registered as a hub: add it to the scheme at runtime.APIVersionInternal")
	}
	m.kind = &kind.Kind{
		Model: m, Group: gvks[0].Group, Name: gvks[0].Kind, ListName: gvks[0].Kind + "List",
		Plural: d.Plural, Singular: cmp.Or(d.Singular, strings.ToLower(gvks[0].Kind)), ShortNames: d.ShortNames, Categories: d.Categories,
		ClusterScoped: d.ClusterScoped, StorageVersion: d.StorageVersion, ValidateName: d.ValidateName,
		StrategicMerge: true, ConvertsMetadata: true, UnconditionalUpdate: true,
	}
	if d.ValidateName == nil {
		m.kind.ValidateName = apivalidation.NameIsDNSSubdomain
	}
	m.Declared.Versions = slices.Clone(d.Versions)
	for i := range m.Declared.Versions {
		v := &m.Declared.Versions[i]
		v.ReplicasPath = cmp.Or(v.ReplicasPath, "spec.replicas")
		m.kind.StorageVersion = cmp.Or(m.kind.StorageVersion, v.Name)
		m.kind.Versions = append(m.kind.Versions, d.describe(v))
	}
	m.empty, m.schemas = sync.OnceValues(m.emptyValues), sync.OnceValues(m.compileSchemas)
	for _, mistake := range m.check() {
		found = append(found, d.HubType.Name()+": "+mistake)
	}
	return m.kind, found
}

func (d *Declaration) describe(v *VersionDeclaration) kind.Version {
	columns := slices.Clone(v.Columns)
	for i, column := range columns {
		if column.Definition.Type == "date" {
			columns[i].Value = func(obj kind.Object) any { return age(column.Value(obj)) }
		}
	}
	names := slices.Sorted(maps.Keys(v.Fields))
	described := kind.Version{
		Name: v.Name, Deprecation: v.Deprecation, HasStatus: d.HasStatus, Table: kind.NewTable(columns), Fields: names,
		FieldValues: func(obj kind.Object) ([]string, error) {
			values := make([]string, len(names))
			for i, name := range names {
				values[i] = v.Fields[name](obj)
			}
			return values, nil
		},
	}
	if d.Scale != nil {
		described.Scale = &kind.Scale{ReplicasPath: v.ReplicasPath, Get: d.Scale.replicas, Set: d.Scale.scaled}
	}
	return described
}

func (s *ScaleDeclaration) replicas(obj kind.Object) (kind.Replicas, error) {
	desired, observed := s.Get(obj)
	replicas := kind.Replicas{Desired: &desired, Observed: observed}
	if s.Selector != nil {
		replicas.Selector = s.Selector(obj)
	}
	return replicas, nil
}

func (s *ScaleDeclaration) scaled(obj kind.Object, desired int32) (kind.Object, error) {
	obj = obj.DeepCopyObject().(kind.Object)
	s.Set(obj, desired)
	return obj, nil
}

// age shows a time as a CRD's date column does. A cell that is no time stays as it is.
func age(cell any) any {
	var at metav1.Time
	switch cell := cell.(type) {
	case time.Time:
		at.Time = cell
	case metav1.Time:
		at = cell
	case *metav1.Time:
		if cell != nil {
			at = *cell
		}
	case string:
		if at.UnmarshalQueryParameter(cell) != nil {
			return cell
		}
	default:
		return cell
	}
	if at.IsZero() {
		return nil
	}
	return kind.Age(at)
}
