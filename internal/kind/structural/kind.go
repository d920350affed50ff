// Package structural is the Model of a kind that a CRD defines. Each version
// behaves as kube-apiserver would serve it, through the passes of
// k8s.io/apiextensions-apiserver, and package convert leads between the versions.
package structural

import (
	"fmt"
	"slices"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	kubeversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/fieldmap"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/schemacheck"
)

// Model implements kind.Model, whose methods are described there.
type Model struct {
	kind      *kind.Kind
	versions  map[string]*version
	converter *convert.Converter
	// conversion and steps are what converter was compiled from.
	conversion *convert.Conversion
	steps      []convert.FuncStep
	// transitions holds a *convert.Transition for each earlier Model that has handed this one an object.
	transitions sync.Map
}

// version is one version of the CRD. What is slow to make waits for its first use.
type version struct {
	model      *Model
	gvk        schema.GroupVersionKind
	definition *apiextensionsv1.CustomResourceDefinitionVersion
	schema     *structuralschema.Structural
	// header begins the JSON of each view; its metadata follows.
	header string
	// hasUsualBody is set if the schema has no top-level field beside the type, the metadata, spec and status.
	hasUsualBody bool

	validator    func() (*schemacheck.Validator, error)
	empty        func() (*typed.TypedValue, error)
	openAPI      func() *spec.Schema
	nullTolerant func() *structuralschema.Structural
	outline      func() *outline
}

// NewKind returns the kind of a CRD that is defaulted and valid, as package
// crdfiles gives it, or else the mistakes of its conversion, which may be nil.
func NewKind(crd *apiextensionsv1.CustomResourceDefinition, conversion *convert.Conversion, steps ...convert.FuncStep) (*kind.Kind, []convert.Mistake) {
	names := crd.Spec.Names
	m := &Model{versions: map[string]*version{}, conversion: conversion, steps: steps}
	m.kind = &kind.Kind{
		Model: m, CRD: crd, Group: crd.Spec.Group, Name: names.Kind, ListName: names.ListKind,
		Plural: names.Plural, Singular: names.Singular, ShortNames: names.ShortNames, Categories: names.Categories,
		ClusterScoped:    crd.Spec.Scope == apiextensionsv1.ClusterScoped,
		ChecksWholeApply: true, ImmutableUID: true, RequiresTypeMeta: true, QualifiedInDiscovery: true, TellsZeroFromAbsent: true, ValidatesOffline: true,
	}
	var schemas []convert.Version
	for i := range crd.Spec.Versions {
		definition := &crd.Spec.Versions[i]
		if err := m.addVersion(definition); err != nil {
			return nil, []convert.Mistake{{Version: definition.Name, Message: err.Error()}}
		}
		schemas = append(schemas, convert.Version{Name: definition.Name, Schema: m.versions[definition.Name].schema, Storage: definition.Storage})
	}
	slices.SortFunc(m.kind.Versions, func(a, b kind.Version) int { return kubeversion.CompareKubeAwareVersionStrings(b.Name, a.Name) })
	for i := range m.kind.Versions {
		m.kind.Versions[i].Deprecation = m.deprecation(i)
	}
	var mistakes []convert.Mistake
	if m.converter, mistakes = convert.Compile(m.kind.GroupKind(), schemas, conversion, steps...); len(mistakes) > 0 {
		return nil, mistakes
	}
	return m.kind, nil
}

// Of returns nil for a kind that no CRD defines. It is for the tools that examine CRDs.
func Of(k *kind.Kind) *Model {
	m, _ := k.Model.(*Model)
	return m
}

// Structural returns a version's schema.
func (m *Model) Structural(version string) *structuralschema.Structural {
	return m.versions[version].schema
}

// Converter returns the kind's compiled conversion.
func (m *Model) Converter() *convert.Converter { return m.converter }

func (m *Model) Route(from, to string) fieldmap.Route { return m.converter.Route(from, to) }

func (m *Model) addVersion(definition *apiextensionsv1.CustomResourceDefinitionVersion) error {
	k := m.kind
	v := &version{model: m, gvk: k.GroupVersion(definition.Name).WithKind(k.Name), definition: definition}
	v.header = fmt.Sprintf(`{"kind":%q,"apiVersion":%q,"metadata":`, k.Name, v.gvk.GroupVersion())
	props, err := v.props()
	if err != nil {
		return err
	}
	if v.schema, err = structuralschema.NewStructural(props); err != nil {
		return err
	}
	if err := defaulting.PruneDefaults(v.schema); err != nil {
		return err
	}
	v.hasUsualBody = !v.schema.XPreserveUnknownFields && sets.New("apiVersion", "kind", "metadata", "spec", statusField).IsSuperset(sets.KeySet(v.schema.Properties))
	v.validator, v.empty, v.openAPI = sync.OnceValues(v.newValidator), sync.OnceValues(v.newEmpty), sync.OnceValue(v.schema.ToKubeOpenAPI)
	v.nullTolerant = sync.OnceValue(v.newNullTolerant)
	v.outline = sync.OnceValue(func() *outline { return newOutline(v.schema) })

	described := kind.Version{Name: definition.Name, Unserved: !definition.Served}
	if subresources := definition.Subresources; subresources != nil {
		described.HasStatus, described.Scale = subresources.Status != nil, v.scale(subresources.Scale)
	}
	if described.Table, err = v.table(); err != nil {
		return err
	}
	if described.Fields, described.FieldValues, err = v.selectableFields(); err != nil {
		return err
	}
	if definition.Storage {
		k.StorageVersion = definition.Name
	}
	m.versions[definition.Name], k.Versions = v, append(k.Versions, described)
	return nil
}

// props returns a copy of the schema in the form that upstream's passes take.
func (v *version) props() (*apiextensions.JSONSchemaProps, error) {
	props := &apiextensions.JSONSchemaProps{}
	return props, apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(v.definition.Schema.OpenAPIV3Schema, props, nil)
}

// deprecation words the warning of the kind's nth version as kube-apiserver does.
func (m *Model) deprecation(n int) string {
	v := m.versions[m.kind.Versions[n].Name]
	if !v.definition.Deprecated {
		return ""
	}
	if own := v.definition.DeprecationWarning; own != nil {
		return *own
	}
	warning := fmt.Sprintf("%s %s is deprecated", v.gvk.GroupVersion(), v.gvk.Kind)
	for _, preferred := range m.kind.Versions[:n] {
		if other := m.versions[preferred.Name]; other.definition.Served && !other.definition.Deprecated {
			return fmt.Sprintf("%s; use %s %s", warning, other.gvk.GroupVersion(), other.gvk.Kind)
		}
	}
	return warning
}
