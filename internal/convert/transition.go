package convert

import (
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/support/treediff"
)

// Transition takes objects from one set of definitions to the next. Each version
// that remains goes on showing what it showed, whatever has become of the rules,
// the defaults and the other versions. It works on the views alone, so the version
// that an object is stored at makes no difference.
//
// Say that the new files drop v2, remove old from v1, and add h to v1:
//
//	before   v1 {old: x}   v2 {t: 10, own: y}   v3 {t: 600, h: 5}
//	cut      v1 {}         kept: v1's old, v2's own
//	gain     v1 {h: 5}                          v3 {t: 600, h: 5}
//
// v2's t is not kept, as v3 still has it. A kept value is put back when files have a place for it again.
type Transition struct {
	from, to *Converter
	// changesNothing means that the new files show every object as the old ones did.
	changesNothing bool
}

// NewTransition returns the transition between two definitions of one kind.
func NewTransition(from, to *Converter) *Transition {
	return &Transition{from: from, to: to, changesNothing: onlyAddsNewFields(from, to)}
}

// ChangesNothing reports whether the new files show every object as the old ones did.
func (t *Transition) ChangesNothing() bool { return t.changesNothing }

// Effect is what new files do at one place of one version's view.
type Effect struct {
	Version string
	// Path is spelled as in field errors.
	Path string
	// Change is empty if the value stays, although the new rules would give another.
	Change treediff.Change
}

// Apply returns an object of the old definitions as one of the new. Both must have the given version.
func (t *Transition) Apply(w *Whole, version string, meta *metav1.ObjectMeta) (*Whole, []Effect, error) {
	origin := t.to.byName[version]
	if origin == nil || t.from.byName[version] == nil {
		return nil, nil, fmt.Errorf("%s has no version %q", t.to.kind, version)
	}
	next := t.to.newWhole(origin, w.At(version), meta)
	if t.changesNothing && len(w.kept) == 0 {
		if w.views != nil || w.origin.name != version {
			next.views = w.allViews()
		}
		return next, nil, nil
	}
	a := application{Transition: t, old: w, meta: next.meta, kept: slices.Clone(w.kept)}
	if a.meta == nil {
		a.meta = w.meta
	}
	a.cut()
	a.gain()
	a.putBack()
	next.views, next.content, next.kept = a.views, a.views[origin.index], a.kept
	effects := a.disagreements
	for _, v := range t.to.versions {
		if t.from.byName[v.name] != nil && !equalFields(w.At(v.name), a.views[v.index]) {
			for _, d := range treediff.Compare(w.At(v.name), a.views[v.index]) {
				effects = append(effects, Effect{Version: v.name, Path: d.Path, Change: d.Change})
			}
		}
	}
	return next, effects, nil
}

// application is one object on its way through a Transition. Its lists are by version, and nil where there is none.
type application struct {
	*Transition
	old  *Whole
	meta *metav1.ObjectMeta

	// written holds what the remaining versions can still show, less the defaults
	// that nobody wrote. It is in the order of the old versions.
	written []Content
	// views is the result, in the order of the new versions.
	views         []Content
	kept          []carrier.Section
	disagreements []Effect
}

func (a *application) keep(version string, p *carrier.Patch) {
	spec, status := splitStatus(p)
	for _, part := range []*carrier.Patch{spec, status} {
		if part != nil {
			a.kept = append(a.kept, carrier.Section{Version: version, Patch: part})
		}
	}
}

// cut takes from the old views what the new files have no place for, and keeps all of it that no version shows any more.
func (a *application) cut() {
	old := a.old.allViews()
	a.written, a.views = a.remaining(a.from.writtenValues(old, a.meta)), make([]Content, len(a.to.versions))
	shown := a.remaining(old)
	writtenFlows := sync.OnceValue(func() []flow { return a.from.flows(a.written, a.meta) })
	// These leave out what a removed version knows of defaults, as they must be the same when it comes back.
	flows := sync.OnceValue(func() []flow { return a.from.flows(a.from.writtenValues(shown, a.meta), a.meta) })
	for _, v := range a.from.versions {
		remaining := a.to.byName[v.name]
		switch {
		case remaining == nil:
			a.keep(v.name, v.anyPlan().diffFields(v.gather(flows()), old[v.index]))
		case equalFields(shown[v.index], old[v.index]):
			a.views[remaining.index] = old[v.index]
		default:
			var elsewhere []any
			for _, n := range v.farthestFirst(writtenFlows()) {
				elsewhere = append(elsewhere, writtenFlows()[n].arrivals[v.index].draft)
			}
			view, rest := remaining.shape.split(old[v.index], v.anyPlan(), elsewhere)
			a.views[remaining.index] = view.(Content)
			a.keep(v.name, rest)
		}
	}
}

// remaining returns what the new files can show of each old view.
func (a *application) remaining(views []Content) []Content {
	shown := make([]Content, len(views))
	for _, v := range a.from.versions {
		if remaining := a.to.byName[v.name]; remaining != nil {
			shown[v.index] = remaining.shape.showable(views[v.index]).(Content)
		}
	}
	return shown
}

// gain shows at each version what the new definitions bring there and the old ones did not.
func (a *application) gain() {
	written := make([]Content, len(a.to.versions))
	for _, v := range a.from.versions {
		if remaining := a.to.byName[v.name]; remaining != nil {
			written[remaining.index] = a.written[v.index]
		}
	}
	a.showGains(a.from, a.written, written)
}

// showGains compares what two sets of views bring to each version. base is in the order of the given converter's versions.
func (a *application) showGains(old *Converter, base, next []Content) {
	chosen := make([]Content, len(next))
	for _, v := range a.to.versions {
		if next[v.index] != nil {
			chosen[v.index] = v.shape.withoutAnyDefault(next[v.index])
		}
	}
	bases, nexts, chosens := old.flows(base, a.meta), a.to.flows(next, a.meta), a.to.flows(chosen, a.meta)
	for _, v := range a.to.versions {
		was, before := old.byName[v.name], a.views[v.index]
		if before == nil {
			a.views[v.index] = v.gather(nexts)
		} else {
			g := gainer{}
			for _, n := range v.farthestFirst(nexts) {
				b := bases[slices.IndexFunc(bases, func(f flow) bool { return f.from.name == nexts[n].from.name })].arrivals[was.index]
				arrived := nexts[n].arrivals[v.index]
				a.views[v.index] = g.gain(offer{
					base: b.draft, next: arrived.draft, chosen: chosens[n].arrivals[v.index].draft, neighbours: v.draftFrom(arrived.edge.from, nexts),
					old: b.edge.plan, shape: arrived.edge.plan,
				}, a.views[v.index], before).(Content)
			}
			slices.Sort(g.disagreements)
			for _, path := range slices.Compact(g.disagreements) {
				a.disagreements = append(a.disagreements, Effect{Version: v.name, Path: path})
			}
		}
		a.views[v.index] = v.shape.withDefaults(a.views[v.index])
	}
}

// putBack places the kept values for which there is a place again, and shows them wherever else they belong.
func (a *application) putBack() {
	before := slices.Clone(a.views)
	var still []carrier.Section
	for _, section := range a.kept {
		if v := a.to.byName[section.Version]; v != nil && !isDisplaced(section.Patch) {
			a.views[v.index], section.Patch = (&restorer{onView: true, followed: true}).restoreRoot(a.views[v.index], nil, section.Patch, v.anyPlan())
		}
		if section.Patch != nil {
			still = append(still, section)
		}
	}
	if a.kept = still; !slices.EqualFunc(before, a.views, equalFields) {
		// What these views disagree in is no news, so it is not reported.
		known := a.disagreements
		a.showGains(a.to, before, slices.Clone(a.views))
		a.disagreements = known
	}
}

func (s *shape) withDefaults(view Content) Content {
	defaulted, _ := s.admit(view)
	return defaulted.(Content)
}

// flow is what one version's view brings to each of the others.
type flow struct {
	from     *version
	arrivals []arrival
}

// flows returns a flow from each version that has a view. The views may lack their defaults.
func (c *Converter) flows(written []Content, meta *metav1.ObjectMeta) (flows []flow) {
	views := make([]Content, len(written))
	for _, v := range c.versions {
		if written[v.index] != nil {
			views[v.index] = v.shape.withDefaults(written[v.index])
		}
	}
	for _, v := range c.versions {
		if written[v.index] != nil {
			w := newWalk(slices.Clone(views), meta)
			// Arriving at the first version from itself leaves its defaults behind, like any other's.
			w.arrivals[v.index] = arrival{edge: &edge{plan: v.shape}, draft: written[v.index]}
			w.derive(v)
			flows = append(flows, flow{from: v, arrivals: w.arrivals})
		}
	}
	return flows
}

// farthestFirst returns the positions of the flows from the other versions. One from
// farther away has passed the nearer versions, and so has their list items too.
func (v *version) farthestFirst(flows []flow) (positions []int) {
	for _, e := range slices.Backward(v.outward) {
		if n := slices.IndexFunc(flows, func(f flow) bool { return f.from == e.to }); n >= 0 {
			positions = append(positions, n)
		}
	}
	return positions
}

// draftFrom returns what the flow from one version brings, or absent if there is no such flow.
func (v *version) draftFrom(from *version, flows []flow) any {
	if n := slices.IndexFunc(flows, func(f flow) bool { return f.from == from }); n >= 0 {
		return flows[n].arrivals[v.index].draft
	}
	return absent
}

// gather returns the view of a version that has none of its own.
func (v *version) gather(flows []flow) Content {
	var view any = Content{}
	for _, n := range v.farthestFirst(flows) {
		arrived := flows[n].arrivals[v.index]
		view = new(gainer).gain(offer{base: absent, next: arrived.draft, chosen: absent, neighbours: v.draftFrom(arrived.edge.from, flows), shape: arrived.edge.plan}, view, absent)
	}
	return v.shape.withDefaults(view.(Content))
}
