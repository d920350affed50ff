// Package jsontree works on JSON that has been decoded to maps, slices and scalars,
// as in an Unstructured.
package jsontree

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	kjson "sigs.k8s.io/json"
)

// Equal gives the same answer as reflect.DeepEqual, which is too slow for the comparisons that every write makes.
func Equal(a, b any) bool {
	switch left := a.(type) {
	case nil, string, int64, float64, bool:
		return a == b
	case map[string]any:
		right, ok := b.(map[string]any)
		return ok && (left == nil) == (right == nil) && maps.EqualFunc(left, right, Equal)
	case []any:
		right, ok := b.([]any)
		return ok && (left == nil) == (right == nil) && slices.EqualFunc(left, right, Equal)
	}
	return reflect.DeepEqual(a, b)
}

// WithoutCommon returns two objects without the fields in which they are equal, at any depth of objects:
//
//	{a: 1, b: {c: 1, d: 1}} and {a: 1, b: {c: 1, d: 2}} give {b: {d: 1}} and {b: {d: 2}}
func WithoutCommon(a, b map[string]any) (onlyA, onlyB map[string]any) {
	onlyA, onlyB = map[string]any{}, map[string]any{}
	for name, left := range a {
		right, inBoth := b[name]
		leftFields, _ := left.(map[string]any)
		rightFields, _ := right.(map[string]any)
		switch {
		case !inBoth:
			onlyA[name] = left
		case leftFields != nil && rightFields != nil:
			if left, right := WithoutCommon(leftFields, rightFields); len(left)+len(right) > 0 {
				onlyA[name], onlyB[name] = left, right
			}
		case !Equal(left, right):
			onlyA[name], onlyB[name] = left, right
		}
	}
	for name, right := range b {
		if _, inBoth := a[name]; !inBoth {
			onlyB[name] = right
		}
	}
	return onlyA, onlyB
}

// Walk visits a value, and then each value in it. visit may remove fields from an object that it is given.
func Walk(value any, visit func(any)) {
	visit(value)
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			Walk(field, visit)
		}
	case []any:
		for _, item := range value {
			Walk(item, visit)
		}
	}
}

// Contains reports whether a value, or any value in it, passes a test.
func Contains(value any, test func(any) bool) (found bool) {
	Walk(value, func(part any) { found = found || test(part) })
	return found
}

// IsContainer reports whether a value is an object or a list.
func IsContainer(value any) bool {
	_, isObject := value.(map[string]any)
	_, isList := value.([]any)
	return isObject || isList
}

// Len counts the fields of an object or the items of a list. It is 0 for any other value.
func Len(value any) int {
	fields, _ := value.(map[string]any)
	items, _ := value.([]any)
	return len(fields) + len(items)
}

// IsZero reports whether a value is null, false, 0, or an empty string, object or list.
func IsZero(value any) bool {
	return value == nil || reflect.ValueOf(value).IsZero() || IsContainer(value) && Len(value) == 0
}

// Names returns the names of the fields that either object has, sorted.
func Names(a, b map[string]any) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	return slices.Compact(names)
}

// Text returns the JSON of a value that was decoded from JSON, or that has only such types, and so is sure to have one.
func Text(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// IsNull is a test for Contains.
func IsNull(value any) bool { return value == nil }

// Clone returns a deep copy with the types that decoding the value's JSON would
// give, so that a whole number is an int64. A value that has no JSON stays as it is.
func Clone(value any) any {
	switch value := value.(type) {
	case map[string]any:
		if value == nil {
			return nil
		}
		fields := make(map[string]any, len(value))
		for name, field := range value {
			fields[name] = Clone(field)
		}
		return fields
	case []any:
		if value == nil {
			return nil
		}
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = Clone(item)
		}
		return items
	}
	switch value.(type) {
	case nil, string, int64, bool:
		return value
	}
	var decoded any
	if text, err := json.Marshal(value); err != nil || kjson.UnmarshalCaseSensitivePreserveInts(text, &decoded) != nil {
		return value
	}
	return decoded
}
