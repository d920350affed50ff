package typed

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kube-openapi/pkg/common"
	smd "sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/quantity"
	"github.com/strata/strata/internal/kind/schemacheck"
)

const statusField = "Status"

// Model implements kind.Model, whose methods are described there.
type Model struct {
	// Declared is for the tools that test an author's Go types.
	Declared Declaration

	kind    *kind.Kind
	scheme  *runtime.Scheme
	openAPI common.GetOpenAPIDefinitions
	models  map[string]common.OpenAPIDefinition
	empty   func() (map[string]*smd.TypedValue, error)
	schemas func() (schemacheck.Versions, error)
}

// DeclarationOf returns nil for a kind that has no Go types.
func DeclarationOf(k *kind.Kind) *Declaration {
	if m, ok := k.Model.(*Model); ok {
		return &m.Declared
	}
	return nil
}

func (m *Model) New() kind.Object { return reflect.New(m.Declared.HubType).Interface().(kind.Object) }

func (m *Model) NewList() runtime.Object {
	return m.mustNew(runtime.APIVersionInternal, m.kind.ListName)
}

func (m *Model) NewView(version string) kind.Object {
	return m.mustNew(version, m.kind.Name).(kind.Object)
}

func (m *Model) NewViewList(version string) runtime.Object {
	return m.mustNew(version, m.kind.ListName)
}

// mustNew cannot fail for a declared version: Declare has checked the scheme.
func (m *Model) mustNew(version, name string) runtime.Object {
	obj, err := m.scheme.New(m.kind.GroupVersion(version).WithKind(name))
	if err != nil {
		panic(err)
	}
	return obj
}

func (m *Model) Default(view kind.Object) { m.scheme.Default(view) }

// Retired finds nothing, as a hub type has no place for what no version has.
func (m *Model) Retired(hub kind.Object) ([]string, kind.Object, error) { return nil, hub, nil }

func (m *Model) View(hub kind.Object, version string) (kind.Object, error) {
	view := m.NewView(version)
	if err := m.scheme.Convert(hub, view, nil); err != nil {
		return nil, err
	}
	view.GetObjectKind().SetGroupVersionKind(m.kind.GroupVersion(version).WithKind(m.kind.Name))
	return view, nil
}

func (m *Model) Hub(view kind.Object) (kind.Object, error) {
	// A carrier is JSON that the converter decodes, quantities and all.
	for _, key := range carrier.Keys(m.kind.Group) {
		if err := quantity.CheckJSON([]byte(view.GetAnnotations()[key]), func(probe []byte) error {
			alone := kind.ShallowCopy(view)
			carrier.Strip(alone, m.kind.Group)
			carrier.Set(alone, key, string(probe))
			return m.scheme.Convert(alone, m.New(), nil)
		}); err != nil {
			return nil, &carrier.Error{Key: key, Err: err}
		}
	}
	hub := m.New()
	return hub, m.scheme.Convert(view, hub, nil)
}

func (m *Model) Import(view kind.Object) (kind.Object, error) {
	hub, err := m.Hub(view)
	if err != nil {
		return nil, err
	}
	for _, key := range carrier.Keys(m.kind.Group) {
		if _, left := hub.GetAnnotations()[key]; left {
			return nil, &carrier.Error{Key: key, Err: fmt.Errorf("it holds something other than what %s hides", view.GetObjectKind().GroupVersionKind().Version)}
		}
	}
	return hub, nil
}

func (m *Model) Replace(view kind.Object, version string, old *kind.Views) (kind.Object, error) {
	oldView, err := old.At(version)
	if err != nil {
		return nil, err
	}
	view = kind.ShallowCopy(view)
	for _, key := range carrier.Keys(m.kind.Group) {
		carrier.Set(view, key, oldView.GetAnnotations()[key])
	}
	hub := m.New()
	return hub, m.scheme.Convert(view, hub, carrier.Replacing{Old: old.Hub})
}

func (m *Model) CopyStatus(dst, src kind.Object) error {
	reflect.ValueOf(dst).Elem().FieldByName(statusField).Set(reflect.ValueOf(src).Elem().FieldByName(statusField))
	return nil
}

func (m *Model) SameSpec(a, b kind.Object) bool {
	return sameFields(a, b, func(name string) bool { return name != "TypeMeta" && name != "ObjectMeta" && name != statusField })
}

func (m *Model) SameStatus(a, b kind.Object) bool {
	return sameFields(a, b, func(name string) bool { return name == statusField })
}

func sameFields(a, b kind.Object, counts func(name string) bool) bool {
	left, right := reflect.ValueOf(a).Elem(), reflect.ValueOf(b).Elem()
	for i := range left.NumField() {
		if counts(left.Type().Field(i).Name) && !equality.Semantic.DeepEqual(left.Field(i).Addr().Interface(), right.Field(i).Addr().Interface()) {
			return false
		}
	}
	return true
}

// Affirm has nothing to do, as a default is in the hub like any value.
func (m *Model) Affirm(hub kind.Object, _ string, _ map[string]any) (kind.Object, error) {
	return hub, nil
}
