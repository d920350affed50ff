package convert

import (
	"fmt"
	"slices"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

func (c *compiler) compileValues(e *edge, rule *Rule, forward, backward *move) {
	line, before := rule.lineOf("values"), len(c.mistakes)
	old, updated := forward.source, backward.source
	typed := func(v *version, path Path, s *fieldSchema, value any) any {
		if value = s.asOwnType(value); !s.fits(value) {
			c.fail(line, v, path, "values has %s, which %s at %s, %s, does not allow%s", briefJSON(value), path, v.name, s.describe(), s.suggestValue(value))
		}
		return value
	}
	for _, pair := range rule.Values {
		pair = ValuePair{Old: typed(e.from, rule.From, old, pair.Old), New: typed(e.to, rule.To, updated, pair.New)}
		if forward.hasValueFor(pair.Old) {
			c.fail(line, e.from, rule.From, "values is ambiguous: it has %s twice", briefJSON(pair.Old))
		}
		forward.values = append(forward.values, pair)
	}
	if len(c.mistakes) > before {
		return
	}
	backward.values = []ValuePair{}
	for _, pair := range forward.values {
		switch {
		case (old.enumHas(pair.New) || forward.hasValueFor(pair.New)) && equal(forward.mapValue(pair.New), pair.New):
			// The old version has the new value too, with the same meaning, so that comes back as it is.
		case backward.hasValueFor(pair.New):
			c.fail(line, e.from, rule.From, "values is ambiguous: both %s and %s become %s, so that has no one way back to %s; use forward and backward",
				briefJSON(backward.mapValue(pair.New)), briefJSON(pair.Old), briefJSON(pair.New), e.from.name)
		default:
			backward.values = append(backward.values, ValuePair{Old: pair.New, New: pair.Old})
		}
	}
}

func (move *move) hasValueFor(value any) bool {
	return slices.ContainsFunc(move.values, func(pair ValuePair) bool { return equal(pair.Old, value) })
}

// asOwnType reads a scalar as the schema's type. YAML takes 1 and true for
// a number and a boolean wherever they stand, and JSON takes every key for a string.
func (s *fieldSchema) asOwnType(value any) any {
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

func (move *move) mapValue(value any) any {
	if p, ok := value.(skippedValue); ok {
		return skippedValue{value: move.mapValue(p.value), substitute: move.mapValue(p.substitute)}
	}
	for _, pair := range move.values {
		if equal(pair.Old, value) {
			return pair.New
		}
	}
	return value
}
