package convert

import (
	"maps"
	"reflect"
	"slices"

	"github.com/strata/strata/internal/carrier"
)

// A carrier is a chain of patches, so a value that v3 shows may be held only in the
// terms of v2. The server keeps the files that wrote each stored value, and can still
// read it once v2 has left. Beside a CRD nobody keeps them. So the carrier at the
// storage version also holds what each patch would be without the versions in between.
//
// Say that v1 lacks t, which is in minutes at v2 and in seconds at v3, and that only v2 has h:
//
//	views      v1 {}   v2 {t: 10, h: x}   v3 {t: 600}
//	versions           v2 {t: 10, h: x}
//	direct                                v3 {t: 600}
//	own                v2 {h: x}
//
// Files that have every version ignore direct and own. Files without v2 show
// v3 by its direct patch, and keep v2's own patch as they keep any removed version's.

// addDirectPatches adds the direct and own patches that differ from those of the chain.
func (w *Whole) addDirectPatches(origin *version, p *patches) {
	distant := origin.outward[len(origin.edges):]
	isPatched := func(v *version) bool { return p.spec.Versions[v.name] != nil || p.status.Versions[v.name] != nil }
	if !slices.ContainsFunc(distant, func(e *edge) bool { return isPatched(e.from) }) {
		return
	}
	unpatched := w.converter.deriveFrom(origin, w.At(origin.name), w.meta)
	waysBack := map[string][]*shape{}
	for _, e := range distant {
		drafts, _ := fieldsOf(unpatched.arrivals[e.to.index].draft)
		spec, status := splitStatus(e.plan.diffFields(drafts, w.At(e.to.name)))
		addIfDifferent(&p.spec.Direct, e.to.name, spec, p.spec)
		addIfDifferent(&p.status.Direct, e.to.name, status, p.status)
		// Nothing tells which fields a step in Go hands on.
		if e.function == nil {
			waysBack[e.from.name] = append(waysBack[e.from.name], w.converter.route(e.to, e.from)[0].plan)
		}
	}
	for name, plans := range waysBack {
		for _, part := range []*carrier.Derived{&p.spec, &p.status} {
			addIfDifferent(&part.Own, name, ownPart(part.Versions[name], plans), *part)
		}
	}
}

func addIfDifferent(to *map[string]*carrier.Patch, version string, p *carrier.Patch, chain carrier.Derived) {
	if reflect.DeepEqual(p, chain.Versions[version]) {
		return
	}
	if *to == nil {
		*to = map[string]*carrier.Patch{}
	}
	(*to)[version] = p
}

// ownPart returns the entries of a version's patch that hold something which no version
// beyond it shows. plans are those of the edges that lead back from these versions.
func ownPart(p *carrier.Patch, plans []*shape) (own *carrier.Patch) {
	switch plans = withSource(plans); {
	case p == nil || len(plans) == 0:
		return p
	case p.Op == carrier.Hidden && hasOwnPart(p.Value, plans):
		return p
	}
	for _, item := range p.Extra {
		if hasOwnPart(item, itemPlans(plans)) {
			return p
		}
	}
	for name, field := range p.Fields {
		own = withField(own, name, ownPart(field, fieldPlans(plans, name)))
	}
	for i, item := range p.Items {
		if own = withItem(own, i, ownPart(item, itemPlans(plans))); own != nil {
			own.IDs = p.IDs
		}
	}
	return own
}

// hasOwnPart is ownPart's question for a value.
func hasOwnPart(value any, plans []*shape) bool {
	plans = slices.DeleteFunc(withSource(plans), func(s *shape) bool { return s.source != nil && !s.source.fits(value) })
	if len(plans) == 0 {
		return true
	}
	fields, _ := value.(map[string]any)
	for name, field := range fields {
		if hasOwnPart(field, fieldPlans(plans, name)) {
			return true
		}
	}
	items, _ := value.([]any)
	return slices.ContainsFunc(items, func(item any) bool { return hasOwnPart(item, itemPlans(plans)) })
}

// withSource returns the plans in which something leads to this place.
func withSource(plans []*shape) []*shape {
	return slices.DeleteFunc(slices.Clone(plans), func(s *shape) bool { return s == nil || s.alone })
}

func fieldPlans(plans []*shape, name string) (below []*shape) {
	for _, s := range plans {
		below = append(below, s.field(name))
	}
	return below
}

func itemPlans(plans []*shape) (below []*shape) {
	for _, s := range plans {
		below = append(below, s.items)
	}
	return below
}

// unchain puts the direct and own patches in the place of the chain's, if the carriers
// name a version that the files lack. It reports whether it did. The patches
// then apply to what the stored view alone converts to.
func (c *Converter) unchain(spec, status carrier.Derived) bool {
	namesRemoved := func(patches map[string]*carrier.Patch) bool {
		for name := range patches {
			if !c.Has(name) {
				return true
			}
		}
		return false
	}
	if len(spec.Direct)+len(spec.Own)+len(status.Direct)+len(status.Own) == 0 ||
		!slices.ContainsFunc([]map[string]*carrier.Patch{spec.Versions, spec.Direct, status.Versions, status.Direct}, namesRemoved) {
		return false
	}
	for _, part := range []carrier.Derived{spec, status} {
		for name, p := range part.Direct {
			if c.Has(name) {
				part.Versions[name] = p
			}
		}
		for name, p := range part.Own {
			if !c.Has(name) {
				part.Versions[name] = p
			}
		}
		maps.DeleteFunc(part.Versions, func(_ string, p *carrier.Patch) bool { return p == nil })
	}
	return true
}
