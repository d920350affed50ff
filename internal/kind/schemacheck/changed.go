package schemacheck

import (
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apiserver/pkg/cel/common"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// changesValidator gives the same verdict sooner. Ratcheting validates a field
// that an update leaves as it was, and then discards the result; this leaves
// such fields out of the schema.
type changesValidator struct {
	validation.SchemaValidator
	schema *spec.Schema
}

func (v changesValidator) ValidateUpdate(obj, old any, options ...validation.ValidationOption) *validate.Result {
	validator := v.SchemaValidator
	if o := validation.NewValidationOptions(options...); o.Ratcheting && o.CorrelatedObject != nil {
		validator = validation.NewSchemaValidatorFromOpenAPI(withoutUnchanged(v.schema, o.CorrelatedObject))
	}
	return validator.ValidateUpdate(obj, old, options...)
}

// withoutUnchanged takes a value that has an old one beside it, or nil.
func withoutUnchanged(s *spec.Schema, value *common.CorrelatedObject) *spec.Schema {
	if value == nil || len(s.Properties) == 0 || s.AdditionalProperties != nil {
		return s
	}
	reduced := *s
	reduced.Properties = map[string]spec.Schema{}
	for name, property := range s.Properties {
		// The object's own type is never ratcheted.
		if field := value.Key(name); field == nil || name == "apiVersion" || name == "kind" || !field.CachedDeepEqual() {
			reduced.Properties[name] = *withoutUnchanged(&property, field)
		}
	}
	return &reduced
}
