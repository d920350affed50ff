package registry

import (
	"cmp"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/typed"
)

// Resource returns the declaration in the form that apiserver.API takes.
// Mistakes in it are reported when the server or a command starts.
func (k Kind[T]) Resource() Resource {
	erased := typed.Declaration{
		Plural:         k.Plural,
		Singular:       k.Singular,
		ShortNames:     k.ShortNames,
		Categories:     k.Categories,
		ClusterScoped:  k.ClusterScoped,
		StorageVersion: k.StorageVersion,
		HasStatus:      k.Status,
		ValidateName:   k.ValidateName,
		Validate:       erase(k.Validate),
		ValidateStatus: erase(k.ValidateStatus),
		HubType:        reflect.TypeFor[T]().Elem(),
	}
	if k.ValidateUpdate != nil {
		erased.ValidateUpdate = func(obj, old kind.Object) field.ErrorList { return k.ValidateUpdate(obj.(T), old.(T)) }
	}
	if k.Scale != nil {
		erased.Scale = k.Scale.erase()
	}
	for _, v := range k.Versions {
		erased.Versions = append(erased.Versions, v.erase())
	}
	return kind.DeclareFunc(erased.Declare)
}

func (s Scale[T]) erase() *typed.ScaleDeclaration {
	erased := &typed.ScaleDeclaration{Selector: erase(s.Selector)}
	if s.Get != nil {
		erased.Get = func(obj kind.Object) (int32, int32) { return s.Get(obj.(T)) }
	}
	if s.Set != nil {
		erased.Set = func(obj kind.Object, desired int32) { s.Set(obj.(T), desired) }
	}
	return erased
}

func (v Version[T]) erase() typed.VersionDeclaration {
	erased := typed.VersionDeclaration{
		Name:         v.Name,
		Deprecation:  v.Deprecation,
		ReplicasPath: v.ReplicasPath,
		Fields:       map[string]func(kind.Object) string{},
		Paths:        erase(v.Paths),
		ValidateView: v.ValidateView,
	}
	for name, value := range v.Fields {
		erased.Fields[name] = erase(value)
	}
	for _, c := range v.Columns {
		definition := metav1.TableColumnDefinition{Name: c.Name, Description: c.Description, Type: cmp.Or(c.Type, "string")}
		if c.Wide {
			definition.Priority = 1
		}
		erased.Columns = append(erased.Columns, kind.Column{Definition: definition, Value: erase(c.Value)})
	}
	return erased
}

// erase turns a function of T into one of any object, and keeps nil as nil.
func erase[T Object, R any](f func(T) R) func(kind.Object) R {
	if f == nil {
		return nil
	}
	return func(obj kind.Object) R { return f(obj.(T)) }
}
