// Package jsontree works on JSON that has been decoded to maps, slices and scalars,
// as in an Unstructured. Every write compares, copies and encodes such trees several
// times, and the general functions of reflect and encoding/json are slow at that.
package jsontree

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"

	kjson "sigs.k8s.io/json"
)

// Equal gives the same answer as reflect.DeepEqual.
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

// Contains reports whether a value, or any value in it, passes a test.
func Contains(value any, test func(any) bool) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			if Contains(field, test) {
				return true
			}
		}
	case []any:
		for _, item := range value {
			if Contains(item, test) {
				return true
			}
		}
	}
	return test(value)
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

// Marshal returns the same bytes as json.Marshal.
func Marshal(value any) ([]byte, error) { return appendValue(make([]byte, 0, 1024), value) }

func appendValue(out []byte, value any) (_ []byte, err error) {
	switch value := value.(type) {
	case string:
		return appendString(out, value), nil
	case int64:
		return strconv.AppendInt(out, value, 10), nil
	case bool:
		return strconv.AppendBool(out, value), nil
	case []any:
		if len(value) == 0 {
			break
		}
		separator := byte('[')
		for _, item := range value {
			if out, err = appendValue(append(out, separator), item); err != nil {
				return nil, err
			}
			separator = ','
		}
		return append(out, ']'), nil
	case map[string]any:
		if len(value) == 0 {
			break
		}
		names := make([]string, 0, 16)
		for name := range value {
			names = append(names, name)
		}
		slices.Sort(names)
		separator := byte('{')
		for _, name := range names {
			if out, err = appendValue(append(appendString(append(out, separator), name), ':'), value[name]); err != nil {
				return nil, err
			}
			separator = ','
		}
		return append(out, '}'), nil
	}
	text, err := json.Marshal(value)
	return append(out, text...), err
}

// appendString leaves any text that may need an escape to encoding/json.
func appendString(out []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			// Encoding a string cannot fail.
			quoted, _ := json.Marshal(text)
			return append(out, quoted...)
		}
	}
	return append(append(append(out, '"'), text...), '"')
}
