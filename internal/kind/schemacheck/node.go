package schemacheck

import (
	"cmp"
	"sync"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// node is one place in a schema, with its checks apart from those of the places inside
// it. Kubernetes' validators can then be run on one value at a time.
type node struct {
	// own validates the keywords that speak of the value itself. It returns nil if they need no check.
	own   func() *validate.SchemaValidator
	rules []*rule
	// structure is the whole schema from here down, without its rules.
	structure *structuralschema.Structural

	properties map[string]*node
	// others is the node of a map's values, and items that of a list's items.
	others, items *node

	// hasRules and demandsChange are set if that is so of this place or of one inside it.
	hasRules, demandsChange bool
}

// newNode takes two forms of one schema. openAPI may return nil, or a schema that lacks
// properties. It is called only for the places at which some object has a value.
func newNode(s *structuralschema.Structural, openAPI func() *spec.Schema, isRoot bool) *node {
	n, structure := &node{own: sync.OnceValue(func() *validate.SchemaValidator { return ownValidator(openAPI()) })}, *s
	add := func(s *structuralschema.Structural, part func(*spec.Schema) *spec.Schema) *node {
		child := newNode(s, func() *spec.Schema {
			if outer := openAPI(); outer != nil {
				return part(outer)
			}
			return nil
		}, false)
		n.hasRules, n.demandsChange = n.hasRules || child.hasRules, n.demandsChange || child.demandsChange
		return child
	}
	structure.XValidations = nil
	if s.Properties != nil {
		n.properties, structure.Properties = make(map[string]*node, len(s.Properties)), make(map[string]structuralschema.Structural, len(s.Properties))
	}
	for name, property := range s.Properties {
		n.properties[name] = add(&property, func(outer *spec.Schema) *spec.Schema {
			if found, ok := outer.Properties[name]; ok {
				return &found
			}
			return nil
		})
		structure.Properties[name] = *n.properties[name].structure
	}
	if others := s.AdditionalProperties; others != nil && others.Structural != nil {
		n.others = add(others.Structural, func(outer *spec.Schema) *spec.Schema {
			return cmp.Or(outer.AdditionalProperties, &spec.SchemaOrBool{}).Schema
		})
		structure.AdditionalProperties = &structuralschema.StructuralOrBool{Bool: true, Structural: n.others.structure}
	}
	if s.Items != nil {
		n.items = add(s.Items, func(outer *spec.Schema) *spec.Schema { return cmp.Or(outer.Items, &spec.SchemaOrArray{}).Schema })
		structure.Items = n.items.structure
	}
	n.structure = s
	if n.hasRules = n.hasRules || len(s.XValidations) > 0; n.hasRules {
		n.structure = &structure
	}
	for _, source := range s.XValidations {
		r := newRule(source, n, isRoot || s.XEmbeddedResource)
		n.rules, n.demandsChange = append(n.rules, r), n.demandsChange || r.demandsChange
	}
	return n
}

// ownValidator leaves out the schemas of the fields and items inside a value. It returns nil for nil.
func ownValidator(s *spec.Schema) *validate.SchemaValidator {
	if s == nil {
		return nil
	}
	own := *s
	own.Properties, own.Items = nil, nil
	if others := s.AdditionalProperties; others != nil && (others.Allows || len(s.Properties) > 0) {
		own.AdditionalProperties = nil
	}
	return validate.NewSchemaValidator(&own, nil, "", strfmt.Default)
}

// field returns the node of an object's field or of a map's value, or nil.
func (n *node) field(name string) *node {
	if n == nil {
		return nil
	}
	if property, ok := n.properties[name]; ok {
		return property
	}
	return n.others
}

// listKeys returns the keys of a list of the type map.
func (n *node) listKeys() []string {
	if n == nil {
		return nil
	}
	return n.structure.XListMapKeys
}
