package schemacheck

import (
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// node is one place in a schema, with its checks apart from those of the places inside
// it. Kubernetes' validators can then be run on one value at a time.
type node struct {
	// own has the keywords that speak of the value itself. It is nil if they need no check.
	own   *spec.Schema
	rules []*rule
	// structure is the whole schema from here down, without its rules.
	structure *structuralschema.Structural

	properties map[string]*node
	// others is the node of a map's values, and items that of a list's items.
	others, items *node

	// hasRules and demandsChange are set if that is so of this place or of one inside it.
	hasRules, demandsChange bool
}

// newNode takes two forms of one schema. openAPI may be nil, or lack properties.
func newNode(s *structuralschema.Structural, openAPI *spec.Schema, isRoot bool) *node {
	n, structure := &node{properties: map[string]*node{}}, *s
	var inner spec.Schema
	if openAPI != nil {
		inner, n.own = *openAPI, new(*openAPI)
		n.own.Properties, n.own.Items = nil, nil
		if others := inner.AdditionalProperties; others != nil && (others.Allows || len(inner.Properties) > 0) {
			n.own.AdditionalProperties = nil
		}
	}
	add := func(s *structuralschema.Structural, openAPI *spec.Schema) *node {
		child := newNode(s, openAPI, false)
		n.hasRules, n.demandsChange = n.hasRules || child.hasRules, n.demandsChange || child.demandsChange
		return child
	}
	structure.XValidations = nil
	if s.Properties != nil {
		structure.Properties = make(map[string]structuralschema.Structural, len(s.Properties))
	}
	for name, property := range s.Properties {
		var published *spec.Schema
		if found, ok := inner.Properties[name]; ok {
			published = &found
		}
		n.properties[name] = add(&property, published)
		structure.Properties[name] = *n.properties[name].structure
	}
	if others := s.AdditionalProperties; others != nil && others.Structural != nil {
		var published *spec.Schema
		if inner.AdditionalProperties != nil {
			published = inner.AdditionalProperties.Schema
		}
		n.others = add(others.Structural, published)
		structure.AdditionalProperties = &structuralschema.StructuralOrBool{Bool: true, Structural: n.others.structure}
	}
	if s.Items != nil {
		var published *spec.Schema
		if inner.Items != nil {
			published = inner.Items.Schema
		}
		n.items = add(s.Items, published)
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
