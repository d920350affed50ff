package fieldtree

import (
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/strata/strata/internal/objectpath"
	"github.com/strata/strata/internal/support/jsontree"
)

// Role says how a field is owned and pruned.
type Role int

const (
	// RoleValue is owned whole: a scalar, an atomic list or map, or a member of a set.
	RoleValue Role = iota
	// RoleItem is a keyed list's item, or a map's entry that has fields. It stays while it has an owner.
	RoleItem
	// RoleKey identifies a list's item, and comes and goes with it.
	RoleKey
	// RoleParent is a named struct, map or list. It stays while anything in it has an owner.
	RoleParent
)

// Field is a node in the tree of one view.
type Field struct {
	Path fieldpath.Path
	Role Role
	// Value is the field's content as unstructured JSON. It is shared with the view.
	Value  any
	Parent *Field
	// Children has an object's fields by name, and a list's items in their order.
	Children []*Field

	// declared is set if the schema names the field, as it does not an item or a map's entry.
	declared bool
	// list is the type of a list that has children.
	list *schema.List
}

// Tree is a view, split up as its schema says that it is merged.
type Tree struct {
	Typed *typed.TypedValue
	// Fields has each field before its children.
	Fields []*Field

	root        *Field
	splitAtomic bool
}

// NewTree splits a view into the fields that a manager can own.
func NewTree(view *typed.TypedValue) *Tree { return newTree(view, false) }

func newTree(view *typed.TypedValue, splitAtomic bool) *Tree {
	t := &Tree{Typed: view, root: &Field{Role: RoleParent, Value: view.AsValue().Unstructured()}, splitAtomic: splitAtomic}
	t.split(t.root, view.TypeRef(), nil)
	return t
}

// split adds the children of f. keys are those of the list that f is an item of.
func (t *Tree) split(f *Field, ref schema.TypeRef, keys []string) {
	atom, _ := t.Typed.Schema().Resolve(ref)
	switch content := f.Value.(type) {
	case map[string]any:
		if atom.Map == nil || atom.Map.ElementRelationship == schema.Atomic && !t.splitAtomic {
			break
		}
		for _, name := range slices.Sorted(maps.Keys(content)) {
			child, childRef := t.add(f, fieldpath.FieldNameElement(name), content[name]), atom.Map.ElementType
			if named, ok := atom.FindField(name); ok {
				child.Role, child.declared, childRef = RoleParent, true, named.Type
			}
			if t.split(child, childRef, nil); slices.Contains(keys, name) {
				child.Role = RoleKey
			}
		}
		return
	case []any:
		if atom.List == nil || atom.List.ElementRelationship != schema.Associative && !t.splitAtomic {
			break
		}
		f.list = atom.List
		for i, item := range content {
			t.split(t.add(f, t.identify(i, item, atom.List), item), atom.List.ElementType, atom.Keys)
		}
		return
	}
	f.Role = RoleValue
}

func (t *Tree) add(parent *Field, step fieldpath.PathElement, content any) *Field {
	child := &Field{Path: append(slices.Clip(parent.Path), step), Role: RoleItem, Value: content, Parent: parent}
	parent.Children = append(parent.Children, child)
	t.Fields = append(t.Fields, child)
	return child
}

func (t *Tree) content() map[string]any {
	content, _ := t.root.Value.(map[string]any)
	return content
}

// At returns the field at a path with the positions of items, or else the innermost field on the way to it.
func (t *Tree) At(path objectpath.Path) *Field {
	f := t.root
	for _, segment := range path {
		i, found := segment.Position, f.list != nil && segment.Position < len(f.Children)
		if segment.Items == objectpath.NoItems {
			i, found = slices.BinarySearchFunc(f.Children, segment.Name, func(child *Field, name string) int { return strings.Compare(child.Name(), name) })
		}
		if !found {
			break
		}
		f = f.Children[i]
	}
	return f
}

// identify returns the step that leads from a list to one of its items.
func (t *Tree) identify(position int, item any, list *schema.List) fieldpath.PathElement {
	if list.ElementRelationship != schema.Associative {
		return fieldpath.IndexElement(position)
	}
	content, isMap := item.(map[string]any)
	atom, _ := t.Typed.Schema().Resolve(list.ElementType)
	if !isMap || atom.Map == nil {
		return fieldpath.ValueElement(value.NewValueInterface(item))
	}
	var key value.FieldList
	for _, name := range list.Keys {
		part, isSet := content[name]
		if declared, _ := atom.FindField(name); !isSet {
			part = declared.Default
		}
		if isSet || part != nil {
			key = append(key, value.Field{Name: name, Value: value.NewValueInterface(part)})
		}
	}
	key.Sort()
	return fieldpath.PathElement{Key: &key}
}

// In returns the fields that set names.
func (t *Tree) In(set *fieldpath.Set) []*Field {
	return Only(t.Fields, func(f *Field) bool { return set.Has(f.Path) })
}

// Edited returns the view with the given fields replaced, or removed where the
// replacement is nil. A list that loses all its items goes too.
func (t *Tree) Edited(replacements map[*Field]any) *typed.TypedValue {
	touched := map[*Field]bool{}
	for f := range replacements {
		for f = f.Parent; f != nil && !touched[f]; f = f.Parent {
			touched[f] = true
		}
	}
	var build func(f *Field) (content any, stays bool)
	build = func(f *Field) (any, bool) {
		if replacement, ok := replacements[f]; ok {
			return replacement, replacement != nil
		}
		if !touched[f] {
			return f.Value, true
		}
		_, isList := f.Value.([]any)
		entries, items := map[string]any{}, []any(nil)
		for _, child := range f.Children {
			if content, stays := build(child); stays && isList {
				items = append(items, content)
			} else if stays {
				entries[child.Name()] = content
			}
		}
		if isList {
			return items, len(items) > 0
		}
		return entries, true
	}
	content, _ := build(t.root)
	//nolint:staticcheck // The view fits its schema, and so do its parts.
	return typed.AsTypedUnvalidated(value.NewValueInterface(content), t.Typed.Schema(), t.Typed.TypeRef())
}

// Keeping returns the view with nothing but the given fields and those that they lie in.
func (t *Tree) Keeping(set *fieldpath.Set) *typed.TypedValue {
	gone := make(map[*Field]any, len(t.Fields))
	for _, f := range t.Fields {
		gone[f] = nil
	}
	for _, f := range t.In(set) {
		for ; f != nil; f = f.Parent {
			delete(gone, f)
		}
	}
	return t.Edited(gone)
}

// Name is empty for what lies directly in a list.
func (f *Field) Name() string {
	if name := f.Path[len(f.Path)-1].FieldName; name != nil {
		return *name
	}
	return ""
}

func (f *Field) String() string { return strings.TrimPrefix(f.Path.String(), ".") }

// IsComposite reports whether f is an atomic list or map.
func (f *Field) IsComposite() bool { return f.Role == RoleValue && jsontree.IsContainer(f.Value) }

// InMetadata reports whether f lies in the metadata, which is the same at every version.
func (f *Field) InMetadata() bool { return *f.Path[0].FieldName == "metadata" }

func (f *Field) inEnvelope() bool { return objectpath.IsEnvelope(*f.Path[0].FieldName) }

func (f *Field) liesIn(outer *Field) bool {
	for f = f.Parent; f != nil && f != outer; {
		f = f.Parent
	}
	return f != nil
}

// inItem reports whether f lies in an item that passes a test.
func (f *Field) inItem(test func(*Field) bool) bool {
	for outer := f.Parent; outer != nil; outer = outer.Parent {
		if outer.Role == RoleItem && test(outer) {
			return true
		}
	}
	return false
}

// Contains reports whether f, or any field in it, passes a test.
func (f *Field) Contains(test func(*Field) bool) bool {
	return test(f) || slices.ContainsFunc(f.Children, func(child *Field) bool { return child.Contains(test) })
}

// Values returns the values that f is or has, at any depth.
func (f *Field) Values() (values []*Field) {
	if f.Role == RoleValue {
		return []*Field{f}
	}
	for _, child := range f.Children {
		values = append(values, child.Values()...)
	}
	return values
}

// Only returns the fields that pass a test.
func Only(fields []*Field, test func(*Field) bool) []*Field {
	var passed []*Field
	for _, f := range fields {
		if test(f) {
			passed = append(passed, f)
		}
	}
	return passed
}

// Except returns the fields that are not among others.
func Except(fields, others []*Field) []*Field {
	excluded := make(fieldSet, len(others))
	for _, f := range others {
		excluded[f] = true
	}
	return Only(fields, func(f *Field) bool { return !excluded[f] })
}

// WithRole returns the fields that have a role.
func WithRole(fields []*Field, r Role) []*Field {
	return Only(fields, func(f *Field) bool { return f.Role == r })
}

// PathsOf returns the fields as a set.
func PathsOf(fields []*Field) *fieldpath.Set {
	set := fieldpath.NewSet()
	for _, f := range fields {
		set.Insert(f.Path)
	}
	return set
}

// ByDepth groups fields so that none lies in another of its group, outermost first.
func ByDepth(fields []*Field) [][]*Field {
	levels := map[int][]*Field{}
	for _, f := range fields {
		levels[len(f.Path)] = append(levels[len(f.Path)], f)
	}
	var groups [][]*Field
	for _, depth := range slices.Sorted(maps.Keys(levels)) {
		groups = append(groups, levels[depth])
	}
	return groups
}

// byColumn groups the fields that are one field of the schema, such as the port of each item, in the order of their first.
func byColumn(fields []*Field) (groups [][]*Field) {
	numbers := map[string]int{}
	for _, f := range fields {
		var column []byte
		for outer := f; outer != nil; outer = outer.Parent {
			if column = append(column, 0); outer.declared {
				column = append(column, outer.Name()...)
			}
		}
		number, known := numbers[string(column)]
		if !known {
			number, numbers[string(column)], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[number] = append(groups[number], f)
	}
	return groups
}
