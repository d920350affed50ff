package ownership

import (
	"slices"

	"github.com/strata/strata/internal/kind/fieldtree"
)

// spareOrphans keeps a parent for the fields in it that lost their owner only
// because another version has them as one value.
//
// Say that a list is atomic at v1 and keyed at v2. A applies [a, b] at v1, and B
// forces [n] at v2. A has lost the list, and nobody owns a and b. When B gives up
// n, the list would go with its last owned item, as it rightly does where only
// defaults are left in it. But at one version A would still own a and b, so they stay.
func (d *decision) spareOrphans() error {
	var going, unowned []*fieldtree.Field
	for _, f := range d.undecided(d.fields) {
		if f.Role != fieldtree.RoleParent {
			going = append(going, f)
			continue
		}
		unowned = append(unowned, fieldtree.Only(f.Children, func(child *fieldtree.Field) bool { return !d.goes[child] && !d.live.IsDefault(d.version, child) })...)
	}
	return d.spareUnowned(unowned, going, d.otherVersions())
}

// spareUnowned keeps those of some unowned fields that are, at another version, in one value with a field that goes.
func (d *decision) spareUnowned(unowned, going []*fieldtree.Field, others []string) error {
	if len(unowned) == 0 {
		return nil
	}
	var candidates []*fieldtree.Field
	for _, f := range unowned {
		if f.Role == fieldtree.RoleItem {
			candidates = append(candidates, f)
		} else {
			candidates = append(candidates, f.Values()...)
		}
	}
	var orphans []*fieldtree.Field
	for _, other := range others {
		whole, err := d.valuesAround(going, other)
		if err != nil {
			return err
		}
		orphans = append(orphans, whole.Values(fieldtree.WithRole(candidates, fieldtree.RoleValue))...)
		for _, items := range fieldtree.ByDepth(fieldtree.WithRole(candidates, fieldtree.RoleItem)) {
			orphans = append(orphans, whole.PartItems(items)...)
		}
	}
	for _, f := range orphans {
		if defaulted, err := d.isDefaultAnywhere(f, others); err != nil {
			return err
		} else if !defaulted {
			d.spare(nil, f)
		}
	}
	return nil
}

// valuesAround returns a holder of the values at another version that have all or a part of the given fields.
func (d *decision) valuesAround(fields []*fieldtree.Field, other string) (*fieldtree.Holder, error) {
	view, err := d.live.Tree(other)
	if err != nil {
		return nil, err
	}
	given, err := d.live.Holder(other, fieldtree.Holding{Version: d.version, Owned: fieldtree.PathsOf(fields)})
	if err != nil {
		return nil, err
	}
	values := given.Values(fieldtree.WithRole(view.Fields, fieldtree.RoleValue))
	return d.live.Holder(d.version, fieldtree.Holding{Version: other, Owned: fieldtree.PathsOf(values)})
}

func (d *decision) isDefaultAnywhere(f *fieldtree.Field, others []string) (bool, error) {
	for _, other := range others {
		same, err := d.live.SameAt(other, d.version, f)
		if err != nil || slices.ContainsFunc(same, func(there *fieldtree.Field) bool { return d.live.IsDefault(other, there) }) {
			return err == nil, err
		}
	}
	return d.live.IsDefault(d.version, f), nil
}

func (d *decision) otherVersions() []string {
	return slices.DeleteFunc(d.live.Kind.VersionNames(), func(version string) bool { return version == d.version })
}
