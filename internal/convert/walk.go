package convert

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// walk crosses the edges that lead away from one version. The caller takes the edges nearest
// first, and sets each version's view before it crosses an edge that begins there.
type walk struct {
	views []Content
	meta  *metav1.ObjectMeta
	// format2 makes the drafts that carriers in that format patch.
	format2 bool
	// incoming holds the edge and the draft by which each version was reached.
	incoming []incomingDraft
}

type incomingDraft struct {
	edge  *edge
	draft any
}

func newWalk(views []Content, meta *metav1.ObjectMeta) walk {
	return walk{views: views, meta: meta, incoming: make([]incomingDraft, len(views))}
}

// restartWith returns a new walk over the same views, but for that of one version.
func (w walk) restartWith(v *version, view Content) walk {
	other := newWalk(slices.Clone(w.views), w.meta)
	other.views[v.index], other.format2 = view, w.format2
	return other
}

// cross returns the draft at the end of an edge, and the conversions that failed on the way.
func (w walk) cross(e *edge) (draft any, failures []string) {
	view := w.views[e.from.index]
	var source any = view
	switch a := w.incoming[e.from.index]; {
	case a.edge == nil || e.function != nil:
	case w.format2:
		source, _ = a.edge.target.overlayFormat2(view, a.draft)
	default:
		source = a.edge.target.overlay(a.draft, view)
	}
	draft, failures = e.run(view, source, w.meta, w.format2)
	w.incoming[e.to.index] = incomingDraft{e, draft}
	return draft, failures
}

// derive crosses every edge that leads away from a version. A version that has
// no view yet gets the one that its draft gives.
func (w walk) derive(from *version) (failures []string) {
	for _, e := range from.outward {
		draft, failed := w.cross(e)
		if failures = append(failures, failed...); w.views[e.to.index] == nil {
			w.views[e.to.index] = e.target.conform(draft).(Content)
		}
	}
	return failures
}

// deriveFrom converts one view alone, with no help from the others.
func (c *Converter) deriveFrom(v *version, view Content, meta *metav1.ObjectMeta) walk {
	alone := newWalk(make([]Content, len(c.versions)), meta)
	alone.views[v.index] = view
	alone.derive(v)
	return alone
}

// hasDistantVersions reports whether any version is more than one step away.
// Otherwise the two formats of a carrier at this version mean the same.
func (v *version) hasDistantVersions() bool { return len(v.outward) > len(v.edges) }
