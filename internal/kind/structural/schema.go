package structural

import (
	"maps"

	"k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/objectpath"
)

// Prepare leaves all to the first request: the CRD has been checked, and a server may have hundreds.
func (m *Model) Prepare() error { return nil }

func (m *Model) Schema(version string, path objectpath.Path) *spec.Schema {
	return kind.SchemaAt(*m.versions[version].openAPI(), path, nil)
}

func (m *Model) Empty(version string) (*typed.TypedValue, error) { return m.versions[version].empty() }

func (v *version) newEmpty() (*typed.TypedValue, error) {
	document, err := builder.BuildOpenAPIV3(v.model.kind.CRD, v.gvk.Version, builder.Options{})
	if err != nil {
		return nil, err
	}
	if len(v.model.versions) > 1 {
		for _, s := range document.Components.Schemas {
			kind.EachList(s, tolerateMissingKeys)
		}
	}
	types, err := kind.MergeTypes(document.Components.Schemas)
	if err != nil {
		return nil, err
	}
	empty := &unstructured.Unstructured{}
	empty.SetGroupVersionKind(v.gvk)
	return types.ObjectToTyped(empty)
}

// tolerateMissingKeys gives a keyed list a stand-in key, for merging alone. An item
// written at a version that lacks the key would else fail every apply to its object.
func tolerateMissingKeys(list *spec.Schema) {
	item := list.Items.Schema
	if keys, _ := list.Extensions["x-kubernetes-list-map-keys"].([]string); len(keys) > 0 {
		if key, ok := item.Properties[keys[0]]; ok && key.Default == nil {
			key.Default = ""
			item.Properties[keys[0]] = key
		}
	}
}

func (m *Model) Value(obj kind.Object) (value.Value, error) {
	view := obj.(*View)
	object, err := view.Body.version.unstructured(view.Body.content, view.ObjectMeta)
	return value.NewValueInterface(object), err
}

// unstructured joins content and metadata, without the managedFields.
func (v *version) unstructured(content convert.Content, meta metav1.ObjectMeta) (object map[string]any, err error) {
	object = make(map[string]any, len(content)+3)
	maps.Copy(object, content)
	meta.ManagedFields = nil
	object["apiVersion"], object["kind"] = v.gvk.GroupVersion().String(), v.gvk.Kind
	object["metadata"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&meta)
	return object, err
}

func (m *Model) Documents() kind.Documents { return documents{m.kind} }

type documents struct{ kind *kind.Kind }

func (d documents) V2(version string) (*spec.Swagger, error) {
	return builder.BuildOpenAPIV2(d.kind.CRD, version, builder.Options{V2: true, IncludeSelectableFields: true})
}

func (d documents) V3(version string) (*spec3.OpenAPI, error) {
	return builder.BuildOpenAPIV3(d.kind.CRD, version, builder.Options{IncludeSelectableFields: true})
}
