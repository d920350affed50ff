package kind

import (
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/strata/strata/internal/objectpath"
)

// SchemaAt serves a Model's Schema method. resolve gives the schema that a reference names.
func SchemaAt(root spec.Schema, path objectpath.Path, resolve func(ref string) spec.Schema) *spec.Schema {
	current := root
	for _, segment := range path {
		switch property, isProperty := current.Properties[segment.Name]; {
		case isProperty && segment.Items == objectpath.NoItems:
			current = property
		case segment.Items != objectpath.NoItems && current.Items != nil && current.Items.Schema != nil:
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
