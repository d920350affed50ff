package convert

import "slices"

// A version in between must change nothing. So what goes on from it is not its
// view, but the draft that arrived, overlaid with what only the view knows.
//
// Say that v2 allows only the verb get, lacks ttl, has a field of its own, and
// defaults mode:
//
//	draft from v1   {verbs: [get, delete], ttl: 5}
//	view at v2      {verbs: [get], own: x, mode: Auto}
//	on to v3        {verbs: [get, delete], ttl: 5, own: x}
//
// The values that v2 cannot show go on as passengers, and its default stays behind.

// overlay returns what goes on from a version, given the draft that arrived at
// this place and the true view of it. A plain result fits the shape.
func (s *shape) overlay(draft, view any) any {
	if s != nil && !s.ruled && isPlain(draft) && equal(draft, view) {
		return view
	}
	if r, ok := draft.(reversible); ok {
		unchanged := equal(s.show(r.value), view)
		if r.value = s.overlay(r.value, view); unchanged && r.value != absent {
			return r
		}
		return r.value
	}
	if p, ok := draft.(passenger); ok {
		draft = p.value
	}
	switch showsNothing := view == absent || s.showsDefault(view); {
	case s.fits(draft) && showsNothing:
		view = s.conform(draft)
	case s.fits(draft):
	case showsNothing:
		return s.passOn(draft)
	default:
		draft = absent
	}
	if fields, ok := view.(map[string]any); ok || view == absent && !isFirstOnly(draft) {
		return s.overlayFields(draft, fields, view != absent)
	}
	items, isList := view.([]any)
	switch {
	case isFirstOnly(draft) || draft == absent && s != nil && s.madeForFirst && len(items) > 0:
		return s.overlayFirst(valueAt(draft, Path{{Items: FirstItem}}), items)
	case isList && s != nil:
		return s.overlayItems(draft, items)
	}
	return view
}

// showsDefault reports whether view is the schema's default. A rule's default is
// a value like any other.
func (s *shape) showsDefault(view any) bool {
	return s != nil && s.preset != nil && s.arrival == nil && equal(view, s.preset)
}

// outlivedSource reports whether the version before could show a value and does
// not. The value is then this version's alone, such as a default of earlier files.
func (s *shape) outlivedSource(view any) bool {
	return s != nil && isScalar(view) && s.source.fits(view) && !s.source.showsDefault(view)
}

// passOn returns what goes on from a place at which the version shows no value.
func (s *shape) passOn(draft any) any {
	switch draft.(type) {
	case unconverted:
		return draft
	case nothing:
		if s != nil && s.made && s.typ == "object" {
			// Later versions must know that the writer cannot see this parent.
			return s.overlayFields(&object{made: true}, nil, false)
		}
		return absent
	}
	return passenger{value: draft, shown: absent}
}

func (s *shape) overlayFields(draft any, view map[string]any, shown bool) any {
	draft = s.reroute(draft, view)
	drafts, arrived := fieldsOf(draft)
	edited := edit{fields: view}
	overlayField := func(name string) {
		in := get(view, name)
		if arrived && get(drafts, name) == absent && s.field(name).outlivedSource(in) {
			edited.set(name, absent)
		} else if out := s.field(name).overlay(get(drafts, name), in); !isPlain(out) || !equal(out, in) {
			edited.set(name, out)
		}
	}
	for name := range view {
		overlayField(name)
	}
	for name := range drafts {
		if _, done := view[name]; !done {
			overlayField(name)
		}
	}
	if s != nil {
		for _, name := range s.madeFields {
			if get(view, name) == absent && get(drafts, name) == absent {
				overlayField(name)
			}
		}
	}
	// A parent that shows for the sake of the view's own fields is no longer implicit.
	if o, ok := draft.(*object); ok && isImplicit(o) && (!shown || s.conform(o) != absent) {
		return &object{fields: edited.result(), made: o.made, emptied: o.emptied}
	}
	if edited.copied {
		return &object{fields: edited.fields}
	}
	return view
}

// overlayFirst overlays a list of which the version that the walk began at knows only the first item.
func (s *shape) overlayFirst(first any, view []any) any {
	shown, others := s.items.splitFirst(first, view)
	items := []any{s.items.overlay(first, shown)}
	for _, item := range others {
		items = append(items, s.items.overlay(absent, item))
	}
	return &list{items: items, firstOnly: true}
}

// overlayItems keeps the view's order. An item that the view lacks goes after the one that it follows in the draft.
func (s *shape) overlayItems(draft any, view []any) any {
	drafts, _ := itemsOf(draft)
	derived, _ := s.cutItems(drafts)
	const start = -1
	sources, followers, leader := slices.Repeat([]int{unpaired}, len(view)), map[int][]int{}, start
	for i, position := range s.locate(derived, view) {
		if position != unpaired {
			sources[position], leader = i, position
		} else {
			followers[leader] = append(followers[leader], i)
		}
	}
	overlaid, changed, joinedEarlier := &list{}, false, joinedOnTheWay(draft)
	add := func(source int, shown any) {
		item, joined := absent, true
		if source != unpaired {
			item, joined = drafts[source], source < len(joinedEarlier) && joinedEarlier[source]
		}
		if shown != absent && isScalar(shown) && isPlain(item) {
			item = shown
		} else {
			item = s.items.overlay(item, shown)
		}
		overlaid.items, overlaid.joined = append(overlaid.items, item), append(overlaid.joined, joined && draft != absent)
		changed = changed || shown == absent || joined && draft != absent || !isPlain(item) || !equal(item, shown)
	}
	for _, i := range followers[start] {
		add(i, absent)
	}
	for position, item := range view {
		add(sources[position], item)
		for _, i := range followers[position] {
			add(i, absent)
		}
	}
	if !changed {
		return view
	}
	if !slices.Contains(overlaid.joined, true) {
		overlaid.joined = nil
	}
	return overlaid
}

// joinedOnTheWay marks the items of a draft's list that only a version in between has brought. It is nil if there are none.
func joinedOnTheWay(draft any) []bool {
	if l, ok := withoutSource(draft).(*list); ok {
		return l.joined
	}
	return nil
}

// ruleInput returns an overlaid value as a conversion takes it: plain JSON of the
// types that the rule's schema declares, with its defaults. Fields, items and enum
// values that the version lacks are in it too, so that they reach later versions.
func (s *shape) ruleInput(value any) any {
	if isPlain(value) {
		return value
	}
	if p, ok := withoutSource(value).(passenger); ok {
		if value = flatten(p.value, true); s != nil && !s.hasTypeOf(value) || isVacant(p.value) {
			return absent
		}
		return value
	}
	if isImplicit(value) && s.conform(value) == absent {
		return absent
	}
	if fields, ok := fieldsOf(value); ok {
		input := make(map[string]any, len(fields))
		for name, field := range fields {
			set(input, name, s.field(name).ruleInput(field))
		}
		s.addDefaults(input)
		return input
	}
	if items, ok := itemsOf(value); ok {
		input := make([]any, len(items))
		for i, item := range items {
			input[i] = s.child(Segment{Items: EachItem}).ruleInput(item)
		}
		return withoutAbsent(input)
	}
	if value = withoutSource(value); isPlain(value) {
		return value
	}
	return absent
}

// addDefaults gives an object the schema's defaults for the fields that it lacks.
func (s *shape) addDefaults(fields map[string]any) {
	if s == nil {
		return
	}
	for _, name := range s.defaulted {
		if preset := s.fields[name].preset; preset != nil && get(fields, name) == absent {
			fields[name] = preset
		}
	}
}
