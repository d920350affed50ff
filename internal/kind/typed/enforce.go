package typed

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/schemacheck"
	"github.com/strata/strata/internal/support/jsontree"
)

// compileSchemas makes a validator of each version's published schema.
func (m *Model) compileSchemas() (schemacheck.Versions, error) {
	versions := schemacheck.Versions{Kind: m.kind, Content: m.content, Carried: m.carried}
	validators := map[string]*schemacheck.Validator{}
	for _, version := range m.kind.VersionNames() {
		var err error
		if validators[version], err = m.compileSchema(version); err != nil {
			return versions, fmt.Errorf("the schema of %s at %s cannot be enforced, so correct its markers: %w", m.kind.Name, version, err)
		}
	}
	versions.Validator = func(version string) (*schemacheck.Validator, error) { return validators[version], nil }
	return versions, nil
}

func (m *Model) compileSchema(version string) (*schemacheck.Validator, error) {
	root := m.inline(*spec.RefSchema(util.GetCanonicalTypeName(m.NewView(version))), nil)
	root.Properties["metadata"] = spec.Schema{SchemaProps: spec.SchemaProps{Type: []string{"object"}}}
	text, err := json.Marshal(root)
	if err != nil {
		return nil, err
	}
	var published apiextensionsv1.JSONSchemaProps
	if err := json.Unmarshal(text, &published); err != nil {
		return nil, err
	}
	s := schemacheck.Schema{Kind: m.kind.GroupVersion(version).WithKind(m.kind.Name), Props: &apiextensions.JSONSchemaProps{}}
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&published, s.Props, nil); err != nil {
		return nil, err
	}
	if s.Structural, err = structuralschema.NewStructural(s.Props); err != nil {
		return nil, err
	}
	if err := schemacheck.CheckRules(s.Structural); err != nil {
		return nil, err
	}
	s.Props, _ = beyondTypes(*s.Props)
	return schemacheck.New(s)
}

// beyondTypes leaves out the fields of which a schema says only what their Go
// type ensures, and reports whether it says more of anything.
func beyondTypes(s apiextensions.JSONSchemaProps) (_ *apiextensions.JSONSchemaProps, says bool) {
	rest := s
	rest.Type, rest.Properties, rest.Items, rest.AdditionalProperties = "", nil, nil, nil
	// These are checked against the structural schema.
	rest.XIntOrString, rest.XListType, rest.XListMapKeys, rest.XMapType, rest.XValidations = false, nil, nil, nil, nil
	if rest.Format == "int32" || rest.Format == "int64" {
		rest.Format = ""
	}
	says = !reflect.ValueOf(rest).IsZero()
	properties := map[string]apiextensions.JSONSchemaProps{}
	for name, property := range s.Properties {
		if reduced, needed := beyondTypes(property); needed {
			properties[name], says = *reduced, true
		}
	}
	s.Properties = properties
	if s.Items != nil && s.Items.Schema != nil {
		items, needed := beyondTypes(*s.Items.Schema)
		s.Items, says = &apiextensions.JSONSchemaPropsOrArray{Schema: items}, says || needed
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		values, needed := beyondTypes(*s.AdditionalProperties.Schema)
		s.AdditionalProperties, says = &apiextensions.JSONSchemaPropsOrBool{Allows: true, Schema: values}, says || needed
	}
	return &s, says
}

const rulesExtension = "x-kubernetes-validations"

// inline returns a schema as a CRD would have it, with no references. within names the models that it lies in.
func (m *Model) inline(s spec.Schema, within []string) spec.Schema {
	if name := s.Ref.String(); name != "" {
		if slices.Contains(within, name) {
			return spec.Schema{VendorExtensible: spec.VendorExtensible{Extensions: spec.Extensions{"x-kubernetes-preserve-unknown-fields": true}}}
		}
		s, within = overlay(m.models[name].Schema, s), append(slices.Clip(within), name)
	}
	s = FoldItemMarkers(s)
	s.Description, s.Default, s.Extensions = "", nil, maps.Clone(s.Extensions)
	if len(s.OneOf) > 0 || s.Format == "int-or-string" {
		s.Type, s.OneOf, s.Format = nil, nil, ""
		s.AddExtension("x-kubernetes-int-or-string", true)
	}
	if s.Format == "date-time" {
		// Its Go type has parsed it already.
		s.Format = ""
	}
	s.Properties = maps.Clone(s.Properties)
	for name, property := range s.Properties {
		s.Properties[name] = m.inline(property, within)
	}
	if s.Items != nil && s.Items.Schema != nil {
		s.Items = &spec.SchemaOrArray{Schema: new(m.inline(*s.Items.Schema, within))}
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		s.AdditionalProperties = &spec.SchemaOrBool{Allows: true, Schema: new(m.inline(*s.AdditionalProperties.Schema, within))}
	}
	return s
}

// overlay adds the markers of a field to those of its type.
func overlay(ofType, ofField spec.Schema) spec.Schema {
	merged := ofType
	merged.Extensions = spec.Extensions{}
	maps.Copy(merged.Extensions, ofType.Extensions)
	maps.Copy(merged.Extensions, ofField.Extensions)
	typeRules, _ := ofType.Extensions[rulesExtension].([]any)
	if fieldRules, ok := ofField.Extensions[rulesExtension].([]any); ok {
		merged.Extensions[rulesExtension] = slices.Concat(typeRules, fieldRules)
	}
	if ofField.MinProperties != nil || ofField.MaxProperties != nil || ofField.Pattern != "" || ofField.MinLength != nil || ofField.MaxLength != nil {
		merged.AllOf = append(slices.Clip(merged.AllOf), spec.Schema{SchemaProps: spec.SchemaProps{
			MinProperties: ofField.MinProperties, MaxProperties: ofField.MaxProperties, Pattern: ofField.Pattern, MinLength: ofField.MinLength, MaxLength: ofField.MaxLength,
		}})
	}
	return merged
}

// content returns a view as a client would get it, without its metadata.
func (m *Model) content(state *kind.Views, version string) (map[string]any, error) {
	view, err := state.Typed(version)
	if err != nil {
		return nil, err
	}
	content := maps.Clone(view.AsValue().Unstructured().(map[string]any))
	delete(content, "metadata")
	// A Go struct has a status before anybody has written one.
	if m.Declared.HasStatus && m.SameStatus(state.Hub, m.New()) {
		delete(content, "status")
	}
	if jsontree.Contains(content, jsontree.IsNull) {
		content = jsontree.Clone(content).(map[string]any)
		jsontree.Walk(content, dropNulls)
	}
	return content, nil
}

// dropNulls removes from an object what an unset pointer, slice or map leaves in JSON.
func dropNulls(value any) {
	fields, _ := value.(map[string]any)
	maps.DeleteFunc(fields, func(_ string, field any) bool { return field == nil })
}

// carried returns the other versions' content as it would be without a new object's carriers.
func (m *Model) carried(c kind.Change) (map[string]map[string]any, error) {
	view, err := c.New.At(c.Version)
	if err != nil {
		return nil, err
	}
	visible, err := c.New.Visible(c.Version)
	if err != nil || len(visible.GetAnnotations()) == len(view.GetAnnotations()) {
		return nil, err
	}
	hub, err := m.Hub(visible)
	if err != nil {
		return nil, err
	}
	bare, without := m.kind.Views(hub), map[string]map[string]any{}
	for _, version := range m.kind.VersionNames() {
		if version != c.Version && err == nil {
			without[version], err = m.content(bare, version)
		}
	}
	return without, err
}

// schemaErrors returns what the published schemas have against a write, beside
// the fields that the kind's own validation has refused.
func (m *Model) schemaErrors(ctx context.Context, c kind.Change, refused field.ErrorList) field.ErrorList {
	versions, err := m.schemas()
	if err != nil {
		return field.ErrorList{field.InternalError(field.NewPath("spec"), err)}
	}
	errs := versions.Validate(ctx, c, len(refused) == 0)
	for _, cause := range errs {
		if c.Subresource == kind.ScaleSubresource && cause.Field == m.Declared.Version(c.Version).ReplicasPath {
			cause.Field = "spec.replicas"
		}
	}
	if len(refused) == 0 {
		return errs
	}
	fields := map[string]bool{}
	for _, cause := range refused {
		for path := cause.Field; path != ""; path = parent(path) {
			fields[path] = true
		}
	}
	return slices.DeleteFunc(errs, func(cause *field.Error) bool { return fields[cause.Field] })
}

func parent(path string) string { return path[:max(0, strings.LastIndexAny(path, ".["))] }
