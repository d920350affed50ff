package kind

import (
	"regexp"

	"k8s.io/kube-openapi/pkg/validation/spec"
)

// pathStep matches one step of a field path: a name, or an index or key in brackets.
var pathStep = regexp.MustCompile(`\[[^\]]*\]|[^.\[]+`)

// SchemaAt serves a Model's Schema method. resolve gives the schema that a reference names.
func SchemaAt(root spec.Schema, path string, resolve func(ref string) spec.Schema) *spec.Schema {
	current := root
	for _, step := range pathStep.FindAllString(path, -1) {
		switch property, isProperty := current.Properties[step]; {
		case isProperty:
			current = property
		case step[0] == '[' && current.Items != nil && current.Items.Schema != nil:
			current = *current.Items.Schema
		case current.AdditionalProperties != nil && current.AdditionalProperties.Schema != nil:
			current = *current.AdditionalProperties.Schema
		default:
			return nil
		}
		if ref := current.Ref.String(); ref != "" {
			current = resolve(ref)
		}
	}
	return &current
}
