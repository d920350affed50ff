package ownership

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/strata/strata/internal/kind/fieldtree"
)

// A field that an applier gives up stays if a manager at any version holds it. Say that v1's ttl
// is v2's retention.seconds. A applied {name: a, ttl: 60} at v1, and B {retention: {seconds: 60}}
// at v2. A now applies {} at v1:
//
//	unownedAt         name and ttl have no other owner at v1, so both would go
//	spareWhatIsHeld   B holds ttl under its other name, so only name goes
//
// The other steps of decide also only ever spare fields.

// metadataParents also hold what nobody owns, such as the server's finalizers.
var metadataParents = fieldpath.NewSet(
	fieldpath.MakePathOrDie("metadata"),
	fieldpath.MakePathOrDie("metadata", "labels"),
	fieldpath.MakePathOrDie("metadata", "annotations"),
	fieldpath.MakePathOrDie("metadata", "finalizers"),
	fieldpath.MakePathOrDie("metadata", "ownerReferences"),
)

// decision sorts the fields that nobody owns at one version into those that are
// held at another, and those that go.
type decision struct {
	live    *fieldtree.Object
	version string
	fields  []*fieldtree.Field
	holders []*fieldtree.Holder
	// goes has the fields that are not known to be held, and heldBy the others.
	goes   map[*fieldtree.Field]bool
	heldBy map[*fieldtree.Field]*fieldtree.Holder
	// emptied has the lists that stay although all their items go.
	emptied []*fieldtree.Field
}

// decide adds to p.removed those of the given fields that nobody holds.
func (p *pruning) decide(version string, givenUp *fieldpath.Set) (*decision, error) {
	d := &decision{live: p.live, version: version, goes: map[*fieldtree.Field]bool{}, heldBy: map[*fieldtree.Field]*fieldtree.Holder{}}
	if givenUp.Empty() {
		return d, nil
	}
	view, err := p.live.Tree(version)
	if err != nil {
		return nil, err
	}
	holdings := append(slices.Clip(p.others), p.claim)
	d.fields = unownedAt(view, version, givenUp, holdings)
	for _, f := range d.fields {
		d.goes[f] = true
	}
	for _, h := range holdings {
		if h.Owned = comparablePart(h.Owned, d.fields); h.Version == version || h.Owned.Empty() {
			continue
		}
		holder, err := p.live.Holder(version, h)
		if err != nil {
			return nil, err
		}
		d.holders = append(d.holders, holder)
	}
	if err := d.spareWhatIsHeld(); err != nil {
		return nil, err
	}
	if err := d.spareClaimedParents(p.claim); err != nil {
		return nil, err
	}
	if err := d.spareOrphans(); err != nil {
		return nil, err
	}
	if err := d.spareEmptiedLists(view); err != nil {
		return nil, err
	}
	p.removed[version] = p.removed[version].with(d.removal())
	if p.removed[version].fields.Empty() {
		delete(p.removed, version)
	}
	return d, nil
}

// unownedAt returns the fields that would go if there were no other version.
func unownedAt(view *fieldtree.Tree, version string, givenUp *fieldpath.Set, holdings []fieldtree.Holding) []*fieldtree.Field {
	owned, applied := metadataParents, metadataParents
	for _, h := range holdings {
		if h.Version == version {
			owned, applied = owned.Union(h.Owned), applied.Union(h.Applied)
		} else {
			owned = owned.Union(within(h.Owned, "metadata"))
		}
	}
	withParents := func(set *fieldpath.Set) *fieldpath.Set {
		return set.EnsureNamedFieldsAreMembers(view.Typed.Schema(), view.Typed.TypeRef())
	}
	unwanted, applied := withParents(givenUp).Difference(withParents(owned)), withParents(applied)
	isUnwanted := func(f *fieldtree.Field) bool { return f.Role != fieldtree.RoleKey && unwanted.Has(f.Path) }
	return fieldtree.Only(view.Fields, func(f *fieldtree.Field) bool {
		// Having created a parent is no reason to keep it once it is empty.
		emptied := f.Role == fieldtree.RoleParent && len(f.Children) > 0 && !applied.Has(f.Path) && len(fieldtree.Only(f.Children, isUnwanted)) == len(f.Children)
		return emptied || isUnwanted(f)
	})
}

// comparablePart returns the part of owned that could be the same as one of fields.
// Conversion leaves metadata as it is, and keeps the status apart from the rest.
func comparablePart(owned *fieldpath.Set, fields []*fieldtree.Field) *fieldpath.Set {
	status, near := within(owned, "status"), fieldpath.NewSet()
	if slices.ContainsFunc(fields, inStatus) {
		near = status
	}
	if slices.ContainsFunc(fields, func(f *fieldtree.Field) bool { return !inStatus(f) && !f.InMetadata() }) {
		near = near.Union(owned.Difference(status).Difference(within(owned, "metadata")))
	}
	return near
}

// within returns the members of set that are, or lie in, a top-level field.
func within(set *fieldpath.Set, name string) *fieldpath.Set {
	return set.Difference(set.RecursiveDifference(fieldpath.NewSet(fieldpath.MakePathOrDie(name))))
}

func inStatus(f *fieldtree.Field) bool { return *f.Path[0].FieldName == "status" }

// spareWhatIsHeld keeps the items, then the values and then the parents that a holder has.
// The applier's new claim is a holder too, if it is at another version.
func (d *decision) spareWhatIsHeld() error {
	for _, items := range fieldtree.ByDepth(fieldtree.WithRole(d.fields, fieldtree.RoleItem)) {
		for _, holder := range d.holders {
			d.spare(holder, holder.Items(d.undecided(items))...)
		}
	}
	for _, holder := range d.holders {
		held := holder.ValuesOrAround(d.undecided(fieldtree.WithRole(d.fields, fieldtree.RoleValue)))
		masked, err := d.maskedInAtomicValues(holder, held)
		if err != nil {
			return err
		}
		d.spare(holder, fieldtree.Except(held, masked)...)
	}
	for _, parents := range fieldtree.ByDepth(fieldtree.WithRole(d.fields, fieldtree.RoleParent)) {
		for _, holder := range d.holders {
			for _, emptied := range []bool{true, false} {
				candidates := fieldtree.Only(d.undecided(parents), func(f *fieldtree.Field) bool { return !d.goes[f.Parent] && d.isEmptied(f) == emptied })
				d.spare(holder, fieldtree.Only(holder.Parents(candidates, !emptied), func(f *fieldtree.Field) bool { return d.canStand(f, holder) })...)
			}
		}
	}
	return d.spareRequiredFields()
}

// maskedInAtomicValues returns the held values for which the holder's version shows only a
// default, inside an atomic value. Unlike the owner of that very field, the holder may never have stated it.
func (d *decision) maskedInAtomicValues(holder *fieldtree.Holder, held []*fieldtree.Field) (found []*fieldtree.Field, _ error) {
	masked, err := d.live.MaskedAt(holder.Version, d.version, held)
	if err != nil {
		return nil, err
	}
	for _, f := range masked {
		same, err := d.live.SameAt(holder.Version, d.version, f)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(same, (*fieldtree.Field).IsComposite) {
			found = append(found, f)
		}
	}
	return found, nil
}

// spareClaimedParents keeps the parents in which the applier now states something
// at another version, even if all of that is new. What nobody owns in them then
// stays, as it does within one version.
func (d *decision) spareClaimedParents(claim fieldtree.Holding) error {
	parents := d.undecided(fieldtree.WithRole(d.fields, fieldtree.RoleParent))
	if claim.Version == d.version || len(parents) == 0 {
		return nil
	}
	view, err := d.live.Tree(claim.Version)
	if err != nil {
		return err
	}
	around := claim.Owned.EnsureNamedFieldsAreMembers(view.Typed.Schema(), view.Typed.TypeRef()).Difference(claim.Owned)
	holder, err := d.live.Holder(d.version, fieldtree.Holding{Version: claim.Version, Owned: comparablePart(around, parents)})
	if err != nil {
		return err
	}
	for _, level := range fieldtree.ByDepth(parents) {
		d.spare(nil, holder.SameParents(level)...)
	}
	return nil
}

// removal returns what goes.
func (d *decision) removal() removal {
	return removal{
		fields:  fieldtree.PathsOf(fieldtree.Only(d.fields, func(f *fieldtree.Field) bool { return d.goes[f] })),
		emptied: fieldtree.PathsOf(d.emptied),
	}
}

// undecided returns the fields that are still to go, apart from metadata and from those in an item that goes as a whole.
func (d *decision) undecided(fields []*fieldtree.Field) []*fieldtree.Field {
	return fieldtree.Only(fields, func(f *fieldtree.Field) bool { return d.goes[f] && !f.InMetadata() && !d.goesWithAnItem(f) })
}

func (d *decision) goesWithAnItem(f *fieldtree.Field) bool {
	for outer := f.Parent; outer != nil; outer = outer.Parent {
		if outer.Role == fieldtree.RoleItem && d.goes[outer] {
			return true
		}
	}
	return false
}

// spare keeps fields, and the parents that they lie in.
func (d *decision) spare(holder *fieldtree.Holder, fields ...*fieldtree.Field) {
	for _, f := range fields {
		for ; f != nil; f = f.Parent {
			if d.goes[f] {
				d.goes[f], d.heldBy[f] = false, holder
			}
		}
	}
}

// isEmptied reports whether nothing would be left of a parent but other empty parents.
func (d *decision) isEmptied(parent *fieldtree.Field) bool {
	return !slices.ContainsFunc(parent.Children, func(f *fieldtree.Field) bool { return !d.goes[f] || f.Role == fieldtree.RoleParent && !d.isEmptied(f) })
}

// canStand reports whether a parent may stay for a holder. One that loses a
// required field does not stay for hidden fields alone: they go with it.
func (d *decision) canStand(parent *fieldtree.Field, holder *fieldtree.Holder) bool {
	return len(fieldtree.Only(d.lostRequired(parent), func(f *fieldtree.Field) bool { return f.Role == fieldtree.RoleValue })) == 0 ||
		len(holder.Values(parent.Values())) > 0
}

func (d *decision) lostRequired(f *fieldtree.Field) []*fieldtree.Field {
	required := d.live.SchemaAt(d.version, f.Path).Required
	return fieldtree.Only(f.Children, func(child *fieldtree.Field) bool { return d.goes[child] && slices.Contains(required, child.Name()) })
}

// spareRequiredFields keeps what stays for a holder valid, where that holder's
// version has no way to state a required field of it.
func (d *decision) spareRequiredFields() error {
	for _, holder := range d.holders {
		var required []*fieldtree.Field
		for _, f := range d.fields {
			if d.heldBy[f] == holder {
				required = append(required, fieldtree.WithRole(d.lostRequired(f), fieldtree.RoleValue)...)
			}
		}
		if len(required) == 0 {
			continue
		}
		shown, err := d.live.ShownAt(holder.Version, d.version, required)
		if err != nil {
			return err
		}
		for _, f := range fieldtree.Except(required, shown) {
			d.goes[f] = false
		}
	}
	return nil
}
