package convert

import (
	"slices"

	"github.com/strata/strata/internal/carrier"
)

// A version can learn to show a value that was hidden when it was stored, by a new
// rule, field or enum value. Open then promotes the value: it goes on as if a client
// had just written it at its own version. Import uses the same test to find a forgery.

func isLinked(_ *carrier.Patch, s *shape) bool { return !s.alone }

func couldBePromoted(p *carrier.Patch, s *shape) bool {
	return !s.alone && !s.inner && (p.IsList() || p.Op == carrier.Hidden) && (!s.converted || p.Op == carrier.Hidden && p.Was == "")
}

// impliedSource returns what the edge's source would be, had the chosen entries
// been written at its target, where they have given view.
func (o *opener) impliedSource(e *edge, draft any, view Content, entries []entry, chosen func(*carrier.Patch, *shape) bool) Content {
	// The same entries have been placed once already, so this cannot fail.
	without, _, _ := o.restoreView(e, draft, entries, chosen)
	base, _ := e.back.run(without, without, o.meta)
	next, _ := e.back.run(view, view, o.meta)
	plan := e.back.plan
	return new(merger).merge(plan.conform(base), plan.conform(next), o.views[e.from.index], plan).(Content)
}

// promote changes the view at v, and those that follow from it, unless that would replace anything.
func (o *opener) promote(v *version, view Content) {
	if equalFields(view, o.views[v.index]) {
		return
	}
	views, _, errs := o.converter.spread(o.views, o.meta, v, view, o.meta)
	if errs == nil && !slices.ContainsFunc(o.converter.versions, func(v *version) bool { return !v.shape.onlyGains(o.views[v.index], views[v.index]) }) {
		copy(o.views, views)
	}
}

// onlyGains reports whether next has all that old has, apart from defaults.
func (s *shape) onlyGains(old, next any) bool {
	if equal(old, next) || equal(old, s.fallback()) {
		return true
	}
	if fields, ok := old.(map[string]any); ok {
		nextFields, ok := next.(map[string]any)
		for name, field := range fields {
			ok = ok && s.field(name).onlyGains(field, get(nextFields, name))
		}
		return ok
	}
	items, ok := old.([]any)
	nextItems, _ := next.([]any)
	return ok && s != nil && (len(nextItems) > len(items) || slices.EqualFunc(items, nextItems, s.items.onlyGains))
}

// invitesPromotion reports whether Open might take an entry of p for one to promote.
func (s *shape) invitesPromotion(p *carrier.Patch) bool {
	if s == nil || s.inner {
		return false
	}
	for name, field := range p.Fields {
		if s.field(name).invitesPromotion(field) {
			return true
		}
	}
	for _, item := range p.Items {
		if s.items.invitesPromotion(item) {
			return true
		}
	}
	return !s.alone && (p.Op == carrier.Hidden || p.Op == carrier.Spelled && p.Was == "" || len(p.Extra) > 0)
}

// settle marks the carriers if Open would otherwise promote something, for with
// unchanged definitions it must give back exactly what was stored.
func (w *Whole) settle(v *version, spec, status *carrier.Derived) {
	if reopened, err := w.converter.Open(v.name, w.At(v.name), w.meta, Carriers{Spec: spec.Encode(), Status: status.Encode()}); err == nil {
		spec.Settled, status.Settled = !reopened.SameSpec(w), !reopened.SameStatus(w)
	}
}
