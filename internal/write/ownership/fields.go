package ownership

import (
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// role says how a field is owned and pruned.
type role int

const (
	// roleValue is owned whole: a scalar, an atomic list or map, or a member of a set.
	roleValue role = iota
	// roleItem is a keyed list's item, or a map's entry that has fields. It stays while it has an owner.
	roleItem
	// roleKey identifies a list's item, and comes and goes with it.
	roleKey
	// roleParent is a named struct, map or list. It stays while anything in it has an owner.
	roleParent
)

// field is a node in the tree of one view.
type field struct {
	path fieldpath.Path
	role role
	// value is the field's content as unstructured JSON. It is shared with the view.
	value    any
	parent   *field
	children []*field
}

// tree is a view, split up as its schema says that it is merged.
type tree struct {
	typed *typed.TypedValue
	root  *field
	// fields has each field before its children, and a list's items in their order.
	fields []*field
}

func newTree(view *typed.TypedValue) *tree {
	t := &tree{typed: view, root: &field{role: roleParent, value: view.AsValue().Unstructured()}}
	t.split(t.root, view.TypeRef(), nil)
	return t
}

// split adds the children of f. keys are those of the list that f is an item of.
func (t *tree) split(f *field, ref schema.TypeRef, keys []string) {
	atom, _ := t.typed.Schema().Resolve(ref)
	switch content := f.value.(type) {
	case map[string]any:
		if atom.Map == nil || atom.Map.ElementRelationship == schema.Atomic {
			break
		}
		for _, name := range slices.Sorted(maps.Keys(content)) {
			child, childRef := t.add(f, fieldpath.FieldNameElement(name), content[name]), atom.Map.ElementType
			if named, ok := atom.FindField(name); ok {
				child.role, childRef = roleParent, named.Type
			}
			if t.split(child, childRef, nil); slices.Contains(keys, name) {
				child.role = roleKey
			}
		}
		return
	case []any:
		if atom.List == nil || atom.List.ElementRelationship != schema.Associative {
			break
		}
		for _, item := range content {
			t.split(t.add(f, t.identify(item, atom.List), item), atom.List.ElementType, atom.Keys)
		}
		return
	}
	f.role = roleValue
}

func (t *tree) add(parent *field, step fieldpath.PathElement, content any) *field {
	child := &field{path: append(slices.Clip(parent.path), step), role: roleItem, value: content, parent: parent}
	parent.children = append(parent.children, child)
	t.fields = append(t.fields, child)
	return child
}

// identify returns the step that leads from a list to one of its items.
func (t *tree) identify(item any, list *schema.List) fieldpath.PathElement {
	content, isMap := item.(map[string]any)
	atom, _ := t.typed.Schema().Resolve(list.ElementType)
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

// in returns the fields that set names.
func (t *tree) in(set *fieldpath.Set) []*field {
	return only(t.fields, func(f *field) bool { return set.Has(f.path) })
}

// edited returns the view with the given fields replaced, or removed where the
// replacement is nil. A list that loses all its items goes too.
func (t *tree) edited(replacements map[*field]any) *typed.TypedValue {
	touched := map[*field]bool{}
	for f := range replacements {
		for f = f.parent; f != nil && !touched[f]; f = f.parent {
			touched[f] = true
		}
	}
	var build func(f *field) (content any, stays bool)
	build = func(f *field) (any, bool) {
		if replacement, ok := replacements[f]; ok {
			return replacement, replacement != nil
		}
		if !touched[f] {
			return f.value, true
		}
		_, isList := f.value.([]any)
		entries, items := map[string]any{}, []any(nil)
		for _, child := range f.children {
			if content, stays := build(child); stays && isList {
				items = append(items, content)
			} else if stays {
				entries[child.name()] = content
			}
		}
		if isList {
			return items, len(items) > 0
		}
		return entries, true
	}
	content, _ := build(t.root)
	//nolint:staticcheck // The view fits its schema, and so do its parts.
	return typed.AsTypedUnvalidated(value.NewValueInterface(content), t.typed.Schema(), t.typed.TypeRef())
}

// without returns the view with the fields that set names removed.
func (t *tree) without(set *fieldpath.Set) *typed.TypedValue {
	removed := map[*field]any{}
	for _, f := range t.in(set) {
		removed[f] = nil
	}
	return t.edited(removed)
}

// name is empty for what lies directly in a list.
func (f *field) name() string {
	if name := f.path[len(f.path)-1].FieldName; name != nil {
		return *name
	}
	return ""
}

func (f *field) String() string { return dotted(f.path) }

// isComposite reports whether f is an atomic list or map.
func (f *field) isComposite() bool {
	switch f.value.(type) {
	case []any, map[string]any:
		return f.role == roleValue
	}
	return false
}

// contains reports whether f, or any field in it, passes a test.
func (f *field) contains(test func(*field) bool) bool {
	return test(f) || slices.ContainsFunc(f.children, func(child *field) bool { return child.contains(test) })
}

func dotted(path fieldpath.Path) string { return strings.TrimPrefix(path.String(), ".") }

func only(fields []*field, test func(*field) bool) []*field {
	var passed []*field
	for _, f := range fields {
		if test(f) {
			passed = append(passed, f)
		}
	}
	return passed
}

func withRole(fields []*field, r role) []*field {
	return only(fields, func(f *field) bool { return f.role == r })
}

func pathsOf(fields []*field) *fieldpath.Set {
	set := fieldpath.NewSet()
	for _, f := range fields {
		set.Insert(f.path)
	}
	return set
}

// byDepth groups fields so that none lies in another of its group, outermost first.
func byDepth(fields []*field) [][]*field {
	levels := map[int][]*field{}
	for _, f := range fields {
		levels[len(f.path)] = append(levels[len(f.path)], f)
	}
	var groups [][]*field
	for _, depth := range slices.Sorted(maps.Keys(levels)) {
		groups = append(groups, levels[depth])
	}
	return groups
}
