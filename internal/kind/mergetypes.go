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
		EachList(s, func(list *spec.Schema) {
			if listType, _ := list.Extensions.GetString(listTypeExtension); listType == "set" && mayBeComposite(list.Items.Schema, models) {
				list.Extensions[listTypeExtension] = "atomic"
			}
		})
	}
	return managedfields.NewTypeConverter(models, false)
}

// EachList visits each schema in s that has one for its items. visit may edit the maps of both.
func EachList(s *spec.Schema, visit func(list *spec.Schema)) {
	for _, property := range s.Properties {
		EachList(&property, visit)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		EachList(s.AdditionalProperties.Schema, visit)
	}
	if s.Items != nil && s.Items.Schema != nil {
		EachList(s.Items.Schema, visit)
		visit(s)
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
