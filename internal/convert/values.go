package convert

import (
	"encoding/json"
	"fmt"
	"slices"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

func (c *compiler) compileValues(e *edge, rule *Rule, forward, backward *move) {
	line, before := rule.lineOf("values"), len(c.mistakes)
	old, updated := forward.source, backward.source
	typed := func(v *version, path Path, s *shape, value any) any {
		if value = s.spelledAsType(value); !s.fits(value) {
			c.fail(line, v, path, "values has %s, which %s at %s, %s, does not allow%s", spell(value), path, v.name, s.describe(), s.suggestValue(value))
		}
		return value
	}
	for _, pair := range rule.Values {
		pair = ValuePair{Old: typed(e.from, rule.From, old, pair.Old), New: typed(e.to, rule.To, updated, pair.New)}
		if forward.maps(pair.Old) {
			c.fail(line, e.from, rule.From, "values is ambiguous: it has %s twice", spell(pair.Old))
		}
		forward.values = append(forward.values, pair)
	}
	if len(c.mistakes) > before {
		return
	}
	backward.values = []ValuePair{}
	for _, pair := range forward.values {
		switch {
		case (old.lists(pair.New) || forward.maps(pair.New)) && equal(forward.mapValue(pair.New), pair.New):
			// The old version has the new value too, with the same meaning, so that comes back as it is.
		case backward.maps(pair.New):
			c.fail(line, e.from, rule.From, "values is ambiguous: both %s and %s become %s, so that has no one way back to %s; use forward and backward",
				spell(backward.mapValue(pair.New)), spell(pair.Old), spell(pair.New), e.from.name)
		default:
			backward.values = append(backward.values, ValuePair{Old: pair.New, New: pair.Old})
		}
	}
}

func (move *move) maps(value any) bool {
	return slices.ContainsFunc(move.values, func(pair ValuePair) bool { return equal(pair.Old, value) })
}

// spelledAsType reads a scalar as the shape's type. YAML takes 1 and true for
// a number and a boolean wherever they stand, and JSON takes every key for a string.
func (s *shape) spelledAsType(value any) any {
	text, isString := value.(string)
	var parsed any
	switch {
	case s.typ == "string" && isScalar(value):
		return fmt.Sprint(value)
	case isString && !s.accepts("string") && utiljson.Unmarshal([]byte(text), &parsed) == nil && isScalar(parsed):
		return parsed
	}
	return value
}

func (s *shape) suggestValue(value any) string {
	if s.typ == "array" && isScalar(value) {
		return "; did you mean its items, with [*]?"
	}
	var allowed []string
	for _, v := range s.enum {
		allowed = append(allowed, fmt.Sprint(v))
	}
	return didYouMean(fmt.Sprint(value), allowed)
}

func spell(value any) string {
	// Whatever a rule holds came from JSON.
	data, _ := json.Marshal(value)
	return fmt.Sprintf("%.100s", data)
}

// validateDefault returns what the schema's bounds have against a value, or "".
func validateDefault(value any, schema *structuralschema.Structural) string {
	if schema == nil {
		return ""
	}
	if errs := validation.ValidateCustomResource(nil, value, validation.NewSchemaValidatorFromOpenAPI(schema.ToKubeOpenAPI())); len(errs) > 0 {
		return errs[0].ErrorBody()
	}
	return ""
}

// schemaAt returns the schema at a path, or nil beneath x-kubernetes-preserve-unknown-fields.
func schemaAt(schema *structuralschema.Structural, path Path) *structuralschema.Structural {
	for _, segment := range path {
		if schema == nil {
			return nil
		}
		property, named := schema.Properties[segment.Name]
		switch {
		case segment.Items != NoItems:
			schema = schema.Items
		case named:
			schema = &property
		case schema.AdditionalProperties != nil:
			schema = schema.AdditionalProperties.Structural
		default:
			return nil
		}
	}
	return schema
}
