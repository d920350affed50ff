package convert

import "k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"

// coerceEmbedded gives the type and metadata of an embedded resource the form that decoding
// gives them, in which an ObjectMeta has no unknown, malformed or empty field. A view thus
// decodes to itself, and what another version has beyond that form is carried.
func coerceEmbedded(resource *edit) {
	coerced := map[string]any{}
	for _, name := range envelopeFields {
		if value, ok := resource.fields[name]; ok {
			coerced[name] = value
		}
	}
	// Told to drop what is malformed, it has no error. It replaces the metadata, and does not edit it.
	_ = objectmeta.Coerce(nil, coerced, nil, true, true)
	if _, isObject := coerced["metadata"].(map[string]any); !isObject {
		delete(coerced, "metadata")
	}
	for _, name := range envelopeFields {
		if value := get(coerced, name); !equal(value, get(resource.fields, name)) {
			resource.set(name, value)
		}
	}
}
