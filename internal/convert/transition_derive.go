package convert

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// derivation holds the drafts that one version's view gives at each of the others.
type derivation struct {
	from     *version
	arrivals []incomingDraft
}

// derivations returns one for each version that has a view. The views may lack their defaults.
func (c *Converter) derivations(written []Content, meta *metav1.ObjectMeta) (derivations []derivation) {
	views := make([]Content, len(written))
	for _, v := range c.versions {
		if written[v.index] != nil {
			views[v.index] = v.root.withDefaults(written[v.index])
		}
	}
	for _, v := range c.versions {
		if written[v.index] != nil {
			w := newWalk(slices.Clone(views), meta)
			// With a draft of its own, the first version goes through the overlay pass too, which leaves out its defaults.
			w.incoming[v.index] = incomingDraft{edge: &edge{target: v.root}, draft: written[v.index]}
			w.derive(v)
			derivations = append(derivations, derivation{from: v, arrivals: w.incoming})
		}
	}
	return derivations
}

// farthestFirst returns the positions of the derivations from the other versions. One from
// farther away has passed the nearer versions, and so has their list items too.
func (v *version) farthestFirst(derivations []derivation) (positions []int) {
	for _, e := range slices.Backward(v.outward) {
		if n := slices.IndexFunc(derivations, func(f derivation) bool { return f.from == e.to }); n >= 0 {
			positions = append(positions, n)
		}
	}
	return positions
}

// draftFrom returns the draft that one version gives at v, or absent if that version has no view.
func (v *version) draftFrom(from *version, derivations []derivation) any {
	if n := slices.IndexFunc(derivations, func(f derivation) bool { return f.from == from }); n >= 0 {
		return derivations[n].arrivals[v.index].draft
	}
	return absent
}

// deriveView returns the view of a version that has none of its own.
func (v *version) deriveView(derivations []derivation) Content {
	var view any = Content{}
	for _, n := range v.farthestFirst(derivations) {
		arrived := derivations[n].arrivals[v.index]
		view = new(extender).extend(draftChange{base: absent, next: arrived.draft, written: absent, fromNeighbour: v.draftFrom(arrived.edge.from, derivations), schema: arrived.edge.target}, view, absent)
	}
	return v.root.withDefaults(view.(Content))
}
