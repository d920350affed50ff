package structural

import (
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
)

// outline is as much of a schema as tells that pruning and defaulting have nothing to do. That is so for
// nearly all that kube-apiserver sends, and its own two passes allocate a copy of each field's schema.
type outline struct {
	fields        map[string]*outline
	others, items *outline
	defaulted     []string
	keepsUnknown  bool
}

func newOutline(s *structuralschema.Structural) *outline {
	if s == nil {
		return nil
	}
	o := &outline{fields: map[string]*outline{}, items: newOutline(s.Items), keepsUnknown: s.XPreserveUnknownFields && s.AdditionalProperties == nil}
	if s.AdditionalProperties != nil {
		o.others = newOutline(s.AdditionalProperties.Structural)
	}
	for name, property := range s.Properties {
		if o.fields[name] = newOutline(&property); property.Default.Object != nil {
			o.defaulted = append(o.defaulted, name)
		}
	}
	return o
}

// isSettled reports whether a value has all its defaults and no unknown field. In doubt, as for a null, it returns false.
func (o *outline) isSettled(value any) bool {
	if o == nil || value == nil {
		return false
	}
	switch value := value.(type) {
	case map[string]any:
		for _, name := range o.defaulted {
			if value[name] == nil {
				return false
			}
		}
		for name, field := range value {
			below, isNamed := o.fields[name]
			if !isNamed {
				below = o.others
			}
			if (isNamed || !o.keepsUnknown) && !below.isSettled(field) {
				return false
			}
		}
	case []any:
		for _, item := range value {
			if !o.items.isSettled(item) {
				return false
			}
		}
	}
	return true
}
