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
	waysBack := map[string][]*fieldSchema{}
	for _, e := range distant {
		drafts, _ := fieldsOf(unpatched.incoming[e.to.index].draft)
		spec, status := splitStatus(e.target.diffFields(drafts, w.At(e.to.name)))
		addIfDifferent(&p.spec.Direct, e.to.name, spec, p.spec)
		addIfDifferent(&p.status.Direct, e.to.name, status, p.status)
		// Nothing tells which fields a step in Go hands on.
		if e.function == nil {
			waysBack[e.from.name] = append(waysBack[e.from.name], w.converter.route(e.to, e.from)[0].target)
		}
	}
	for name, schemas := range waysBack {
		for _, part := range []*carrier.Derived{&p.spec, &p.status} {
			addIfDifferent(&part.Own, name, ownPart(part.Versions[name], schemas), *part)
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
// beyond it shows. schemas are the targets of the edges that lead back from these versions.
func ownPart(p *carrier.Patch, schemas []*fieldSchema) (own *carrier.Patch) {
	switch schemas = withSource(schemas); {
	case p == nil || len(schemas) == 0:
		return p
	case p.Op == carrier.Hidden && hasOwnPart(p.Value, schemas):
		return p
	}
	for _, item := range p.Extra {
		if hasOwnPart(item, itemSchemas(schemas)) {
			return p
		}
	}
	for name, field := range p.Fields {
		own = withField(own, name, ownPart(field, fieldSchemas(schemas, name)))
	}
	for i, item := range p.Items {
		if own = withItem(own, i, ownPart(item, itemSchemas(schemas))); own != nil {
			own.IDs = p.IDs
		}
	}
	return own
}

// hasOwnPart reports whether a value holds something that none of those versions shows.
func hasOwnPart(value any, schemas []*fieldSchema) bool {
	schemas = slices.DeleteFunc(withSource(schemas), func(s *fieldSchema) bool { return s.source != nil && !s.source.fits(value) })
	if len(schemas) == 0 {
		return true
	}
	fields, _ := value.(map[string]any)
	for name, field := range fields {
		if hasOwnPart(field, fieldSchemas(schemas, name)) {
			return true
		}
	}
	items, _ := value.([]any)
	return slices.ContainsFunc(items, func(item any) bool { return hasOwnPart(item, itemSchemas(schemas)) })
}

// withSource returns the schemas in which something leads to this place.
func withSource(schemas []*fieldSchema) []*fieldSchema {
	return slices.DeleteFunc(slices.Clone(schemas), func(s *fieldSchema) bool { return s == nil || s.noSource })
}

func fieldSchemas(schemas []*fieldSchema, name string) (below []*fieldSchema) {
	for _, s := range schemas {
		below = append(below, s.field(name))
	}
	return below
}

func itemSchemas(schemas []*fieldSchema) (below []*fieldSchema) {
	for _, s := range schemas {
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
