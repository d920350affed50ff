package convert

import (
	"slices"

	"github.com/strata/strata/internal/objectpath"
)

// The extend pass of a Transition adds to each view what the new files bring there and the old ones did not.
// It compares the drafts that each other version gives under the old files (base) and the new (next):
//
//	base     next   view        result
//	absent   3      absent      3, as the field or its rule is new
//	absent   3      a default   3, unless 3 is only the source's default
//	600      610    600         600, and a disagreement is reported: no value is ever replaced
//	5        5      absent      absent, as nothing has changed

// draftChange is what one version brings to a field of another, under the old definitions and under the new.
type draftChange struct {
	// base and next are the old and the new draft. written is next without the source's defaults.
	base, next, written any
	// fromNeighbour is the new draft from the last version on the way, by itself.
	fromNeighbour any
	// oldSchema and schema have the hints of the edge. oldSchema is nil for a field that is new.
	oldSchema, schema *fieldSchema
}

func (o draftChange) field(name string) draftChange {
	return draftChange{
		base: fieldOf(o.base, name), next: fieldOf(o.next, name), written: fieldOf(o.written, name), fromNeighbour: fieldOf(o.fromNeighbour, name),
		oldSchema: o.oldSchema.field(name), schema: o.schema.field(name),
	}
}

// extender runs the extend pass on one view.
type extender struct {
	path          objectpath.Path
	positions     []int
	disagreements []string
}

func (g *extender) extendChild(segment Segment, o draftChange, view, before any) any {
	g.path = append(g.path, segment)
	extended := g.extend(o, view, before)
	g.path = g.path[:len(g.path)-1]
	return extended
}

// extend returns view with what a change of the drafts adds. before is the view as the old definitions showed it.
func (g *extender) extend(o draftChange, view, before any) any {
	s := o.schema
	o.base, o.next = o.oldSchema.reroute(unwrapTwoSidedDefault(o.base), view), s.reroute(unwrapTwoSidedDefault(o.next), view)
	if o.written = s.reroute(o.written, view); isTwoSidedDefault(o.written) {
		o.written = absent
	}
	base, next := o.oldSchema.conform(o.base), s.conform(o.next)
	if next == absent || equal(base, next) && !s.rulesBeneath {
		return view
	}
	_, isObject := next.(map[string]any)
	isWritten := s.conform(o.written) != absent
	replacesDefault := before != absent && equal(view, before) && equal(view, o.oldSchema.defaultValue()) && base == absent && isWritten
	if view == absent && base == absent || replacesDefault {
		if !isObject {
			return next
		}
		// An object that the version always had appears only for the sake of a field in it.
		if fields := g.extendFields(o, map[string]any{}, absent); len(fields) > 0 || o.oldSchema == nil {
			return fields
		}
		return view
	}
	switch view := view.(type) {
	case absentValue:
		return absent
	case map[string]any:
		if isObject {
			return g.extendFields(o, view, before)
		}
	case []any:
		if _, isList := next.([]any); isList && (base != absent || before == absent) {
			return g.extendItems(o, view, before)
		}
	}
	if before == absent && isScalar(view) && s.converted && equal(view, s.conform(o.fromNeighbour)) {
		// The value that was just added is only what the neighbour knows, and this draft may be more exact.
		return next
	}
	_, isText := view.(string)
	if before == absent && isText && !s.converted && s.enum == nil && equal(next, s.conform(o.fromNeighbour)) {
		// The neighbour has its own spelling of the value that was just added from a version beyond it.
		return next
	}
	if mayBeSpelling := isText && s.converted && base == absent; isWritten && before != absent && !equal(base, next) && !equal(view, next) && !mayBeSpelling {
		g.disagreements = append(g.disagreements, g.path.WithPositions(g.positions))
	}
	return view
}

func (g *extender) extendFields(o draftChange, view map[string]any, before any) map[string]any {
	edited := mapEditor{fields: view}
	drafts, _ := fieldsOf(o.schema.resolveSkipped(o.next))
	for name := range drafts {
		if o.schema.field(name) != nil {
			edited.update(name, g.extendChild(Segment{Name: name}, o.field(name), get(view, name), fieldOf(before, name)))
		}
	}
	for _, name := range o.schema.defaultedFields {
		old := o.oldSchema.field(name)
		if arrival := o.schema.fields[name].ruleDefault; arrival != nil && get(edited.fields, name) == absent && (old == nil || o.base == absent && before == absent) {
			edited.set(name, arrival)
		}
	}
	return edited.result()
}

// extendItems finds each item of the new draft in the view, and extends it. An item that the old
// definitions hid is added after the one that it follows in the draft.
func (g *extender) extendItems(o draftChange, view []any, before any) any {
	s := o.schema
	nexts, _ := itemsOf(s.resolveSkipped(o.next))
	fresh, _ := s.conformItems(nexts)
	bases, writtens := slices.Repeat([]any{absent}, len(nexts)), slices.Repeat([]any{absent}, len(nexts))
	if items, _ := itemsOf(s.resolveSkipped(o.written)); len(items) == len(nexts) {
		writtens = items
	}
	neighbours := bases
	if items, _ := itemsOf(s.resolveSkipped(o.fromNeighbour)); len(items) == len(nexts) {
		neighbours = items
	}
	shown := bases
	if items, _ := itemsOf(o.oldSchema.resolveSkipped(o.base)); o.oldSchema.conform(o.base) != absent {
		if len(items) != len(nexts) {
			return view
		}
		bases = items
		shown, _ = o.oldSchema.conformItems(items)
	}
	positions := s.locateDrafted(fresh, shown, view)
	const start = -1
	extended, followers, previous := slices.Clone(view), map[int][]any{}, start
	for i, position := range positions {
		switch {
		case position != unpaired:
			item := draftChange{base: bases[i], next: nexts[i], written: writtens[i], fromNeighbour: neighbours[i], oldSchema: o.oldSchema.child(Segment{Items: EachItem}), schema: s.items}
			was := view[position]
			if before == absent {
				was = absent
			}
			g.positions = append(g.positions, position)
			extended[position], previous = g.extendChild(Segment{Items: EachItem}, item, view[position], was), position
			g.positions = g.positions[:len(g.positions)-1]
		case fresh[i] != absent && shown[i] == absent:
			followers[previous] = append(followers[previous], fresh[i])
		}
	}
	items := append([]any{}, followers[start]...)
	for position, item := range extended {
		items = append(append(items, item), followers[position]...)
	}
	return items
}

// locateDrafted returns the position in the view of each item that the new definitions give. shown has the
// items as the old ones gave them. An item that they hid is found only if the view has it already.
func (s *fieldSchema) locateDrafted(fresh, shown, view []any) []int {
	sought := slices.Clone(fresh)
	for i, item := range shown {
		if item != absent && fresh[i] != absent {
			sought[i] = item
		}
	}
	positions := s.locate(sought, view)
	keys, keysInView := s.keysOf(fresh), s.keysOf(view)
	for i, position := range positions {
		if position == unpaired || shown[i] != absent {
			continue
		}
		// Having no better match, locate pairs whatever is left over.
		if isScalar(fresh[i]) && !s.items.converted && !equal(fresh[i], view[position]) || keys[i] != "" && keysInView[position] != "" && keys[i] != keysInView[position] {
			positions[i] = unpaired
		}
	}
	return positions
}

// extend shows at each version what the new definitions bring there and the old ones did not.
func (a *transitionRun) extend() {
	written := make([]Content, len(a.to.versions))
	for _, v := range a.from.versions {
		if remaining := a.to.byName[v.name]; remaining != nil {
			written[remaining.index] = a.written[v.index]
		}
	}
	a.extendViews(a.from, a.written, written)
}

// extendViews compares what two sets of views bring to each version. base is in the order of the given converter's versions.
func (a *transitionRun) extendViews(old *Converter, base, next []Content) {
	chosen := make([]Content, len(next))
	for _, v := range a.to.versions {
		if next[v.index] != nil {
			chosen[v.index] = v.root.withoutAnyDefault(next[v.index])
		}
	}
	bases, nexts, writtens := old.derivations(base, a.meta), a.to.derivations(next, a.meta), a.to.derivations(chosen, a.meta)
	for _, v := range a.to.versions {
		was, before := old.byName[v.name], a.views[v.index]
		if before == nil {
			a.views[v.index] = v.deriveView(nexts)
		} else {
			g := extender{}
			for _, n := range v.farthestFirst(nexts) {
				b := bases[slices.IndexFunc(bases, func(f derivation) bool { return f.from.name == nexts[n].from.name })].arrivals[was.index]
				arrived := nexts[n].arrivals[v.index]
				a.views[v.index] = g.extend(draftChange{
					base: b.draft, next: arrived.draft, written: writtens[n].arrivals[v.index].draft, fromNeighbour: v.draftFrom(arrived.edge.from, nexts),
					oldSchema: b.edge.target, schema: arrived.edge.target,
				}, a.views[v.index], before).(Content)
			}
			slices.Sort(g.disagreements)
			for _, path := range slices.Compact(g.disagreements) {
				a.disagreements = append(a.disagreements, Effect{Version: v.name, Path: path})
			}
		}
		a.views[v.index] = v.root.withDefaults(a.views[v.index])
	}
}
