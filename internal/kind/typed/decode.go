package typed

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/quantity"
)

func (m *Model) Decode(data []byte, version string) (view kind.Object, ignored []error, err error) {
	decode := func(data []byte) error {
		if err := quantity.CheckJSON(data, func(probe []byte) error {
			return kjson.UnmarshalCaseSensitivePreserveInts(probe, m.NewView(version))
		}); err != nil {
			return err
		}
		view = m.NewView(version)
		ignored, err = kjson.UnmarshalStrict(data, view)
		return err
	}
	if err := decode(data); err != nil {
		return nil, nil, blame(data, err, decode)
	}
	return view, ignored, nil
}

// blame finds the field for an error that names none, as those of a quantity's
// or a time's own parser do not.
func blame(data []byte, cause error, decode func([]byte) error) error {
	var document any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if !isUnnamed(cause) || decoder.Decode(&document) != nil {
		return cause
	}
	path := firstFailing(document, nil, func(part any) bool {
		text, _ := json.Marshal(part)
		err := decode(text)
		if isUnnamed(err) {
			cause = err
		}
		return isUnnamed(err)
	})
	if path == nil {
		return cause
	}
	return &field.Error{Type: field.ErrorTypeInvalid, Field: path.String(), BadValue: field.OmitValueType{}, Detail: cause.Error()}
}

func isUnnamed(err error) bool {
	_, named := errors.AsType[*json.UnmarshalTypeError](err)
	return err != nil && !named
}

// firstFailing descends into the part of value that fails with nothing beside it.
func firstFailing(value any, path *field.Path, fails func(any) bool) *field.Path {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			failsHere := func(child any) bool { return fails(map[string]any{name: child}) }
			if failsHere(value[name]) {
				return firstFailing(value[name], path.Child(name), failsHere)
			}
		}
	case []any:
		failsHere := func(item any) bool { return fails([]any{item}) }
		if i := slices.IndexFunc(value, failsHere); i >= 0 {
			return firstFailing(value[i], path.Index(i), failsHere)
		}
	}
	return path
}
