package ownership

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/strata/strata/internal/kind/fieldtree"
)

// One value at the applier's version may be several at another, and a manager there may hold only
// some of them. Say that a list is atomic at v1 and keyed at v2. A applied [a, b] at v1, and B
// applied [a] at v2. A now applies {} at v1:
//
//	decide          the list stays, as B holds a part of it
//	decideOnParts   at v2 nobody holds b, so b goes there, and both versions show [a]
//
// If v2 cannot show b at all, trimUnseenParts removes it from within the list at v1.

// decideOnParts goes through the values that stay because others hold them, and removes the parts that nobody holds.
func (p *pruning) decideOnParts(d *decision) error {
	staying := fieldtree.Only(fieldtree.WithRole(d.fields, fieldtree.RoleValue), func(f *fieldtree.Field) bool { return d.heldBy[f] != nil })
	heldAt := map[string][]*fieldtree.Field{}
	for _, holder := range d.holders {
		shared := holder.ValuesOrAround(staying)
		if len(shared) == 0 {
			continue
		}
		heldAt[holder.Version] = append(heldAt[holder.Version], shared...)
		parts, err := p.unheldParts(shared, holder.Holding)
		if err != nil {
			return err
		}
		if _, err := p.decide(holder.Version, parts); err != nil {
			return err
		}
	}
	if err := p.trimUnseenParts(heldAt); err != nil {
		return err
	}
	for version := range heldAt {
		if err := p.trimDefaultedParts(version); err != nil {
			return err
		}
	}
	return nil
}

// trimDefaultedParts looks at the parts that go at a holder's version and that the next version does
// not show. If one has a default at the last version, it is removed there instead, so that it gets that default.
func (p *pruning) trimDefaultedParts(version string) error {
	removed, removes := p.removed[version]
	if !removes || version == p.last || version == p.next {
		return nil
	}
	detail := p.live.InDetail()
	view, err := detail.Tree(version)
	if err != nil {
		return err
	}
	parts := fieldtree.WithRole(view.In(removed.fields), fieldtree.RoleValue)
	shown, err := detail.ShownAt(p.next, version, parts)
	if err != nil {
		return err
	}
	var moved, trimmed []*fieldtree.Field
	for _, f := range fieldtree.Except(parts, shown) {
		same, err := detail.SameAt(p.last, version, f)
		if err != nil {
			return err
		}
		if len(same) == 1 && detail.SchemaAt(p.last, same[0].Path).Default != nil {
			moved, trimmed = append(moved, f), append(trimmed, same[0])
		}
	}
	if len(moved) > 0 {
		p.trimmed = p.trimmed.with(removal{fields: fieldtree.PathsOf(trimmed), emptied: fieldpath.NewSet()})
		p.removed[version] = removal{fields: removed.fields.Difference(fieldtree.PathsOf(moved)), emptied: removed.emptied}
	}
	return nil
}

// unheldParts returns the fields at a holding's version that are parts of the shared values, and that it lacks.
func (p *pruning) unheldParts(shared []*fieldtree.Field, h fieldtree.Holding) (*fieldpath.Set, error) {
	c, err := p.live.Holder(h.Version, fieldtree.Holding{Version: p.last, Owned: fieldtree.PathsOf(shared)})
	if err != nil {
		return nil, err
	}
	view, err := p.live.Tree(h.Version)
	if err != nil {
		return nil, err
	}
	candidates := fieldtree.Only(view.Fields, func(f *fieldtree.Field) bool { return !h.Owned.Has(f.Path) && !f.InMetadata() })
	parts := c.Values(fieldtree.Only(candidates, func(f *fieldtree.Field) bool {
		return f.Role == fieldtree.RoleValue || f.Role == fieldtree.RoleParent && len(f.Children) == 0
	}))
	for _, items := range fieldtree.ByDepth(fieldtree.WithRole(candidates, fieldtree.RoleItem)) {
		parts = append(parts, c.PartItems(items)...)
	}
	return fieldtree.PathsOf(parts), nil
}

// trimUnseenParts sets p.trimmed to the parts of atomic lists and maps that no
// holder's version shows. heldAt has the values that are held, by that version.
func (p *pruning) trimUnseenParts(heldAt map[string][]*fieldtree.Field) error {
	var hidden, whole []*fieldtree.Field
	for version, values := range heldAt {
		hides, err := p.live.HidesSomething(version)
		if err != nil {
			return err
		}
		if values = fieldtree.Only(values, (*fieldtree.Field).IsComposite); hides {
			hidden = append(hidden, values...)
		} else {
			whole = append(whole, values...)
		}
	}
	values := fieldtree.PathsOf(fieldtree.Except(hidden, whole))
	if values.Empty() {
		return nil
	}
	detail := p.live.InDetail()
	view, err := detail.Tree(p.last)
	if err != nil {
		return err
	}
	unseen := fieldtree.Only(view.Fields, func(f *fieldtree.Field) bool { return hasAncestor(values, f.Path) })
	for version, held := range heldAt {
		paths := fieldtree.PathsOf(held)
		shown, err := detail.ShownAt(version, p.last, fieldtree.Only(unseen, func(f *fieldtree.Field) bool { return hasAncestor(paths, f.Path) }))
		if err != nil {
			return err
		}
		masked, err := detail.MaskedAt(version, p.last, shown)
		if err != nil {
			return err
		}
		unseen = fieldtree.Except(unseen, fieldtree.Except(shown, masked))
	}
	// What stays must stay valid.
	goes := map[*fieldtree.Field]bool{}
	for _, f := range unseen {
		goes[f] = !slices.Contains(detail.SchemaAt(p.last, f.Parent.Path).Required, f.Name())
	}
	if unseen = fieldtree.Only(unseen, func(f *fieldtree.Field) bool { return goes[f] }); len(unseen) == 0 {
		return nil
	}
	emptied := fieldtree.Only(view.Fields, func(f *fieldtree.Field) bool {
		return isList(f) && len(f.Children) > 0 && !slices.ContainsFunc(f.Children, func(item *fieldtree.Field) bool { return !goes[item] })
	})
	p.trimmed = removal{fields: fieldtree.PathsOf(unseen), emptied: fieldtree.PathsOf(emptied)}
	return nil
}
