package convert

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
)

// maxProducedBytes bounds the results of one step's expressions. Naming a large
// value many times costs CEL next to nothing.
const maxProducedBytes = 8 << 20

// read returns an expression's result as JSON, or absent. schema, which may be nil, is that of its place.
func (m *mover) read(result ref.Val, schema *structuralschema.Structural) (any, error) {
	if m.produced += 8; m.produced > maxProducedBytes {
		return nil, errors.New("the step's expressions give more than an object can hold")
	}
	switch v := result.(type) {
	case *types.Optional:
		if !v.HasValue() {
			return absent, nil
		}
		return m.read(v.GetValue(), schema)
	case types.Null:
		return nil, nil
	case types.Bool:
		return bool(v), nil
	case types.Int:
		return int64(v), nil
	case types.Uint:
		return copyJSON(uint64(v))
	case types.Double:
		if n, whole := asInteger(float64(v)); whole && math.Abs(float64(v)) < 1<<53 {
			return n, nil
		}
		return copyJSON(float64(v))
	case types.String:
		m.produced += len(v)
		return string(v), nil
	case types.Bytes:
		m.produced += len(v)
		return base64.StdEncoding.EncodeToString(v), nil
	case types.Duration:
		return v.String(), nil
	case types.Timestamp:
		if schema != nil && schema.ValueValidation != nil && schema.ValueValidation.Format == "date" {
			return v.Format(time.DateOnly), nil
		}
		return v.Format(time.RFC3339Nano), nil
	case traits.Mapper:
		return m.readMap(v, schema)
	case traits.Lister:
		return m.readList(v, schemaAt(schema, Path{{Items: EachItem}}))
	case *types.Err:
		return nil, v
	}
	return nil, fmt.Errorf("it gives a %s, which JSON cannot hold", result.Type().TypeName())
}

func (m *mover) readMap(result traits.Mapper, schema *structuralschema.Structural) (any, error) {
	// A part of the source goes as it is, with its spellings and the fields that CEL cannot name.
	if source, ok := result.Value().(map[string]any); ok {
		m.produced += sizeOf(source)
		return source, nil
	}
	fields := map[string]any{}
	for it := (sortedMap{result}).Iterator(); it.HasNext() == types.True; {
		key := it.Next()
		name, ok := key.(types.String)
		if !ok {
			return nil, fmt.Errorf("it gives a map with the key %v, which is not a string", key.Value())
		}
		value, err := m.read(result.Get(key), schemaAt(schema, Path{{Name: string(name)}}))
		if err != nil {
			return nil, err
		}
		m.produced += len(name)
		set(fields, string(name), value)
	}
	return fields, nil
}

func (m *mover) readList(result traits.Lister, schema *structuralschema.Structural) (any, error) {
	items := []any{}
	for it := result.Iterator(); it.HasNext() == types.True; {
		item, err := m.read(it.Next(), schema)
		if err != nil {
			return nil, err
		}
		if item != absent {
			items = append(items, item)
		}
	}
	return items, nil
}
