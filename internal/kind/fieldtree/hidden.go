package fieldtree

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/strata/strata/internal/support/jsontree"
)

// HiddenAt returns the values and items, among fields of one version, that
// another version does not show, or not whole.
func (o *Object) HiddenAt(other, version string, fields []*Field) ([]*Field, error) {
	fields = Only(fields, func(f *Field) bool { return (f.Role == RoleValue || f.Role == RoleItem) && !f.InMetadata() })
	if len(fields) == 0 {
		return nil, nil
	}
	shown, err := o.ShownAt(other, version, fields)
	if err != nil {
		return nil, err
	}
	partly, err := o.partlyShownAt(other, version, shown)
	if err != nil {
		return nil, err
	}
	return Except(fields, Except(shown, partly)), nil
}

// ShownAt returns those fields of one version of which another version shows anything.
func (o *Object) ShownAt(other, version string, fields []*Field) ([]*Field, error) {
	r, err := o.relation(version, other)
	if err != nil {
		return nil, err
	}
	return decide(fields,
		func(f *Field) bool { return f.Contains(r.hasPartner) },
		func(f *Field) bool { return f.Contains(r.isUnknown) },
		func(doubtful []*Field) (shown []*Field) {
			for _, group := range slices.Concat(ByDepth(WithRole(doubtful, RoleItem)), ByDepth(WithRole(doubtful, RoleParent)), byColumn(WithRole(doubtful, RoleValue))) {
				shown = append(shown, r.probes[version].disturbing(group, changesTo(func(*Field) bool { return true }))...)
			}
			return shown
		}), nil
}

// MaskedAt returns the values, among fields of one version, that another version cannot show and has its default for.
func (o *Object) MaskedAt(other, version string, fields []*Field) ([]*Field, error) {
	if len(fields) == 0 || o.Kind.Route(version, other).InGo() {
		return nil, nil
	}
	if hides, err := o.HidesSomething(other); err != nil || !hides {
		return nil, err
	}
	r, err := o.InDetail().relation(version, other)
	if err != nil {
		return nil, err
	}
	masked := PathsOf(Only(r.probes[version].source.Fields, func(f *Field) bool {
		return r.differing[f] && slices.ContainsFunc(r.same[f], func(there *Field) bool { return r.differing[there] && o.IsDefault(other, there) })
	}))
	return Only(fields, func(f *Field) bool { return masked.Has(f.Path) }), nil
}

// SameAt returns the fields of another version that are known, without a search, to hold all or a part of f.
func (o *Object) SameAt(other, version string, f *Field) ([]*Field, error) {
	r, err := o.relation(version, other)
	if err != nil {
		return nil, err
	}
	return r.same[f], nil
}

// HasMoreItemsAt reports whether another version shows an item of a granular list that the list's own version hides.
// It is false across a step in Go.
func (o *Object) HasMoreItemsAt(other, version string, list *Field) (bool, error) {
	r, err := o.relation(version, other)
	if err != nil {
		return false, err
	}
	// The items of a computed list can only be counted.
	isComputed := r.unknown[list] || slices.ContainsFunc(list.Children, r.isUnknown)
	return r.incomplete[list] || isComputed && slices.ContainsFunc(r.same[list], func(there *Field) bool {
		items, _ := there.Value.([]any)
		return len(items) > len(list.Children)
	}), nil
}

// partlyShownAt returns the atomic lists and maps among fields that lose some of
// their content at another version, if its carriers are left behind.
func (o *Object) partlyShownAt(other, version string, fields []*Field) ([]*Field, error) {
	if fields = Only(fields, (*Field).IsComposite); len(fields) == 0 {
		return nil, nil
	}
	if hides, err := o.HidesSomething(other); err != nil || !hides {
		return nil, err
	}
	aroundHidden, err := o.aroundHiddenValues(other, version)
	if err != nil {
		return nil, err
	}
	// What code computes is judged by how much of it comes back.
	view, err := o.Visible(other)
	if err != nil {
		return nil, err
	}
	hub, err := o.Kind.Hub(view)
	if err != nil {
		return nil, err
	}
	stripped, err := o.of(hub).Tree(version)
	if err != nil {
		return nil, err
	}
	// A value may come back in another spelling, or in an item with another name.
	sizes, contents := map[string]int{}, map[string]bool{}
	for _, f := range Only(stripped.Fields, (*Field).IsComposite) {
		sizes[f.String()], contents[nameAndContent(f)] = countScalars(f.Value), true
	}
	return slices.DeleteFunc(fields, func(f *Field) bool {
		return contents[nameAndContent(f)] || sizes[f.String()] >= countScalars(f.Value) && !aroundHidden.Has(f.Path)
	}), nil
}

// aroundHiddenValues returns the fields that have a value in them, other than a default, for which the rules find no place at another version.
func (o *Object) aroundHiddenValues(other, version string) (*fieldpath.Set, error) {
	if o.Kind.Route(version, other).InGo() {
		return fieldpath.NewSet(), nil
	}
	r, err := o.InDetail().relation(version, other)
	if err != nil {
		return nil, err
	}
	around := fieldSet{}
	for _, f := range WithRole(r.probes[version].source.Fields, RoleValue) {
		if !r.hasPartner(f) && !r.unknown[f] && !o.IsDefault(version, f) {
			for outer := f.Parent; outer.Parent != nil; outer = outer.Parent {
				around[outer] = true
			}
		}
	}
	return PathsOf(Only(r.probes[version].source.Fields, around.has)), nil
}

func nameAndContent(f *Field) string { return f.Name() + jsontree.Text(f.Value) }

func countScalars(content any) (count int) {
	jsontree.Walk(content, func(part any) {
		if !jsontree.IsContainer(part) {
			count++
		}
	})
	return count
}
