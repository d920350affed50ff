package webhook

import (
	"errors"
	"io"
	"strconv"

	jsoniter "github.com/json-iterator/go"
)

// Most of what a conversion costs is JSON. encoding/json passes over an object in a review
// six times before it is a tree, so reviews are read and written as streams, in one pass.

// errMalformed is all that is said of bad JSON, as the parser's own errors quote it.
var errMalformed = errors.New("the body is not a review in valid JSON")

// readDocument calls member for each member of the one object that the input must be.
func readDocument(in *jsoniter.Iterator, member func(name string)) error {
	readMembers(in, member)
	if in.Error != nil || in.WhatIsNext() != jsoniter.InvalidValue || !errors.Is(in.Error, io.EOF) {
		return errMalformed
	}
	return nil
}

// readMembers calls member with the input at each member's value, which member must read or skip.
func readMembers(in *jsoniter.Iterator, member func(name string)) {
	in.ReadObjectCB(func(in *jsoniter.Iterator, name string) bool {
		member(name)
		return in.Error == nil
	})
}

// readValue returns a value as Kubernetes holds it unstructured, with int64 for a whole number.
// It sets hasNull if it meets one.
func readValue(in *jsoniter.Iterator, hasNull *bool) any {
	switch in.WhatIsNext() {
	case jsoniter.StringValue:
		return in.ReadString()
	case jsoniter.ObjectValue:
		fields := map[string]any{}
		readMembers(in, func(name string) { fields[name] = readValue(in, hasNull) })
		return fields
	case jsoniter.ArrayValue:
		items := []any{}
		in.ReadArrayCB(func(in *jsoniter.Iterator) bool {
			items = append(items, readValue(in, hasNull))
			return in.Error == nil
		})
		return items
	case jsoniter.NumberValue:
		text := string(in.ReadNumber())
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
			return whole
		}
		number, err := strconv.ParseFloat(text, 64)
		if err != nil {
			in.Error = err
		}
		return number
	default:
		value := in.Read()
		*hasNull = *hasNull || value == nil
		return value
	}
}

func readStrings(in *jsoniter.Iterator) map[string]string {
	texts := map[string]string{}
	readMembers(in, func(name string) { texts[name] = in.ReadString() })
	return texts
}

func writeValue(out *jsoniter.Stream, value any) {
	switch value := value.(type) {
	case string:
		out.WriteString(value)
	case int64:
		out.WriteInt64(value)
	case map[string]any:
		out.WriteObjectStart()
		for name, field := range value {
			writeName(out, name)
			writeValue(out, field)
		}
		out.WriteObjectEnd()
	case []any:
		out.WriteArrayStart()
		for _, item := range value {
			writeComma(out)
			writeValue(out, item)
		}
		out.WriteArrayEnd()
	default:
		out.WriteVal(value)
	}
}

// writeName begins a member of the object that is open.
func writeName(out *jsoniter.Stream, name string) {
	writeComma(out)
	out.WriteObjectField(name)
}

func writeText(out *jsoniter.Stream, name, text string) {
	writeName(out, name)
	out.WriteString(text)
}

// writeComma writes one unless the open object or list is still empty.
func writeComma(out *jsoniter.Stream) {
	if written := out.Buffer(); written[len(written)-1] != '{' && written[len(written)-1] != '[' {
		out.WriteMore()
	}
}
