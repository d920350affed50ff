package extent

import (
	"encoding/json"
	"errors"
	"fmt"

	yamlv2 "go.yaml.in/yaml/v2"
)

// TextToJSON returns a field's JSON or YAML as JSON, unless it is past the limits of a body.
func TextToJSON(text []byte, isYAML bool) (asJSON []byte, err error) {
	if len(text) > MaxBytes {
		return nil, TooLarge(Text.subject)
	}
	if asJSON = text; isYAML && !json.Valid(text) {
		if _, asJSON, err = Text.readYAML(text, unambiguousJSON); errors.Is(err, errSeveralDocuments) {
			return nil, errors.New("the text holds several YAML documents, and must hold one")
		} else if err != nil {
			return nil, err
		}
	}
	return asJSON, Text.Check(asJSON)
}

// unambiguousJSON reads YAML as Kubernetes does, but refuses keys such as 1 and "1"
// in one mapping. Kubernetes picks one of them by chance, and a conversion must give the same answer each time.
func unambiguousJSON(document []byte) ([]byte, error) {
	var value any
	if err := yamlv2.Unmarshal(document, &value); err != nil {
		return nil, err
	}
	value, distinct := withTextKeys(value)
	if !distinct {
		return nil, errors.New("two keys of a mapping are the same as strings; remove one")
	}
	return json.Marshal(value)
}

func withTextKeys(value any) (_ any, distinct bool) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			if value[i], distinct = withTextKeys(item); !distinct {
				return nil, false
			}
		}
	case map[any]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			if key == nil {
				key = "null"
			}
			if fields[fmt.Sprint(key)], distinct = withTextKeys(field); !distinct {
				return nil, false
			}
		}
		return fields, len(fields) == len(value)
	}
	return value, true
}
