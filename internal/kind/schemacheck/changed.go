package schemacheck

import (
	"reflect"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// changesValidator gives the same verdict sooner. Ratcheting validates a field
// that an update leaves as it was, and then discards the result; this leaves
// such fields out of the schema.
type changesValidator struct {
	validation.SchemaValidator
	schema *spec.Schema
	// partial is as in Schema.
	partial bool
}

func (v changesValidator) ValidateUpdate(obj, old any, options ...validation.ValidationOption) *validate.Result {
	if !validation.NewValidationOptions(options...).Ratcheting {
		return v.SchemaValidator.ValidateUpdate(obj, old, options...)
	}
	validator := validation.NewSchemaValidatorFromOpenAPI(v.withoutUnchanged(v.schema, obj, old))
	// Ratcheting only excuses faults, and costs more than looking for them.
	if result := validator.Validate(obj); result.IsValid() {
		return result
	}
	return validator.ValidateUpdate(obj, old, options...)
}

func (v changesValidator) withoutUnchanged(s *spec.Schema, value, old any) *spec.Schema {
	fields, isMap := value.(map[string]any)
	before, wasMap := old.(map[string]any)
	if !isMap || !wasMap || len(s.Properties) == 0 || s.AdditionalProperties != nil {
		return s
	}
	reduced := *s
	reduced.Properties = map[string]spec.Schema{}
	for name, field := range fields {
		property, known := s.Properties[name]
		// The object's own type is never ratcheted.
		if was, had := before[name]; known && (!had || name == "apiVersion" || name == "kind" || !v.unchanged(&property, field, was)) {
			reduced.Properties[name] = *v.withoutUnchanged(&property, field, was)
		}
	}
	// A default stands in for a required field.
	for _, name := range s.Required {
		if _, isSet := fields[name]; !isSet {
			reduced.Properties[name] = s.Properties[name]
		}
	}
	return &reduced
}

// unchanged is false for a value with fields that its schema lacks, as it is in ratcheting.
func (v changesValidator) unchanged(s *spec.Schema, value, old any) bool {
	if v.partial {
		return reflect.DeepEqual(value, old)
	}
	switch value := value.(type) {
	case map[string]any:
		before, wasMap := old.(map[string]any)
		for name, field := range value {
			property, known := s.Properties[name]
			if !known && s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
				property, known = *s.AdditionalProperties.Schema, true
			}
			if was, had := before[name]; !had || !known || !v.unchanged(&property, field, was) {
				return false
			}
		}
		return wasMap && len(before) == len(value)
	case []any:
		before, wasList := old.([]any)
		return wasList && s.Items != nil && s.Items.Schema != nil &&
			slices.EqualFunc(value, before, func(item, was any) bool { return v.unchanged(s.Items.Schema, item, was) })
	}
	return reflect.DeepEqual(value, old)
}
