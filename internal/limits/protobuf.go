package limits

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/strata/strata/internal/extent"
)

// protobufCount holds a message to a limit without decoding it. Only its Go
// type tells a list from a single value, and a message from a text.
type protobufCount struct {
	limit          extent.Limit
	entries, items int
	fields         map[reflect.Type]map[protowire.Number]reflect.Type
}

func checkProtobuf(limit extent.Limit, data []byte, message reflect.Type) error {
	count := protobufCount{limit: limit, fields: map[reflect.Type]map[protowire.Number]reflect.Type{}}
	return count.add(data, message, 1)
}

func (c *protobufCount) add(data []byte, message reflect.Type, depth int) error {
	if depth > extent.MaxDepth {
		return c.limit.TooDeep()
	}
	fields := c.fieldsOf(message)
	for len(data) > 0 {
		number, wireType, size := protowire.ConsumeField(data)
		if size < 0 {
			return fmt.Errorf("the protobuf body is malformed: %w", protowire.ParseError(size))
		}
		_, _, tagSize := protowire.ConsumeTag(data)
		value := data[tagSize:size]
		data = data[size:]
		if field := fields[number]; field != nil && wireType == protowire.BytesType {
			content, _ := protowire.ConsumeBytes(value)
			if err := c.addField(content, field, depth); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *protobufCount) addField(content []byte, field reflect.Type, depth int) error {
	isList := field.Kind() == reflect.Slice && field.Elem().Kind() != reflect.Uint8
	if isList || field.Kind() == reflect.Map {
		if c.entries++; c.entries > c.limit.Entries {
			return c.limit.TooManyEntries()
		}
	}
	if isList {
		if field = pointee(field.Elem()); field.Kind() == reflect.Struct {
			if c.items++; c.items > c.limit.Items {
				return c.limit.TooManyItems()
			}
		}
	}
	if field.Kind() != reflect.Struct && field.Kind() != reflect.Map {
		return nil
	}
	return c.add(content, field, depth+1)
}

// fieldsOf returns the types of a struct's fields, or of a map's entry, by number.
func (c *protobufCount) fieldsOf(message reflect.Type) map[protowire.Number]reflect.Type {
	if known, ok := c.fields[message]; ok {
		return known
	}
	fields := map[protowire.Number]reflect.Type{}
	c.fields[message] = fields
	if message.Kind() == reflect.Map {
		const entryValue = 2
		fields[entryValue] = pointee(message.Elem())
		return fields
	}
	for field := range message.Fields() {
		// A tag reads "bytes,2,rep,name=items".
		if tag := strings.Split(field.Tag.Get("protobuf"), ","); len(tag) > 1 {
			number, _ := strconv.Atoi(tag[1])
			fields[protowire.Number(number)] = pointee(field.Type)
		}
	}
	return fields
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
