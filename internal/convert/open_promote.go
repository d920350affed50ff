package convert

import (
	"slices"

	"github.com/strata/strata/internal/carrier"
)

// A stored value that names no definitions may be older than a rule, a field or an enum value by which the
// stored version can now show one of its hidden values. OpenUnnamed then promotes that value, as if a
// client had just written it at the version that had it:
//
//	stored at v1        {}, with h: 5 hidden for v2
//	v1 gains h, opens   v1 {h: 5}   v2 {h: 5}

// couldBePromoted reports whether an entry holds a hidden value at a field to which the edge's source leads.
func couldBePromoted(p *carrier.Patch, s *fieldSchema) bool {
	return !s.noSource && !s.insideConverted && (p.IsList() || p.Op == carrier.Hidden) && (!s.converted || p.Op == carrier.Hidden && p.Was == "")
}

// impliedSource returns what the edge's source would be, had the promotable
// entries been written at its target, where they have given view.
func (o *opener) impliedSource(e *edge, draft any, view Content, entries []carrierEntry) Content {
	// The same entries have been placed once already, so this cannot fail.
	without, _, _ := o.restoreView(e, draft, entries, couldBePromoted)
	base, _ := e.back.run(without, without, o.meta, true)
	next, _ := e.back.run(view, view, o.meta, true)
	hinted := e.back.target
	return new(merger).merge(hinted.conform(base), hinted.conform(next), o.views[e.from.index], hinted).(Content)
}

// promote changes the view at v, and those that follow from it, unless that would replace anything.
func (o *opener) promote(v *version, view Content) {
	if equalFields(view, o.views[v.index]) {
		return
	}
	views, _, errs := o.converter.propagateWrite(o.views, o.meta, v, view, o.meta)
	if errs == nil && !slices.ContainsFunc(o.converter.versions, func(v *version) bool { return !v.root.onlyAdds(o.views[v.index], views[v.index]) }) {
		copy(o.views, views)
	}
}

// onlyAdds reports whether next has all that old has, apart from defaults.
func (s *fieldSchema) onlyAdds(old, next any) bool {
	if equal(old, next) || equal(old, s.defaultValue()) {
		return true
	}
	if fields, ok := old.(map[string]any); ok {
		nextFields, ok := next.(map[string]any)
		for name, field := range fields {
			ok = ok && s.field(name).onlyAdds(field, get(nextFields, name))
		}
		return ok
	}
	items, ok := old.([]any)
	nextItems, _ := next.([]any)
	return ok && s != nil && (len(nextItems) > len(items) || slices.EqualFunc(items, nextItems, s.items.onlyAdds))
}
