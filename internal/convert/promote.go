package convert

import (
	"slices"

	"github.com/strata/strata/internal/carrier"
)

// An unnamed value may have been stored before its definitions learned to show one
// of its hidden values, by a new rule, field or enum value. OpenUnnamed then promotes
// the value: it goes on as if a client had just written it at its own version.

func couldBePromoted(p *carrier.Patch, s *shape) bool {
	return !s.alone && !s.inner && (p.IsList() || p.Op == carrier.Hidden) && (!s.converted || p.Op == carrier.Hidden && p.Was == "")
}

// impliedSource returns what the edge's source would be, had the promotable
// entries been written at its target, where they have given view.
func (o *opener) impliedSource(e *edge, draft any, view Content, entries []entry) Content {
	// The same entries have been placed once already, so this cannot fail.
	without, _, _ := o.restoreView(e, draft, entries, couldBePromoted)
	base, _ := e.back.run(without, without, o.meta, true)
	next, _ := e.back.run(view, view, o.meta, true)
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
