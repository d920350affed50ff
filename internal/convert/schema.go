package convert

import (
	"hash/maphash"
	"math"
	"slices"
	"strings"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"

	"github.com/strata/strata/internal/carrier"
)

// fieldSchema is the part of a field's schema that decides what a version shows. A nil one shows nothing.
type fieldSchema struct {
	// typ is an OpenAPI type, intOrString, or "" for any type.
	typ             string
	nullable, int32 bool
	enum            []any
	// embedded is set for an x-kubernetes-embedded-resource.
	embedded bool
	// schemaDefault is the schema's default with the defaults inside it filled in, or nil.
	schemaDefault any

	fields map[string]*fieldSchema
	// additional is the schema of the fields that are not named, and items that of a list's items.
	additional, items *fieldSchema
	// defaultedFields names the fields that have a default.
	defaultedFields []string
	// hasDefaults means that there is a default here, or at any depth beneath.
	hasDefaults bool

	// listKeys are the schema's own x-kubernetes-list-map-keys.
	listKeys []string
	// itemKeys identify a list's items. They come from listKeys, from another version or from a rule.
	itemKeys []Path

	// hash is equal for schemas that show the same values.
	hash uint64

	edgeHints
}

// edgeHints say what one edge brings to a field of its target. Only the schemas beneath edge.target have them.
type edgeHints struct {
	// source is the schema of the value that is moved here unchanged, if there is one.
	source *fieldSchema
	// sameAsSource means that the source has an equal schema, so a plain value fits as it is.
	sameAsSource bool
	// noSource means that nothing in the source leads here.
	noSource bool
	// rulesBeneath means that a rule names something beneath this field.
	rulesBeneath bool
	// movedHere means that a rule brings the value from another path.
	movedHere bool

	// createdByMove means that a move creates this parent for a value beneath it.
	createdByMove bool
	// createdFields names the fields that have createdByMove.
	createdFields []string
	// createdForFirstItem means that a move creates this list for a value that goes to [0].
	createdForFirstItem bool

	// converted means that a rule or a Go step computes the value, so it may have several spellings.
	converted bool
	// insideConverted means that the value is computed as a part of a larger one.
	insideConverted bool
	// computedTogether means that one expression computes all the fields of this object.
	computedTogether bool

	// groups are the sides of rules with several paths that have this object as their common parent.
	groups []*pathGroup
	// text is set for a string that holds an object as YAML or JSON.
	text *objectText
	// ruleDefault is the default of a one-sided rule, and sourceDefault what the source's default is converted to.
	ruleDefault, sourceDefault any
}

const intOrString = "integer or string"

var (
	// anySchema is the schema beneath x-kubernetes-preserve-unknown-fields.
	anySchema = &fieldSchema{nullable: true, hash: 1, edgeHints: edgeHints{sameAsSource: true}}
	// noFieldsSchema is the schema of a value with no schema, whose fields are all pruned.
	noFieldsSchema = &fieldSchema{nullable: true, hash: 2}

	hashSeed = maphash.MakeSeed()
)

func init() {
	anySchema.additional, anySchema.items, noFieldsSchema.items = anySchema, anySchema, noFieldsSchema
}

func newRootSchema(schema *structuralschema.Structural) *fieldSchema {
	if schema == nil {
		return anySchema
	}
	root := *schema
	root.XEmbeddedResource, root.Default = false, structuralschema.JSON{}
	s := newFieldSchema(&root, false)
	for _, name := range envelopeFields {
		delete(s.fields, name)
	}
	s.defaultedFields = slices.DeleteFunc(s.defaultedFields, func(name string) bool { return s.fields[name] == nil })
	return s
}

// newFieldSchema follows the pruning of kube-apiserver, in which a list hands
// x-kubernetes-preserve-unknown-fields on to its items.
func newFieldSchema(schema *structuralschema.Structural, open bool) *fieldSchema {
	open = open || schema.XPreserveUnknownFields
	s := &fieldSchema{typ: schema.Type, nullable: schema.Nullable, embedded: schema.XEmbeddedResource, listKeys: schema.XListMapKeys, items: noFieldsSchema}
	if schema.XIntOrString {
		s.typ = intOrString
	}
	if limits := schema.ValueValidation; limits != nil {
		s.int32 = s.typ == "integer" && limits.Format == "int32"
		for _, value := range limits.Enum {
			s.enum = append(s.enum, value.Object)
		}
	}
	if open {
		s.additional, s.items = anySchema, anySchema
	}
	if schema.Items != nil {
		s.items = newFieldSchema(schema.Items, open)
	}
	if others := schema.AdditionalProperties; others != nil {
		if s.additional = noFieldsSchema; others.Structural != nil {
			s.additional = newFieldSchema(others.Structural, false)
		}
	}
	s.addFields(schema)
	if schema.Default.Object != nil {
		s.schemaDefault, _ = s.pruneAndDefault(schema.Default.Object)
	}
	s.hasDefaults = s.schemaDefault != nil || s.items.hasDefaults || s.additional != nil && s.additional.hasDefaults
	for _, field := range s.fields {
		s.hasDefaults = s.hasDefaults || field.hasDefaults
	}
	s.hash = s.computeHash()
	return s
}

func (s *fieldSchema) addFields(schema *structuralschema.Structural) {
	if len(schema.Properties) == 0 && !schema.XEmbeddedResource {
		return
	}
	s.fields = make(map[string]*fieldSchema, len(schema.Properties))
	for name, property := range schema.Properties {
		embeddedMetadata := schema.XEmbeddedResource && name == "metadata"
		if s.fields[name] = newFieldSchema(&property, embeddedMetadata); s.fields[name].schemaDefault != nil {
			s.defaultedFields = append(s.defaultedFields, name)
		}
	}
	for _, name := range envelopeFields {
		if schema.XEmbeddedResource && s.fields[name] == nil {
			s.fields[name] = anySchema
		}
	}
}

func (s *fieldSchema) computeHash() uint64 {
	summary := struct {
		typ, values, keys     string
		nullable, int32       bool
		embedded              bool
		fields, others, items uint64
	}{typ: s.typ, keys: strings.Join(s.listKeys, ","), nullable: s.nullable, int32: s.int32, embedded: s.embedded, items: s.items.hash}
	if s.enum != nil || s.schemaDefault != nil {
		summary.values = carrier.Digest([]any{s.enum, s.schemaDefault})
	}
	if s.additional != nil {
		summary.others = s.additional.hash
	}
	for name, field := range s.fields {
		summary.fields += maphash.Comparable(hashSeed, [2]uint64{maphash.String(hashSeed, name), field.hash})
	}
	return maphash.Comparable(hashSeed, summary)
}

func (s *fieldSchema) field(name string) *fieldSchema {
	if s == nil {
		return nil
	}
	if field, ok := s.fields[name]; ok {
		return field
	}
	return s.additional
}

func (s *fieldSchema) is(typ string) bool { return s != nil && (s.typ == typ || s.typ == "") }

func (s *fieldSchema) child(segment Segment) *fieldSchema {
	switch {
	case segment.Items == NoItems && s.is("object"):
		return s.field(segment.Name)
	case segment.Items != NoItems && s.is("array"):
		return s.items
	}
	return nil
}

func (s *fieldSchema) at(path Path) *fieldSchema {
	for _, segment := range path {
		s = s.child(segment)
	}
	return s
}

// fits reports whether the version can show a value of this type, whatever lies inside it.
func (s *fieldSchema) fits(v any) bool {
	if s == nil || !s.hasTypeOf(v) {
		return false
	}
	if s.int32 {
		if n, _ := asInteger(v); n < math.MinInt32 || n > math.MaxInt32 {
			return false
		}
	}
	return s.enum == nil || v == nil || s.enumHas(v)
}

func (s *fieldSchema) hasTypeOf(v any) bool {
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
	case map[string]any, *draftObject:
		return s.is("object")
	case []any, *draftList:
		return s.is("array")
	}
	return false
}

// enumHas reports whether the enum has the value.
func (s *fieldSchema) enumHas(v any) bool {
	return slices.ContainsFunc(s.enum, func(allowed any) bool { return equal(allowed, v) })
}

// defaultValue returns what the version shows where a draft has nothing: a rule's default, the schema's, or absent.
func (s *fieldSchema) defaultValue() any {
	switch {
	case s != nil && s.ruleDefault != nil:
		return s.ruleDefault
	case s != nil && s.schemaDefault != nil:
		return s.schemaDefault
	}
	return absent
}

// accepts reports whether every value of a type fits the schema's type.
func (s *fieldSchema) accepts(typ string) bool {
	return s.is(typ) || s.typ == intOrString && (typ == "integer" || typ == "string") || s.typ == "number" && typ == "integer"
}

// showsDefault reports whether view is the schema's default. Where a rule has a default, that counts as a written value.
func (s *fieldSchema) showsDefault(view any) bool {
	return s != nil && s.schemaDefault != nil && s.ruleDefault == nil && equal(view, s.schemaDefault)
}

// schemaAt returns the schema at a path, or nil beneath x-kubernetes-preserve-unknown-fields.
func schemaAt(schema *structuralschema.Structural, path Path) *structuralschema.Structural {
	for _, segment := range path {
		if schema == nil {
			return nil
		}
		property, named := schema.Properties[segment.Name]
		switch {
		case segment.Items != NoItems:
			schema = schema.Items
		case named:
			schema = &property
		case schema.AdditionalProperties != nil:
			schema = schema.AdditionalProperties.Structural
		default:
			return nil
		}
	}
	return schema
}
