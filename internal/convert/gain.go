package convert

import (
	"slices"

	"github.com/strata/strata/internal/objectpath"
)

// offer is what one version brings to a place of another, under the old
// definitions and under the new. Where the two differ, the view may gain a value:
//
//	base     next   view        result
//	absent   3      absent      3, as the field or its rule is new
//	absent   3      a default   3, unless that is only the source's default
//	600      610    600         600, and a disagreement: no value is ever replaced
//	5        5      absent      absent, as nothing has changed
type offer struct {
	// base and next are the drafts. chosen is next without the source's defaults.
	base, next, chosen any
	// neighbours is what the last version on the way offers by itself.
	neighbours any
	// old and shape are the plans. old is nil for a place that is new.
	old, shape *shape
}

func (o offer) field(name string) offer {
	return offer{
		base: fieldOf(o.base, name), next: fieldOf(o.next, name), chosen: fieldOf(o.chosen, name), neighbours: fieldOf(o.neighbours, name),
		old: o.old.field(name), shape: o.shape.field(name),
	}
}

// gainer adds offers to one view.
type gainer struct {
	path          objectpath.Path
	positions     []int
	disagreements []string
}

func (g *gainer) gainChild(segment Segment, o offer, view, before any) any {
	g.path = append(g.path, segment)
	gained := g.gain(o, view, before)
	g.path = g.path[:len(g.path)-1]
	return gained
}

// gain returns view with what an offer adds. before is the view as the old definitions showed it.
func (g *gainer) gain(o offer, view, before any) any {
	s := o.shape
	o.base, o.next = o.old.reroute(withoutStandIn(o.base), view), s.reroute(withoutStandIn(o.next), view)
	if o.chosen = s.reroute(o.chosen, view); isStandIn(o.chosen) {
		o.chosen = absent
	}
	base, next := o.old.conform(o.base), s.conform(o.next)
	if next == absent || equal(base, next) && !s.ruled {
		return view
	}
	_, isObject := next.(map[string]any)
	isChosen := s.conform(o.chosen) != absent
	standsIn := before != absent && equal(view, before) && equal(view, o.old.fallback()) && base == absent && isChosen
	if view == absent && base == absent || standsIn {
		if !isObject {
			return next
		}
		// An object that the version always had appears only for the sake of a field in it.
		if fields := g.gainFields(o, map[string]any{}, absent); len(fields) > 0 || o.old == nil {
			return fields
		}
		return view
	}
	switch view := view.(type) {
	case nothing:
		return absent
	case map[string]any:
		if isObject {
			return g.gainFields(o, view, before)
		}
	case []any:
		if _, isList := next.([]any); isList && (base != absent || before == absent) {
			return g.gainItems(o, view, before)
		}
	}
	if before == absent && isScalar(view) && s.converted && equal(view, s.conform(o.neighbours)) {
		// What was just gained is no more than the neighbour knows, and this offer may be more exact.
		return next
	}
	_, isText := view.(string)
	if before == absent && isText && !s.converted && s.enum == nil && equal(next, s.conform(o.neighbours)) {
		// The neighbour has its own spelling of what was just gained from beyond it.
		return next
	}
	if mayBeSpelling := isText && s.converted && base == absent; isChosen && before != absent && !equal(base, next) && !equal(view, next) && !mayBeSpelling {
		g.disagreements = append(g.disagreements, g.path.WithPositions(g.positions))
	}
	return view
}

func (g *gainer) gainFields(o offer, view map[string]any, before any) map[string]any {
	edited := edit{fields: view}
	drafts, _ := fieldsOf(o.shape.alight(o.next))
	for name := range drafts {
		if old := get(view, name); o.shape.field(name) != nil {
			if gained := g.gainChild(Segment{Name: name}, o.field(name), old, fieldOf(before, name)); !equal(gained, old) {
				edited.set(name, gained)
			}
		}
	}
	for _, name := range o.shape.defaulted {
		old := o.old.field(name)
		if arrival := o.shape.fields[name].arrival; arrival != nil && get(edited.fields, name) == absent && (old == nil || o.base == absent && before == absent) {
			edited.set(name, arrival)
		}
	}
	return edited.result()
}

// gainItems finds each offered item in the view. One that the old definitions hid
// goes after the item that it follows in the offer.
func (g *gainer) gainItems(o offer, view []any, before any) any {
	s := o.shape
	nexts, _ := itemsOf(s.alight(o.next))
	fresh, _ := s.cutItems(nexts)
	bases, chosens := slices.Repeat([]any{absent}, len(nexts)), slices.Repeat([]any{absent}, len(nexts))
	if items, _ := itemsOf(s.alight(o.chosen)); len(items) == len(nexts) {
		chosens = items
	}
	neighbours := bases
	if items, _ := itemsOf(s.alight(o.neighbours)); len(items) == len(nexts) {
		neighbours = items
	}
	shown := bases
	if items, _ := itemsOf(o.old.alight(o.base)); o.old.conform(o.base) != absent {
		if len(items) != len(nexts) {
			return view
		}
		bases = items
		shown, _ = o.old.cutItems(items)
	}
	positions := s.findOffered(fresh, shown, view)
	const start = -1
	gained, followers, leader := slices.Clone(view), map[int][]any{}, start
	for i, position := range positions {
		switch {
		case position != unpaired:
			item := offer{base: bases[i], next: nexts[i], chosen: chosens[i], neighbours: neighbours[i], old: o.old.child(Segment{Items: EachItem}), shape: s.items}
			was := view[position]
			if before == absent {
				was = absent
			}
			g.positions = append(g.positions, position)
			gained[position], leader = g.gainChild(Segment{Items: EachItem}, item, view[position], was), position
			g.positions = g.positions[:len(g.positions)-1]
		case fresh[i] != absent && shown[i] == absent:
			followers[leader] = append(followers[leader], fresh[i])
		}
	}
	items := append([]any{}, followers[start]...)
	for position, item := range gained {
		items = append(append(items, item), followers[position]...)
	}
	return items
}

// findOffered returns where each offered item is in the view. shown has the items
// as the old definitions gave them. An item that they hid is found only if it is there already.
func (s *shape) findOffered(fresh, shown, view []any) []int {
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
