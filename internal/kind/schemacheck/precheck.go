package schemacheck

import (
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// prechecked runs kube-apiserver's validator only on an object that has a fault, to word it or
// to excuse it. That validator builds another for each value that it meets, while a node keeps its own.
type prechecked struct {
	validation.SchemaValidator
	root *node
}

func (v prechecked) Validate(obj any, options ...validation.ValidationOption) *validate.Result {
	if v.root.acceptsAll(obj) {
		return &validate.Result{}
	}
	return v.SchemaValidator.Validate(obj, options...)
}

func (v prechecked) ValidateUpdate(obj, old any, options ...validation.ValidationOption) *validate.Result {
	if v.root.acceptsAll(obj) {
		return &validate.Result{}
	}
	return v.SchemaValidator.ValidateUpdate(obj, old, options...)
}

// acceptsAll reports whether a value and all that it holds pass their OpenAPI keywords.
func (n *node) acceptsAll(value any) bool {
	if n == nil || n.own() == nil {
		return true
	}
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			if !n.field(name).acceptsAll(field) {
				return false
			}
		}
	case []any:
		for _, item := range value {
			if !n.items.acceptsAll(item) {
				return false
			}
		}
	}
	return n.own().Validate(value).IsValid()
}
