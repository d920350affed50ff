package convert

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"
)

// The names that a rule's convert may have.
const (
	durationToSeconds = "DurationToSeconds"
	secondsToDuration = "SecondsToDuration"
	stringToInteger   = "StringToInteger"
	integerToString   = "IntegerToString"
	mapToList         = "MapToList"
	listToMap         = "ListToMap"
	yamlToObject      = "YAMLToObject"
	objectToYAML      = "ObjectToYAML"
	jsonToObject      = "JSONToObject"
	objectToJSON      = "ObjectToJSON"
)

// builtinNames come in pairs, each beside its inverse.
var builtinNames = []string{
	durationToSeconds, secondsToDuration, stringToInteger, integerToString, mapToList, listToMap,
	yamlToObject, objectToYAML, jsonToObject, objectToJSON,
}

// Inverse returns the built-in conversion that undoes another, or "" if there is none of that name.
func Inverse(builtin string) string {
	if i := slices.Index(builtinNames, builtin); i >= 0 {
		return builtinNames[i^1]
	}
	return ""
}

func (c *compiler) compileBuiltin(e *edge, rule *Rule, forward, backward *move) {
	c.canFail = true
	if slices.Index(builtinNames, rule.Convert)%2 == 1 {
		e, forward, backward = e.back, backward, forward
	}
	need := func(v *version, m *move, ok bool, what string) bool {
		if !ok {
			c.fail(rule.lineOf("convert"), v, m.from, "the types do not fit: %s needs %s at %s to be %s, and it is %s", rule.Convert, m.from, v.name, what, m.source.describe())
		}
		return ok
	}
	switch rule.Convert {
	case durationToSeconds, secondsToDuration:
		forward.transform, backward.transform = parseSeconds, formatSeconds
	case stringToInteger, integerToString:
		forward.transform, backward.transform = parseInteger, formatInteger
	case yamlToObject, objectToYAML, jsonToObject, objectToJSON:
		text := &objectText{isYAML: rule.Convert == yamlToObject || rule.Convert == objectToYAML, object: backward}
		forward.transform, backward.transform, backward.text = text.toObject, text.toText, text
		need(e.from, forward, forward.source.accepts("string"), "a string")
		need(e.to, backward, backward.source.is("object"), "an object")
		return
	default:
		item := itemFields{key: rule.Key, value: rule.Value}
		forward.transform, backward.transform, forward.itemKey = item.toList, item.toMap, item.key
		c.keyed = append(c.keyed, keyedList{e.to, backward.from, []string{item.key}})
		isMap := need(e.from, forward, forward.source.is("object") && forward.source.additional != nil, "a map")
		if need(e.to, backward, backward.source.is("array") && backward.source.items.is("object"), "a list of objects") && isMap {
			c.checkItemField(rule, "key", item.key, e.to, backward, &fieldSchema{typ: "string"})
			c.checkItemField(rule, "value", item.value, e.to, backward, forward.source.additional)
		}
		return
	}
	need(e.from, forward, forward.source.accepts("string"), "a string")
	need(e.to, backward, backward.source.accepts("integer"), "an integer")
}

func (c *compiler) checkItemField(rule *Rule, key, name string, v *version, list *move, inMap *fieldSchema) {
	item := list.source.items
	if field := item.field(name); field == nil {
		c.fail(rule.lineOf(key), v, list.from, "the items of %s at %s have no field %q for %s%s", list.from, v.name, name, key, didYouMean(name, slices.Collect(maps.Keys(item.fields))))
	} else if !typesFit(field, inMap, nil, nil, nil) {
		c.fail(rule.lineOf(key), v, list.from, "the types do not fit: each %s of the map is %s, and %s[*].%s at %s is %s", key, inMap.describe(), list.from, name, v.name, field.describe())
	}
}

func parseSeconds(_ *mover, value any) (any, error) {
	text, _ := value.(string)
	duration, err := time.ParseDuration(text)
	if err != nil {
		return nil, fmt.Errorf("%s is not a duration such as 90s or 1h30m", briefJSON(value))
	}
	return int64(duration / time.Second), nil
}

func formatSeconds(_ *mover, value any) (any, error) {
	const most = math.MaxInt64 / int64(time.Second)
	seconds, ok := asInteger(value)
	if !ok || seconds > most || seconds < -most {
		return nil, fmt.Errorf("%s is not a number of seconds that a duration can hold", briefJSON(value))
	}
	return (time.Duration(seconds) * time.Second).String(), nil
}

func parseInteger(_ *mover, value any) (any, error) {
	if n, ok := asInteger(value); ok {
		return n, nil
	}
	text, _ := value.(string)
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return nil, fmt.Errorf("%s is not an integer", briefJSON(value))
	}
	return n, nil
}

func formatInteger(_ *mover, value any) (any, error) {
	if n, ok := asInteger(value); ok {
		return strconv.FormatInt(n, 10), nil
	}
	if text, ok := value.(string); ok {
		return text, nil
	}
	return nil, fmt.Errorf("%s is not an integer", briefJSON(value))
}

// itemFields names the two fields in which a list's item holds an entry of a map.
type itemFields struct{ key, value string }

func (f itemFields) toList(_ *mover, value any) (any, error) {
	entries, ok := value.(map[string]any)
	if !ok {
		return nil, fmt.Errorf("%s is not a map", briefJSON(value))
	}
	items := make([]any, 0, len(entries))
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		items = append(items, map[string]any{f.key: key, f.value: entries[key]})
	}
	return items, nil
}

// toMap leaves out, and so hides, an item that lacks its key or its value.
func (f itemFields) toMap(_ *mover, value any) (any, error) {
	items, ok := value.([]any)
	if !ok {
		return nil, fmt.Errorf("%s is not a list", briefJSON(value))
	}
	entries, seen := make(map[string]any, len(items)), map[string]bool{}
	for _, item := range items {
		fields, _ := item.(map[string]any)
		key, ok := fields[f.key].(string)
		if !ok {
			continue
		}
		if seen[key] {
			return nil, fmt.Errorf("two items have the %s %s", f.key, briefJSON(key))
		}
		seen[key] = true
		set(entries, key, get(fields, f.value))
	}
	return entries, nil
}
