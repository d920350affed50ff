package typed

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/openapi"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/kube-openapi/pkg/builder3"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"
	smd "sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/strata/strata/internal/fieldmap"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/objectpath"
)

func (m *Model) Documents() kind.Documents { return nil }

func (m *Model) Prepare() error {
	if _, err := m.empty(); err != nil {
		return err
	}
	_, err := m.schemas()
	return err
}

func (m *Model) Schema(version string, path objectpath.Path) *spec.Schema {
	resolve := func(name string) spec.Schema { return m.models[name].Schema }
	return kind.SchemaAt(resolve(util.GetCanonicalTypeName(m.NewView(version))), path, resolve)
}

// Route has no rules, as Go functions convert the kind.
func (m *Model) Route(from, to string) fieldmap.Route {
	return fieldmap.Route{Steps: []*fieldmap.Step{fieldmap.NewGoStep(from, to)}}
}

func (m *Model) Empty(version string) (*smd.TypedValue, error) {
	empty, err := m.empty()
	return empty[version], err
}

func (m *Model) Value(view kind.Object) (value.Value, error) {
	view = kind.ShallowCopy(view)
	view.SetManagedFields(nil)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(view)
	return value.NewValueInterface(content), err
}

func (m *Model) FromMerged(merged *smd.TypedValue, version string) (kind.Object, error) {
	text, err := json.Marshal(merged.AsValue().Unstructured())
	if err != nil {
		return nil, err
	}
	view, _, err := m.Decode(text, version)
	return view, err
}

func (m *Model) emptyValues() (map[string]*smd.TypedValue, error) {
	k := m.kind
	var names []string
	for _, version := range k.VersionNames() {
		names = append(names, util.GetCanonicalTypeName(m.NewView(version)))
	}
	config := genericapiserver.DefaultOpenAPIV3Config(m.openAPI, openapi.NewDefinitionNamer(m.scheme))
	models, err := builder3.BuildOpenAPIDefinitionsForResources(config, names...)
	if err != nil {
		return nil, err
	}
	types, err := kind.MergeTypes(models)
	if err != nil {
		return nil, err
	}
	empty := map[string]*smd.TypedValue{}
	for _, version := range k.VersionNames() {
		view := m.NewView(version)
		view.GetObjectKind().SetGroupVersionKind(k.GroupVersion(version).WithKind(k.Name))
		if empty[version], err = types.ObjectToTyped(view); err != nil {
			return nil, fmt.Errorf("the OpenAPI model of %s at %s does not fit its Go type, so run the generators again: %w", k.Name, version, err)
		}
	}
	return empty, nil
}
