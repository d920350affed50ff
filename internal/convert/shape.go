package convert

import (
	"hash/maphash"
	"math"
	"slices"
	"strings"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"

	"github.com/strata/strata/internal/carrier"
)

// shape is the part of a schema that decides what a version shows. A nil shape shows nothing.
type shape struct {
	// typ is an OpenAPI type, intOrString, or "" for any.
	typ             string
	nullable, int32 bool
	enum            []any
	// embedded is set for an x-kubernetes-embedded-resource.
	embedded bool
	// preset is the schema's default, with the defaults inside it, or nil.
	preset any

	fields map[string]*shape
	// others is the shape of the fields that are not named, and items that of a list's items.
	others, items *shape
	// defaulted names the fields that have a default.
	defaulted []string
	// hasDefaults means that there is a default here, or at any depth beneath.
	hasDefaults bool

	// listKeys are the schema's own keys. identity may also come from another version or from a rule.
	listKeys []string
	identity []Path

	// hash is the same for shapes that show the same.
	hash uint64

	hints
}

// hints are what one edge knows about a place in its target. Only a plan's shapes have them.
type hints struct {
	// same means that the source has this very shape, so a plain value needs no look.
	same bool
	// alone means that nothing in the source leads here.
	alone bool
	// source is the shape of the value that arrives here unchanged, if any does.
	source *shape
	// ruled means that a rule names something beneath, and made that one leads
	// there through this parent. madeFields names the fields that are such parents.
	ruled, made bool
	madeFields  []string
	// movedHere means that a rule gives the value from another path.
	movedHere bool
	// madeForFirst means that a rule leads to this list's first item.
	madeForFirst bool
	// converted means that a rule or function computes the value, so it may have
	// several spellings. inner means that it does so as a part of a larger value.
	converted, inner bool
	// joint means that an expression computes the object's fields together.
	joint bool
	// groups are the rules' sides with several paths, of which this object is the parent.
	groups []*pathGroup
	// text is set for a string that holds an object.
	text *objectText
	// arrival is a rule's default, and sourcePreset what the source's default becomes.
	arrival, sourcePreset any
}

const intOrString = "integer or string"

var (
	// anything is the shape beneath x-kubernetes-preserve-unknown-fields.
	anything = &shape{nullable: true, hash: 1, hints: hints{same: true}}
	// fieldless is the shape of a value with no schema, whose fields are all pruned.
	fieldless = &shape{nullable: true, hash: 2}

	hashSeed = maphash.MakeSeed()
)

func init() {
	anything.others, anything.items, fieldless.items = anything, anything, fieldless
}

func newRootShape(schema *structuralschema.Structural) *shape {
	if schema == nil {
		return anything
	}
	root := *schema
	root.XEmbeddedResource, root.Default = false, structuralschema.JSON{}
	s := newShape(&root, false)
	for _, name := range envelopeFields {
		delete(s.fields, name)
	}
	s.defaulted = slices.DeleteFunc(s.defaulted, func(name string) bool { return s.fields[name] == nil })
	return s
}

// newShape follows the pruning of kube-apiserver, in which a list hands
// x-kubernetes-preserve-unknown-fields on to its items.
func newShape(schema *structuralschema.Structural, open bool) *shape {
	open = open || schema.XPreserveUnknownFields
	s := &shape{typ: schema.Type, nullable: schema.Nullable, embedded: schema.XEmbeddedResource, listKeys: schema.XListMapKeys, items: fieldless}
	if schema.XIntOrString {
		s.typ = intOrString
	}
	if validation := schema.ValueValidation; validation != nil {
		s.int32 = s.typ == "integer" && validation.Format == "int32"
		for _, value := range validation.Enum {
			s.enum = append(s.enum, value.Object)
		}
	}
	if open {
		s.others, s.items = anything, anything
	}
	if schema.Items != nil {
		s.items = newShape(schema.Items, open)
	}
	if others := schema.AdditionalProperties; others != nil {
		if s.others = fieldless; others.Structural != nil {
			s.others = newShape(others.Structural, false)
		}
	}
	s.addFields(schema)
	if schema.Default.Object != nil {
		s.preset, _ = s.admit(schema.Default.Object)
	}
	s.hasDefaults = s.preset != nil || s.items.hasDefaults || s.others != nil && s.others.hasDefaults
	for _, field := range s.fields {
		s.hasDefaults = s.hasDefaults || field.hasDefaults
	}
	s.hash = s.computeHash()
	return s
}

func (s *shape) addFields(schema *structuralschema.Structural) {
	if len(schema.Properties) == 0 && !schema.XEmbeddedResource {
		return
	}
	s.fields = make(map[string]*shape, len(schema.Properties))
	for name, property := range schema.Properties {
		embeddedMetadata := schema.XEmbeddedResource && name == "metadata"
		if s.fields[name] = newShape(&property, embeddedMetadata); s.fields[name].preset != nil {
			s.defaulted = append(s.defaulted, name)
		}
	}
	for _, name := range envelopeFields {
		if schema.XEmbeddedResource && s.fields[name] == nil {
			s.fields[name] = anything
		}
	}
}

func (s *shape) computeHash() uint64 {
	summary := struct {
		typ, values, keys     string
		nullable, int32       bool
		embedded              bool
		fields, others, items uint64
	}{typ: s.typ, keys: strings.Join(s.listKeys, ","), nullable: s.nullable, int32: s.int32, embedded: s.embedded, items: s.items.hash}
	if s.enum != nil || s.preset != nil {
		summary.values = carrier.Digest([]any{s.enum, s.preset})
	}
	if s.others != nil {
		summary.others = s.others.hash
	}
	for name, field := range s.fields {
		summary.fields += maphash.Comparable(hashSeed, [2]uint64{maphash.String(hashSeed, name), field.hash})
	}
	return maphash.Comparable(hashSeed, summary)
}

func (s *shape) field(name string) *shape {
	if s == nil {
		return nil
	}
	if field, ok := s.fields[name]; ok {
		return field
	}
	return s.others
}

func (s *shape) is(typ string) bool { return s != nil && (s.typ == typ || s.typ == "") }

func (s *shape) child(segment Segment) *shape {
	switch {
	case segment.Items == NoItems && s.is("object"):
		return s.field(segment.Name)
	case segment.Items != NoItems && s.is("array"):
		return s.items
	}
	return nil
}

func (s *shape) at(path Path) *shape {
	for _, segment := range path {
		s = s.child(segment)
	}
	return s
}

// fits reports whether the version can show a value of this type, whatever lies inside it.
func (s *shape) fits(v any) bool {
	if s == nil || !s.hasTypeOf(v) {
		return false
	}
	if s.int32 {
		if n, _ := asInteger(v); n < math.MinInt32 || n > math.MaxInt32 {
			return false
		}
	}
	return s.enum == nil || v == nil || s.lists(v)
}

func (s *shape) hasTypeOf(v any) bool {
	switch v.(type) {
	case nil:
		return s.nullable
	case string:
		return s.is("string") || s.typ == intOrString
	case bool:
		return s.is("boolean")
	case int64, float64:
		_, whole := asInteger(v)
		return s.is("number") || whole && (s.typ == "integer" || s.typ == intOrString)
	case map[string]any, *object:
		return s.is("object")
	case []any, *list:
		return s.is("array")
	}
	return false
}

// lists reports whether the enum has the value.
func (s *shape) lists(v any) bool {
	return slices.ContainsFunc(s.enum, func(allowed any) bool { return equal(allowed, v) })
}

// fallback is what the version shows where a draft has nothing for it.
func (s *shape) fallback() any {
	switch {
	case s != nil && s.arrival != nil:
		return s.arrival
	case s != nil && s.preset != nil:
		return s.preset
	}
	return absent
}
