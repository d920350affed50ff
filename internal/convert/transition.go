package convert

import (
	"fmt"
	"slices"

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
//	prune    v1 {}         kept: v1's old, v2's own
//	extend   v1 {h: 5}                          v3 {t: 600, h: 5}
//
// v2's t is not kept, as v3 still has it. A third pass, restoreKept, puts
// back the values that were kept earlier and for which the new files have a place.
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

func (e Effect) String() string {
	what := "keeps a value that the new rules would not give"
	switch e.Change {
	case "":
	case treediff.Added:
		what = "gains a value"
	case treediff.Removed:
		what = "no longer shows its value"
	default:
		what = "shows another value"
	}
	return fmt.Sprintf("%s at %s %s", e.Path, e.Version, what)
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
	a := transitionRun{Transition: t, old: w, meta: next.meta, kept: slices.Clone(w.kept)}
	if a.meta == nil {
		a.meta = w.meta
	}
	a.prune()
	a.extend()
	a.restoreKept()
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

// transitionRun takes one object through a Transition. Its slices are indexed by version, and hold nil for a version with no view.
type transitionRun struct {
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

// restoreKept places the kept values for which there is a place again, and shows them wherever else they belong.
func (a *transitionRun) restoreKept() {
	before := slices.Clone(a.views)
	var still []carrier.Section
	for _, section := range a.kept {
		if v := a.to.byName[section.Version]; v != nil && !isDisplaced(section.Patch) {
			a.views[v.index], section.Patch = (&restorer{onView: true, isKept: true}).restoreRoot(a.views[v.index], nil, section.Patch, v.schemaWithAllHints())
		}
		if section.Patch != nil {
			still = append(still, section)
		}
	}
	if a.kept = still; !slices.EqualFunc(before, a.views, equalFields) {
		// The definitions are the same on both sides here, so a disagreement is not their effect, and is not reported.
		known := a.disagreements
		a.extendViews(a.to, before, slices.Clone(a.views))
		a.disagreements = known
	}
}
