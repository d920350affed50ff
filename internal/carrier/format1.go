package carrier

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	kjson "sigs.k8s.io/json"
)

// envelope1 is a carrier in format 1, whose fields a Go kind's converter declares.
type envelope1[F any] struct {
	Format int `json:"format"`
	Fields F   `json:"fields"`
}

// EncodeFields returns the value of the annotation key in format 1, which is
// empty if the JSON form of fields is. The error is an *Error.
func EncodeFields[F any](key string, fields F) (string, error) {
	data, err := json.Marshal(fields)
	if err != nil {
		return "", &Error{Key: key, Err: err}
	}
	if string(data) == "{}" {
		return "", nil
	}
	return `{"format":1,"fields":` + string(data) + `}`, nil
}

// DecodeFields reads the value of the annotation key in format 1. It also
// reports whether F had room for all of it. The error is an *Error.
func DecodeFields[F any](key, value string) (fields F, whole bool, err error) {
	var envelope envelope1[F]
	unknown, err := kjson.UnmarshalStrict([]byte(value), &envelope)
	if err == nil && envelope.Format != 1 {
		err = fmt.Errorf("its format is %d, and this build reads format 1 for this kind", envelope.Format)
	}
	if err != nil {
		return fields, false, &Error{Key: key, Err: err}
	}
	return envelope.Fields, len(unknown) == 0, nil
}

// fieldsOf returns the fields of a carrier in format 1, and none for any other text.
func fieldsOf[V any](value string) map[string]V {
	fields, _, _ := DecodeFields[map[string]V]("", value)
	return fields
}

// MissingFields returns the paths that the format 1 carrier all has and known lacks.
func MissingFields(all, known string) []string {
	return missing(fieldsOf[any](all), fieldsOf[any](known), "")
}

func missing(all, known any, path string) []string {
	var paths []string
	switch all := all.(type) {
	case map[string]any:
		known, _ := known.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if counterpart, ok := known[name]; ok {
				paths = append(paths, missing(all[name], counterpart, path+"."+name)...)
			} else {
				paths = append(paths, withoutDot(path+"."+name))
			}
		}
	case []any:
		known, _ := known.([]any)
		for i := range min(len(all), len(known)) {
			paths = append(paths, missing(all[i], known[i], fmt.Sprintf("%s[%d]", path, i))...)
		}
	}
	return paths
}
