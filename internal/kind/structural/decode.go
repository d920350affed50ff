package structural

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/jsontree"
)

func (m *Model) Decode(data []byte, version string) (kind.Object, []error, error) {
	view, ignored, err := m.versions[version].decode(data)
	if err != nil {
		return nil, nil, err
	}
	return view, ignored, nil
}

func (m *Model) FromMerged(merged *typed.TypedValue, version string) (kind.Object, error) {
	v := m.versions[version]
	members, _ := merged.AsValue().Unstructured().(map[string]any)
	view := &View{Body: Body{version: v, content: make(convert.Content, len(members))}}
	for name, value := range members {
		into := view.typedMember(name)
		if into == nil {
			view.Body.content[name] = jsontree.Clone(value)
			continue
		}
		text, err := json.Marshal(value)
		if err == nil {
			err = kjson.UnmarshalCaseSensitivePreserveInts(text, into)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	nullsBy := v.schema
	// Few objects have a null, and the second schema takes memory.
	if jsontree.Contains(view.Body.content, jsontree.IsNull) {
		nullsBy = v.nullTolerant()
	}
	if _, err := v.prune(view.Body.content, nullsBy); err != nil {
		return nil, err
	}
	return view, nil
}

// typedMember returns where a top-level field is decoded to, or nil if it belongs to the body.
func (v *View) typedMember(name string) any {
	switch name {
	case "apiVersion":
		return &v.APIVersion
	case "kind":
		return &v.Kind
	case "metadata":
		return &v.ObjectMeta
	}
	return nil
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

// decode reads and prunes a view. The metadata, often the larger part, goes straight into its type.
func (v *version) decode(data []byte) (view *View, ignored []error, err error) {
	if view = v.decodeUsual(data); view == nil {
		if view, ignored, err = v.decodeByMember(data); err != nil {
			return nil, nil, err
		}
	}
	unknown, err := v.prune(view.Body.content, v.schema)
	for _, path := range unknown {
		ignored = append(ignored, new(unknownField(path)))
	}
	return view, ignored, err
}

// decodeUsual reads, in one step, a flawless object whose body is a spec and a status. It returns nil for any other.
func (v *version) decodeUsual(data []byte) *View {
	if !v.hasUsualBody {
		return nil
	}
	type absent struct{}
	object := struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     any               `json:"spec"`
		Status   any               `json:"status"`
	}{Spec: absent{}, Status: absent{}}
	if flaws, err := kjson.UnmarshalStrict(data, &object); err != nil || len(flaws) > 0 {
		return nil
	}
	content := convert.Content{"spec": object.Spec, statusField: object.Status}
	maps.DeleteFunc(content, func(_ string, value any) bool { return value == absent{} })
	return &View{TypeMeta: object.TypeMeta, ObjectMeta: object.Metadata, Body: Body{version: v, content: content}}
}

// decodeByMember reads any object, and scans its text twice as often as decodeUsual.
func (v *version) decodeByMember(data []byte) (view *View, ignored []error, err error) {
	var members map[string]json.RawMessage
	if ignored, err = kjson.UnmarshalStrict(data, &members); err != nil {
		return nil, nil, err
	}
	view = &View{Body: Body{version: v, content: make(convert.Content, len(members))}}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		var value any
		into := view.typedMember(name)
		if into == nil {
			into = &value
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
	return view, ignored, nil
}

// prune removes what the schema has no place for, in kube-apiserver's order, and returns its paths.
// It also drops the nulls that the schema nullsBy does not allow.
func (v *version) prune(content convert.Content, nullsBy *structuralschema.Structural) ([]string, error) {
	if !mayNeedPruning(content, *v.schema) {
		return nil, nil
	}
	unknown := pruning.PruneWithOptions(content, v.schema, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	defaulting.PruneNonNullableNullsWithoutDefaults(content, nullsBy)
	malformed, inMetadata := objectmeta.CoerceWithOptions(nil, content, v.schema, false, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	if malformed != nil {
		return nil, malformed
	}
	return append(unknown, inMetadata...), nil
}

// mayNeedPruning is false for a value that has no unknown field, no null and no embedded resource.
// Nearly all are like that, and this one walk allocates nothing, unlike kube-apiserver's three.
func mayNeedPruning(value any, s structuralschema.Structural) bool {
	switch value := value.(type) {
	case nil:
		return !s.Nullable
	case map[string]any:
		for name, field := range value {
			property, isKnown := s.Properties[name]
			if others := s.AdditionalProperties; !isKnown && others != nil && others.Structural != nil {
				property, isKnown = *others.Structural, true
			}
			if isKnown && mayNeedPruning(field, property) || !isKnown && (!s.XPreserveUnknownFields || s.AdditionalProperties != nil) {
				return true
			}
		}
	case []any:
		if s.Items == nil {
			return !s.XPreserveUnknownFields
		}
		for _, item := range value {
			if mayNeedPruning(item, *s.Items) {
				return true
			}
		}
	}
	return s.XEmbeddedResource
}

// unknownField is a kjson.FieldError.
type unknownField string

func (f *unknownField) Error() string            { return `unknown field "` + string(*f) + `"` }
func (f *unknownField) FieldPath() string        { return string(*f) }
func (f *unknownField) SetFieldPath(path string) { *f = unknownField(path) }

func (m *Model) Default(view kind.Object) {
	body := &view.(*View).Body
	if body.content == nil {
		body.content = convert.Content{}
	}
	defaulting.Default(body.content, body.version.schema)
}
