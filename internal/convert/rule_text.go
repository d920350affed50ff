package convert

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/extent"
	"github.com/strata/strata/internal/support/yamltext"
)

// objectText converts between an object and YAML or JSON that holds it. Carriers
// refer to the text that it writes, so that must stay the same to the byte.
type objectText struct {
	isYAML bool
	// object is the move that begins at the object.
	object *move
}

func (t *objectText) toObject(m *mover, value any) (any, error) {
	if m == nil {
		m = &mover{}
	}
	text, ok := value.(string)
	if !ok {
		return nil, fmt.Errorf("%s is not text", briefJSON(value))
	}
	if m.produced > maxProducedBytes {
		return nil, errors.New("the step's texts hold more than an object can")
	}
	asJSON, err := extent.TextToJSON([]byte(text), t.isYAML)
	if m.produced += len(asJSON); apierrors.IsRequestEntityTooLargeError(err) {
		// A short text with aliases can take as long to refuse as the largest takes to read.
		m.produced += extent.MaxBytes
	}
	var parsed any
	if err == nil {
		err = utiljson.Unmarshal(asJSON, &parsed)
	}
	switch _, isObject := parsed.(map[string]any); {
	case err != nil:
		return nil, err
	case parsed == nil && t.isYAML:
		return map[string]any{}, nil
	case !isObject:
		return nil, fmt.Errorf("the text holds %s, which is not an object", briefJSON(parsed))
	}
	return parsed, nil
}

func (t *objectText) toText(_ *mover, value any) (any, error) {
	// What other rules take from the object does not come back from the text.
	value, _ = new(mover).without(value, t.object.fromRules)
	return t.write(flatten(value, false))
}

func (t *objectText) write(value any) (any, error) {
	if _, isObject := value.(map[string]any); !isObject {
		return nil, fmt.Errorf("%s is not an object", briefJSON(value))
	}
	var asJSON bytes.Buffer
	encoder := json.NewEncoder(&asJSON)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	if !t.isYAML {
		return strings.TrimSuffix(asJSON.String(), "\n"), nil
	}
	var asYAML strings.Builder
	err := yamltext.FromJSON(&asYAML, &asJSON)
	return asYAML.String(), err
}

// read returns the object in a text, or absent.
func (t *objectText) read(text any) any {
	if object, err := t.toObject(nil, text); err == nil {
		return object
	}
	return absent
}

// holdsHidden reports whether the text view has fields that the text derived lacks.
func (t *objectText) holdsHidden(view, derived any) bool {
	if derived == absent {
		return true
	}
	object := t.read(view)
	return object == absent || t.object.source.permissive().holdsHidden(object, t.read(derived))
}

// mergeText merges the objects in three texts, so that the view keeps what the writer's version cannot show.
func (m *merger) mergeText(base, next, view any, t *objectText) any {
	was := t.read(base)
	if was == absent {
		return next
	}
	is, shown := t.read(next), t.read(view)
	if is == absent || shown == absent {
		return next
	}
	schema := t.object.source.permissive()
	merged := m.merge(was, is, shown, schema)
	if equal(merged, is) {
		return next
	}
	if equal(merged, shown) {
		return view
	}
	// If nothing stays hidden in the text, its carrier entry goes, and the server warns of that.
	if schema.holdsHidden(merged, is) {
		if names := carrier.DroppedValues(schema.diff(was, was, shown), schema.diff(is, is, merged)); len(names) > 0 {
			if m.droppedFromText == nil {
				m.droppedFromText = map[string][]string{}
			}
			path := m.path.WithPositions(nil)
			m.droppedFromText[path] = append(m.droppedFromText[path], names...)
		}
	}
	// A merge of objects is an object.
	text, _ := t.write(merged)
	return text
}

// permissive returns a schema that shows any value, and identifies the items of lists as s does.
func (s *fieldSchema) permissive() *fieldSchema {
	if s == nil || s == anySchema || s == noFieldsSchema || s.fields == nil && s.additional == nil && s.typ != "array" {
		return anySchema
	}
	open := &fieldSchema{nullable: true, itemKeys: s.itemKeys, fields: make(map[string]*fieldSchema, len(s.fields)), additional: s.additional.permissive(), items: s.items.permissive()}
	for name, field := range s.fields {
		open.fields[name] = field.permissive()
	}
	return open
}
