package kind

import (
	"path"

	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

const listTypeExtension = "x-kubernetes-list-type"

// MergeTypes returns the types by which a Model's views are merged and owned. It edits the models.
//
// A schema may declare a set of objects or of lists, but structured-merge-diff
// fails on every value of one. Such a set is merged and owned as an atomic list.
func MergeTypes(models map[string]*spec.Schema) (managedfields.TypeConverter, error) {
	for _, s := range models {
		makeCompositeSetsAtomic(s, models)
	}
	return managedfields.NewTypeConverter(models, false)
}

func makeCompositeSetsAtomic(s *spec.Schema, models map[string]*spec.Schema) {
	for _, property := range s.Properties {
		makeCompositeSetsAtomic(&property, models)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		makeCompositeSetsAtomic(s.AdditionalProperties.Schema, models)
	}
	if s.Items == nil || s.Items.Schema == nil {
		return
	}
	makeCompositeSetsAtomic(s.Items.Schema, models)
	if listType, _ := s.Extensions.GetString(listTypeExtension); listType == "set" && mayBeComposite(s.Items.Schema, models) {
		s.Extensions[listTypeExtension] = "atomic"
	}
}

func mayBeComposite(s *spec.Schema, models map[string]*spec.Schema) bool {
	// A reference that has a default or a description is wrapped in allOf.
	if len(s.Type) == 0 && len(s.AllOf) == 1 && s.AllOf[0].Ref.String() != "" {
		s = &s.AllOf[0]
	}
	if named := models[path.Base(s.Ref.String())]; named != nil {
		s = named
	}
	isFreeForm, _ := s.Extensions.GetBool("x-kubernetes-preserve-unknown-fields")
	return s.Type.Contains("object") || s.Type.Contains("array") || len(s.Type) == 0 && isFreeForm
}
