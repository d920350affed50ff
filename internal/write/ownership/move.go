package ownership

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/fieldtree"
	"github.com/strata/strata/internal/objectpath"
	"github.com/strata/strata/internal/support/jsontree"
)

// Retiring a version rewrites each entry at that version in the terms of another. Say that v1's size
// is v2's replicas, that v1's map env is a keyed list at v2, and that only v1 has debug:
//
//	before   A owns size, env.X and debug at v1
//	after    A owns replicas, env[name=X] and that item's name and value at v2
//
// The value of debug stays but loses its owner, so it is named in the result.

// MoveManagers returns the managedFields of hub with every manager at one
// version moved to another, where it owns the same fields. Entries that then
// coincide are merged. unowned names the fields that lose an owner, as the new
// version cannot show them. A manager goes to one of the fallback versions if it
// keeps more there. It leaves hub as it is, and is safe for concurrent use.
func (t *Tracker) MoveManagers(hub kind.Object, from, to string, fallbacks ...string) (entries []metav1.ManagedFieldsEntry, unowned []string, err error) {
	for _, version := range append([]string{from, to}, fallbacks...) {
		if t.kind.Version(version) == nil {
			return nil, nil, fmt.Errorf("%s has no version %q", t.kind.Name, version)
		}
	}
	l, err := t.openLedger(hub.GetManagedFields())
	if err != nil {
		return nil, nil, err
	}
	if from == to || !slices.ContainsFunc(l.entries, func(e *entry) bool { return e.version == from }) {
		return hub.GetManagedFields(), nil, nil
	}
	live := fieldtree.Of(t.kind, t.kind.Views(hub))
	for _, e := range slices.Clone(l.entries) {
		if e.version != from {
			continue
		}
		moved, hidden, err := t.fieldsByVersion(withZerosFilled(live, from, e.fields), e, to, fallbacks)
		if err != nil {
			return nil, nil, err
		}
		unowned = append(unowned, hidden...)
		for version, fields := range moved {
			l.move(e, version, fields)
		}
	}
	if entries, err = l.close(); err != nil {
		return nil, nil, err
	}
	slices.Sort(unowned)
	return append(entries, l.unknown...), slices.Compact(unowned), nil
}

// fieldsByVersion returns what an entry will own at each version, and names the fields that it loses.
// An applier can be at only one version, while any other writer may have an entry at each.
func (t *Tracker) fieldsByVersion(s *fieldtree.Object, e *entry, to string, fallbacks []string) (moved map[string]*fieldpath.Set, lost []string, err error) {
	fields, lost, err := t.translateOnce(s, e, to)
	if err != nil {
		return nil, nil, err
	}
	moved = map[string]*fieldpath.Set{to: fields}
	for _, other := range fallbacks {
		if len(lost) == 0 {
			break
		}
		fields, hidden, err := translate(s, e.fields, e.version, other)
		if err != nil {
			return nil, nil, err
		}
		// A name may be that of a parent, so one version's may lie in the other's.
		lostThereToo, lostHereToo := namesWithin(lost, hidden), namesWithin(hidden, lost)
		switch gains := len(lostThereToo) < len(lost); {
		case gains && e.Operation != metav1.ManagedFieldsOperationApply:
			moved[other], lost = fields, sets.List(sets.New(lostThereToo...).Insert(lostHereToo...))
		case gains && len(lostHereToo) == len(hidden):
			moved, lost = map[string]*fieldpath.Set{other: fields}, hidden
		}
	}
	return moved, lost, nil
}

// translationKey is all that the result of translate depends on, if it loses no field.
type translationKey struct {
	object fieldtree.Fingerprint
	owned  string
}

// translateOnce is translate for an entry. The objects of one resource are mostly alike, so it reuses
// the result of a search, but never where the new version hides a field or an owner loses one.
func (t *Tracker) translateOnce(s *fieldtree.Object, e *entry, to string) (*fieldpath.Set, []string, error) {
	hides, err := s.HidesSomething(to)
	key, reusable := translationKey{owned: string(e.FieldsV1.GetRawBytes())}, false
	if err == nil && !hides && len(key.owned) <= maxCachedSetBytes && !e.fields.Equals(within(e.fields, "metadata")) {
		key.object, reusable, err = s.Fingerprint(e.version, to)
	}
	if err != nil {
		return nil, nil, err
	}
	if known, found := t.translations.Get(key); found {
		return known.(*fieldpath.Set), nil, nil
	}
	fields, lost, err := translate(s, e.fields, e.version, to)
	if reusable && err == nil && len(lost) == 0 {
		t.translations.Add(key, fields)
	}
	return fields, lost, err
}

// namesWithin returns the names of the fields that are among others, or lie in one of them.
func namesWithin(names, others []string) (found []string) {
	isOther := sets.New(others...)
	for _, name := range names {
		for end := len(name); end > 0; end = strings.LastIndexAny(name[:end], ".[") {
			if isOther.Has(name[:end]) {
				found = append(found, name)
				break
			}
		}
	}
	return found
}

// translate returns the fields at one version that are owned at another, and names those that it cannot show.
func translate(s *fieldtree.Object, owned *fieldpath.Set, from, to string) (_ *fieldpath.Set, hidden []string, err error) {
	metadata := within(owned, "metadata")
	if owned = owned.Difference(metadata); owned.Empty() {
		return metadata, nil, nil
	}
	c, err := s.Holder(to, fieldtree.Holding{Version: from, Owned: owned})
	if err != nil {
		return nil, nil, err
	}
	source, err := s.Tree(from)
	if err != nil {
		return nil, nil, err
	}
	target, err := s.Tree(to)
	if err != nil {
		return nil, nil, err
	}
	fields := source.In(owned)
	candidates := fieldtree.Only(target.Fields, func(f *fieldtree.Field) bool { return !f.InMetadata() })
	same := c.Values(fieldtree.Only(candidates, func(f *fieldtree.Field) bool { return f.Role == fieldtree.RoleValue || f.Role == fieldtree.RoleKey }))
	for _, items := range fieldtree.ByDepth(fieldtree.WithRole(candidates, fieldtree.RoleItem)) {
		for _, item := range c.Items(items) {
			same = append(append(same, item), fieldtree.WithRole(item.Children, fieldtree.RoleKey)...)
		}
	}
	for _, parents := range fieldtree.ByDepth(fieldtree.WithRole(candidates, fieldtree.RoleParent)) {
		same = append(same, c.SameParents(parents)...)
	}
	translated := fieldtree.PathsOf(same)

	unshown, err := s.HiddenAt(to, from, fields)
	if err != nil {
		return nil, nil, err
	}
	hidden = namesOf(outermost(fields, unshown))
	absent := owned.Leaves().Difference(fieldtree.PathsOf(fields))
	if absent.Empty() {
		return translated.Union(metadata), hidden, nil
	}
	// What an applier stated as empty is not in the object, and goes where the rules would put it.
	route := s.Kind.Route(from, to)
	hasRoom := roomIn(target)
	for path := range absent.All() {
		if moved := withItemsOf(path, route.Follow(fieldtree.InSchema(path))); moved != nil && s.SchemaAt(to, moved) != fieldtree.NoSchema && hasRoom(moved) {
			translated.Insert(moved)
		}
	}
	return translated.Union(metadata), hidden, nil
}

// roomIn returns a test for the paths that could be owned apart in a view: it has each of their items, and no atomic value around them.
func roomIn(view *fieldtree.Tree) func(fieldpath.Path) bool {
	all, values := fieldtree.PathsOf(view.Fields), fieldtree.PathsOf(fieldtree.WithRole(view.Fields, fieldtree.RoleValue))
	return func(path fieldpath.Path) bool {
		for i, step := range path {
			if step.FieldName == nil && !all.Has(path[:i+1]) {
				return false
			}
		}
		return !hasAncestor(values, path)
	}
}

// withItemsOf puts the items of one path in place of the [*] of another. It returns nil if their numbers differ.
func withItemsOf(source fieldpath.Path, path objectpath.Path) (result fieldpath.Path) {
	items := slices.DeleteFunc(source.Copy(), func(step fieldpath.PathElement) bool { return step.FieldName != nil })
	if len(path)-path.Count(objectpath.NoItems) != len(items) {
		return nil
	}
	for _, segment := range path {
		if segment.Items == objectpath.NoItems {
			result = append(result, fieldpath.FieldNameElement(segment.Name))
		} else {
			result, items = append(result, items[0]), items[1:]
		}
	}
	return result
}

// withZerosFilled returns the object with a value in each owned field that holds
// a zero. A Go type omits those, yet their owner conflicts with any other value.
// It returns s if there are none, or if the kind cannot convert the result.
func withZerosFilled(s *fieldtree.Object, version string, owned *fieldpath.Set) *fieldtree.Object {
	view, err := s.Tree(version)
	if err != nil {
		return s
	}
	isSet := func(f *fieldtree.Field) bool { return f.Value != "" || f.Role == fieldtree.RoleKey }
	zeros := owned.Difference(within(owned, "metadata")).Leaves().Difference(fieldtree.PathsOf(fieldtree.Only(view.In(owned), isSet)))
	fillers := map[string]map[string]any{}
	for path := range zeros.All() {
		parent, name := path[:len(path)-1].String(), path[len(path)-1].FieldName
		if filler := nonZero(s.SchemaAt(version, path)); name != nil && filler != nil {
			if fillers[parent] == nil {
				fillers[parent] = map[string]any{}
			}
			fillers[parent][*name] = filler
		}
	}
	if len(fillers) == 0 {
		return s
	}
	editable := fieldtree.NewTree(withFields(view.Typed, jsontree.Clone(fieldsOf(view.Typed)).(map[string]any)))
	for _, f := range editable.Fields {
		if content, isMap := f.Value.(map[string]any); isMap {
			maps.Copy(content, fillers[f.Path.String()])
		}
	}
	edited, err := s.Kind.FromMerged(editable.Typed, version)
	if err != nil {
		return s
	}
	result, err := s.Replaced(edited, version)
	if err != nil {
		return s
	}
	return result
}

// nonZero returns a value of a simple type, or nil.
func nonZero(s *spec.Schema) any {
	switch {
	case len(s.Enum) > 0:
		return fieldtree.OtherEnumValue(s, "")
	case s.Type.Contains("integer"), s.Type.Contains("number"):
		return 1
	case s.Type.Contains("boolean"):
		return true
	case s.Type.Contains("string") && s.Format == "":
		return "1"
	case s.Items != nil && s.Items.Schema != nil && nonZero(s.Items.Schema) != nil:
		return []any{nonZero(s.Items.Schema)}
	}
	return nil
}
