package kind

import (
	"regexp"

	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// pathStep matches one step of a field path: a name, or an index or key in brackets.
var pathStep = regexp.MustCompile(`\[[^\]]*\]|[^.\[]+`)

// Schema returns the schema of the field at a path such as "spec.ports[0].name",
// or nil if the version has no such field.
func (k *Kind) Schema(version, path string) *spec.Schema {
	current := k.models[util.GetCanonicalTypeName(k.NewView(version))].Schema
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
			current = k.models[ref].Schema
		}
	}
	return &current
}
