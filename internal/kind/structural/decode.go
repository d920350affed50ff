package structural

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind"
)

func (m *Model) Decode(data []byte, version string) (kind.Object, []error, error) {
	view, ignored, err := m.versions[version].decode(data, m.versions[version].schema)
	if err != nil {
		return nil, nil, err
	}
	return view, ignored, nil
}

// DecodeWithNulls implements kind.NullKeeper.
func (m *Model) DecodeWithNulls(data []byte, version string) (kind.Object, error) {
	v := m.versions[version]
	nullsBy := v.schema
	// Few objects have a null, and the second schema takes memory.
	if bytes.Contains(data, []byte(":null")) {
		nullsBy = v.nullTolerant()
	}
	view, _, err := v.decode(data, nullsBy)
	if err != nil {
		return nil, err
	}
	return view, nil
}

// newNullTolerant returns the schema as if each field that has a type were nullable.
// Validation has nothing against a null in the others, so those must still go.
func (v *version) newNullTolerant() *structuralschema.Structural {
	tolerant := v.schema.DeepCopy()
	visitor := structuralschema.Visitor{Structural: func(s *structuralschema.Structural) (changed bool) {
		s.Nullable = s.Nullable || s.Type != "" || s.XIntOrString
		return true
	}}
	visitor.Visit(tolerant)
	return tolerant
}

// decode drops the nulls that the schema nullsBy does not allow.
func (v *version) decode(data []byte, nullsBy *structuralschema.Structural) (view *View, ignored []error, err error) {
	// The metadata, often the larger part, goes straight into its type.
	var members map[string]json.RawMessage
	if ignored, err = kjson.UnmarshalStrict(data, &members); err != nil {
		return nil, nil, err
	}
	view = &View{Body: Body{version: v, content: make(convert.Content, len(members))}}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		var value any
		into := any(&value)
		switch name {
		case "apiVersion":
			into = &view.APIVersion
		case "kind":
			into = &view.Kind
		case "metadata":
			into = &view.ObjectMeta
		}
		strict, err := kjson.UnmarshalStrict(members[name], into)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, problem := range strict {
			if inner, ok := errors.AsType[kjson.FieldError](problem); ok {
				inner.SetFieldPath(name + "." + inner.FieldPath())
			}
		}
		if ignored = append(ignored, strict...); into == &value {
			view.Body.content[name] = value
		}
	}
	unknown, err := v.prune(view.Body.content, nullsBy)
	for _, path := range unknown {
		ignored = append(ignored, new(unknownField(path)))
	}
	return view, ignored, err
}

// prune removes what the schema has no place for, in kube-apiserver's order, and returns its paths.
func (v *version) prune(content convert.Content, nullsBy *structuralschema.Structural) ([]string, error) {
	unknown := pruning.PruneWithOptions(content, v.schema, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	defaulting.PruneNonNullableNullsWithoutDefaults(content, nullsBy)
	malformed, inMetadata := objectmeta.CoerceWithOptions(nil, content, v.schema, false, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	if malformed != nil {
		return nil, malformed
	}
	return append(unknown, inMetadata...), nil
}

// unknownField is a kjson.FieldError.
type unknownField string

func (f *unknownField) Error() string            { return `unknown field "` + string(*f) + `"` }
func (f *unknownField) FieldPath() string        { return string(*f) }
func (f *unknownField) SetFieldPath(path string) { *f = unknownField(path) }

func (m *Model) Default(view kind.Object) {
	body := &view.(*View).Body
	if body.packed != nil {
		// It was packed with its defaults.
		return
	}
	if body.content == nil {
		body.content = convert.Content{}
	}
	defaulting.Default(body.content, body.version.schema)
}
