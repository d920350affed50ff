package typed

import (
	"reflect"

	"k8s.io/kube-openapi/pkg/validation/spec"
)

// FoldItemMarkers moves the markers for a list's items, which the generator puts
// in an allOf of the list, to the items' own schema.
func FoldItemMarkers(s spec.Schema) spec.Schema {
	if len(s.AllOf) != 1 || s.Items == nil || s.Items.Schema == nil || s.Items.Schema.Ref.String() != "" {
		return s
	}
	markers := s.AllOf[0].Items
	if markers == nil || markers.Schema == nil || len(markers.Schema.Extensions) > 0 ||
		!reflect.DeepEqual(s.AllOf[0], spec.Schema{SchemaProps: spec.SchemaProps{Items: markers}}) {
		return s
	}
	item := *s.Items.Schema
	into := reflect.ValueOf(&item.SchemaProps).Elem()
	for field, value := range reflect.ValueOf(markers.Schema.SchemaProps).Fields() {
		if own := into.FieldByIndex(field.Index); own.IsZero() {
			own.Set(value)
		} else if !value.IsZero() {
			return s
		}
	}
	s.AllOf, s.Items = nil, &spec.SchemaOrArray{Schema: &item}
	return s
}
