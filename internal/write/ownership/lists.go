package ownership

import (
	"github.com/strata/strata/internal/kind/fieldtree"
)

// A list that loses its last item usually goes, but it would take along the items that its version
// hides. Say that v1 allows only get in a set of verbs, and that v2 shows [get, delete]. When
// the owner of get gives it up at v1, the set stays there as [], so that v2 still shows [delete].

// spareEmptiedLists finds the lists that stay although they lose their last item.
func (d *decision) spareEmptiedLists(view *fieldtree.Tree) error {
	for _, list := range view.Fields {
		if list.Role != fieldtree.RoleParent || !isList(list) || list.InMetadata() || d.goesWithAnItem(list) ||
			!d.isEmptied(list) || len(list.Children) == 0 && !d.goes[list] {
			continue
		}
		stays, err := d.isMoreElsewhere(list)
		if err != nil {
			return err
		}
		if stays {
			d.spare(nil, list)
			d.emptied = append(d.emptied, list)
		}
	}
	return nil
}

// isMoreElsewhere reports whether another version has more items in a list, or a manager there holds it as one value.
func (d *decision) isMoreElsewhere(list *fieldtree.Field) (bool, error) {
	hides, err := d.live.HidesSomething(d.version)
	holder := d.heldBy[list]
	if err != nil || !hides && holder == nil {
		return false, err
	}
	for _, other := range d.otherVersions() {
		isHeld := holder != nil && holder.Version == other
		// No rule says which list is which, so it is enough that removing this one disturbs its holder.
		if d.live.Kind.Route(d.version, other).InGo() {
			if isHeld && hides {
				return true, nil
			}
			continue
		}
		if hasMore, err := d.live.HasMoreItemsAt(other, d.version, list); err != nil || hasMore {
			return hasMore, err
		}
		same, err := d.live.SameAt(other, d.version, list)
		if err != nil || isHeld && len(fieldtree.WithRole(same, fieldtree.RoleValue)) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}

func isList(f *fieldtree.Field) bool {
	_, isList := f.Value.([]any)
	return isList
}
