package lint

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/objectpath"
	"github.com/strata/strata/internal/support/jsontree"
)

// field is one level of a version's schema: a named field, or the elements of a list or a map.
type field struct {
	*schema.Structural
	path     objectpath.Path
	parent   *field
	children []*field
	required bool
	// enum holds the allowed values as JSON, and inEnum holds them as a set.
	enum   []string
	inEnum sets.Set[string]
}

var eachElement = objectpath.Segment{Items: objectpath.EachItem}

// newTree returns the root of a version's fields, without those that every kind has.
func newTree(s *schema.Structural) *field {
	root := newField(s, nil, nil)
	root.children = slices.DeleteFunc(root.children, func(f *field) bool { return objectpath.IsEnvelope(f.name()) })
	return root
}

func newField(s *schema.Structural, parent *field, path objectpath.Path) *field {
	f := &field{Structural: s, parent: parent, path: slices.Clip(path)}
	f.enum = enumOf(f.limits())
	f.inEnum = sets.New(f.enum...)
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		child := newField(new(s.Properties[name]), f, append(f.path, objectpath.Segment{Name: name}))
		f.children = append(f.children, child)
	}
	for _, name := range f.limits().Required {
		if child := f.child(objectpath.Segment{Name: name}); child != nil {
			child.required = true
		}
	}
	if s.Items != nil {
		f.children = []*field{newField(s.Items, f, append(f.path, eachElement))}
	} else if values := s.AdditionalProperties; values != nil && values.Structural != nil {
		f.children = []*field{newField(values.Structural, f, append(f.path, eachElement))}
	}
	return f
}

func (f *field) String() string { return f.path.String() }

// name is empty for the root and for elements.
func (f *field) name() string {
	if len(f.path) == 0 {
		return ""
	}
	return f.path[len(f.path)-1].Name
}

func (f *field) isElement() bool { return len(f.path) > 0 && f.path[len(f.path)-1] == eachElement }

// element is nil unless f is a list or a map.
func (f *field) element() *field {
	if len(f.children) == 1 && f.children[0].isElement() {
		return f.children[0]
	}
	return nil
}

// child relies on the children being in order of name.
func (f *field) child(segment objectpath.Segment) *field {
	i, found := slices.BinarySearchFunc(f.children, segment.Name, func(child *field, name string) int { return cmp.Compare(child.name(), name) })
	if found && f.children[i].path[len(f.path)] == segment {
		return f.children[i]
	}
	return nil
}

// find returns the field at a path beneath f. If there is none, open tells
// whether a value is kept there all the same, as in a map.
func (f *field) find(path objectpath.Path) (found *field, open bool) {
	for _, segment := range path {
		child := f.child(segment)
		if child == nil {
			return nil, f.XPreserveUnknownFields || f.Type == "object" && f.AdditionalProperties != nil
		}
		f = child
	}
	return f, false
}

// walk visits the fields beneath f, and those beneath each for which visit returns true.
func (f *field) walk(visit func(*field) bool) {
	for _, child := range f.children {
		if visit(child) {
			child.walk(visit)
		}
	}
}

// enclosingElement returns the nearest list item or map value around f, or the root.
func (f *field) enclosingElement() *field {
	for f = f.parent; f.parent != nil && !f.isElement(); {
		f = f.parent
	}
	return f
}

// enclosingMap returns the outermost map among whose values f lies, or nil. No rule's path leads there.
func (f *field) enclosingMap() (outermost *field) {
	for ; f.parent != nil; f = f.parent {
		if f.isElement() && f.parent.Type == "object" {
			outermost = f.parent
		}
	}
	return outermost
}

func (f *field) limits() *schema.ValueValidation {
	if f.ValueValidation == nil {
		return &schema.ValueValidation{}
	}
	return f.ValueValidation
}

func enumOf(limits *schema.ValueValidation) (values []string) {
	for _, value := range limits.Enum {
		values = append(values, toJSON(value.Object))
	}
	return values
}

// allows reports whether a value, as JSON, passes the enum.
func (f *field) allows(value string) bool { return len(f.enum) == 0 || f.inEnum.Has(value) }

func (f *field) listType() string {
	if f.XListType == nil {
		return "atomic"
	}
	return *f.XListType
}

// typeName is a field's type in words, for messages.
func (f *field) typeName() string {
	switch {
	case f.XIntOrString:
		return "int-or-string"
	case f.Type == "":
		return "any value"
	case f.Type == "array":
		return "list of " + f.element().typeName()
	case f.element() != nil:
		return "map of " + f.element().typeName()
	}
	return f.Type
}

// fits reports whether values can pass between two fields as they are.
func fits(a, b *field) bool {
	both := func(is func(*field) bool) bool { return is(a) && is(b) }
	switch {
	case a.typeName() == "any value" || b.typeName() == "any value":
		return true
	case a.XIntOrString || b.XIntOrString:
		return both(func(f *field) bool { return f.XIntOrString || f.Type == "integer" || f.Type == "string" })
	case a.Type != b.Type:
		return both(func(f *field) bool { return f.Type == "integer" || f.Type == "number" })
	}
	return a.element() == nil || b.element() == nil || fits(a.element(), b.element())
}

// toJSON is a short name for what this package does with nearly every value.
func toJSON(value any) string { return jsontree.Text(value) }

func (f *field) isMap() bool { return f.Type == "object" && f.element() != nil }

// isClosed reports whether f is an object that keeps only the fields which it names.
func (f *field) isClosed() bool {
	return f.Type == "object" && f.AdditionalProperties == nil && !f.XPreserveUnknownFields
}

// sameStructure is like fits, but is false for a map and an object with named fields, between which most entries are lost.
func sameStructure(a, b *field) bool {
	for fits(a, b) {
		if a.element() == nil || b.element() == nil {
			return (!a.isMap() || !b.isClosed()) && (!b.isMap() || !a.isClosed())
		}
		a, b = a.element(), b.element()
	}
	return false
}

func defaultOf(f *field) string {
	if f.Default.Object == nil {
		return "absent"
	}
	return toJSON(f.Default.Object)
}
