package ownership

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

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
	live    *state
	version string
	fields  []*field
	holders []*counterparts
	// goes has the fields that are not known to be held, and heldBy the others.
	goes   map[*field]bool
	heldBy map[*field]*counterparts
}

// decide adds to p.removed those of the given fields that nobody holds.
func (p *pruning) decide(version string, givenUp *fieldpath.Set) (*decision, error) {
	d := &decision{live: p.live, version: version, goes: map[*field]bool{}, heldBy: map[*field]*counterparts{}}
	if givenUp.Empty() {
		return d, nil
	}
	view, err := p.live.tree(version)
	if err != nil {
		return nil, err
	}
	holdings := append(slices.Clip(p.others), p.claim)
	d.fields = unownedAt(view, version, givenUp, holdings)
	for _, f := range d.fields {
		d.goes[f] = true
	}
	var claim *counterparts
	for i, h := range holdings {
		if h.owned = besides(h.owned, d.fields); h.version == version || h.owned.Empty() {
			continue
		}
		holder, err := p.live.counterparts(version, h)
		if err != nil {
			return nil, err
		}
		if d.holders = append(d.holders, holder); i == len(p.others) {
			claim = holder
		}
	}
	if err := d.spareWhatIsHeld(claim); err != nil {
		return nil, err
	}
	if removed := pathsOf(only(d.fields, func(f *field) bool { return d.goes[f] })); !removed.Empty() {
		if earlier := p.removed[version]; earlier != nil {
			removed = removed.Union(earlier)
		}
		p.removed[version] = removed
	}
	return d, nil
}

// unownedAt returns the fields that would go if there were no other version.
func unownedAt(view *tree, version string, givenUp *fieldpath.Set, holdings []holding) []*field {
	owned, applied := metadataParents, metadataParents
	for _, h := range holdings {
		if h.version == version {
			owned, applied = owned.Union(h.owned), applied.Union(h.applied)
		} else {
			owned = owned.Union(within(h.owned, "metadata"))
		}
	}
	withParents := func(set *fieldpath.Set) *fieldpath.Set {
		return set.EnsureNamedFieldsAreMembers(view.typed.Schema(), view.typed.TypeRef())
	}
	unwanted, applied := withParents(givenUp).Difference(withParents(owned)), withParents(applied)
	isUnwanted := func(f *field) bool { return f.role != roleKey && unwanted.Has(f.path) }
	return only(view.fields, func(f *field) bool {
		// Having created a parent is no reason to keep it once it is empty.
		emptied := f.role == roleParent && len(f.children) > 0 && !applied.Has(f.path) && len(only(f.children, isUnwanted)) == len(f.children)
		return emptied || isUnwanted(f)
	})
}

// besides returns the part of owned that could be the same as one of fields.
// Conversion leaves metadata as it is, and keeps the status apart from the rest.
func besides(owned *fieldpath.Set, fields []*field) *fieldpath.Set {
	status, near := within(owned, "status"), fieldpath.NewSet()
	if slices.ContainsFunc(fields, inStatus) {
		near = status
	}
	if slices.ContainsFunc(fields, func(f *field) bool { return !inStatus(f) && !inMetadata(f) }) {
		near = near.Union(owned.Difference(status).Difference(within(owned, "metadata")))
	}
	return near
}

// within returns the members of set that are, or lie in, a top-level field.
func within(set *fieldpath.Set, name string) *fieldpath.Set {
	return set.Difference(set.RecursiveDifference(fieldpath.NewSet(fieldpath.MakePathOrDie(name))))
}

func inMetadata(f *field) bool { return *f.path[0].FieldName == "metadata" }
func inStatus(f *field) bool   { return *f.path[0].FieldName == "status" }

// spareWhatIsHeld asks each holder in turn. claim is the holder, if any, that stands for the applier itself.
func (d *decision) spareWhatIsHeld(claim *counterparts) error {
	for _, items := range byDepth(withRole(d.fields, roleItem)) {
		for _, holder := range d.holders {
			d.spare(holder, holder.items(d.undecided(items))...)
		}
	}
	for _, holder := range d.holders {
		held := holder.values(d.undecided(withRole(d.fields, roleValue)))
		if d.spare(holder, held...); holder != claim {
			continue
		}
		// The applier gives up what its new version cannot state, and the merge brings back the rest.
		partly, err := d.live.partlyShownAt(claim.version, d.version, held)
		if err != nil {
			return err
		}
		for _, f := range partly {
			d.goes[f] = true
			delete(d.heldBy, f)
		}
	}
	for _, parents := range byDepth(withRole(d.fields, roleParent)) {
		for _, holder := range d.holders {
			for _, emptied := range []bool{true, false} {
				candidates := only(d.undecided(parents), func(f *field) bool { return !d.goes[f.parent] && d.isEmptied(f) == emptied })
				d.spare(holder, only(holder.parents(candidates, !emptied), func(f *field) bool { return d.canStand(f, holder) })...)
			}
		}
	}
	return d.spareRequiredFields()
}

// undecided returns the fields that still go, but not merely with an item around them.
func (d *decision) undecided(fields []*field) []*field {
	return only(fields, func(f *field) bool {
		for outer := f.parent; outer != nil; outer = outer.parent {
			if outer.role == roleItem && d.goes[outer] {
				return false
			}
		}
		return d.goes[f] && !inMetadata(f)
	})
}

// spare keeps fields, and the parents that they lie in.
func (d *decision) spare(holder *counterparts, fields ...*field) {
	for _, f := range fields {
		for ; f != nil; f = f.parent {
			if d.goes[f] {
				d.goes[f], d.heldBy[f] = false, holder
			}
		}
	}
}

// isEmptied reports whether nothing would be left of a parent but other empty parents.
func (d *decision) isEmptied(parent *field) bool {
	return !slices.ContainsFunc(parent.children, func(f *field) bool { return !d.goes[f] || f.role == roleParent && !d.isEmptied(f) })
}

// canStand reports whether a parent may stay for a holder. One that loses a
// required field does not stay for hidden fields alone: they go with it.
func (d *decision) canStand(parent *field, holder *counterparts) bool {
	return len(only(d.lostRequired(parent), func(f *field) bool { return f.role == roleValue })) == 0 ||
		parent.contains(func(f *field) bool { return holder.ofValues().Has(f.path) })
}

func (d *decision) lostRequired(f *field) []*field {
	required := d.live.schemaAt(d.version, f.path).Required
	return only(f.children, func(child *field) bool { return d.goes[child] && slices.Contains(required, child.name()) })
}

// spareRequiredFields keeps what stays for a holder valid, where that holder's
// version has no way to state a required field of it.
func (d *decision) spareRequiredFields() error {
	for _, holder := range d.holders {
		var required []*field
		for _, f := range d.fields {
			if d.heldBy[f] == holder {
				required = append(required, withRole(d.lostRequired(f), roleValue)...)
			}
		}
		if len(required) == 0 {
			continue
		}
		shown := holder.forth.disturbing(required, effect.onShown)
		for _, f := range required {
			d.goes[f] = slices.Contains(shown, f)
		}
	}
	return nil
}
