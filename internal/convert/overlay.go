package convert

import "slices"

// The overlay pass keeps a version in between from changing anything. What goes on from such a
// version is not its view, but the draft that reached it, overlaid with what only the view has.
//
// Say that v2 allows only the verb get, lacks ttl, has a field of its own, and defaults mode:
//
//	draft from v1   {verbs: [get, delete], ttl: 5}
//	view at v2      {verbs: [get], own: x, mode: Auto}
//	on to v3        {verbs: [get, delete], ttl: 5, own: x}
//
// delete and ttl go on as skipped values, and v2's default is left out.

// overlay returns what goes on from a version, given the draft that reached a field and the
// version's view of it. If the result is plain, it fits the schema.
func (s *fieldSchema) overlay(draft, view any) any {
	if s != nil && !s.rulesBeneath && isPlain(draft) && equal(draft, view) {
		return view
	}
	if r, ok := draft.(reversibleValue); ok {
		unchanged := equal(s.conformOrDefault(r.value), view)
		if r.value = s.overlay(r.value, view); unchanged && r.value != absent {
			return r
		}
		return r.value
	}
	draft = withoutSkip(draft)
	switch showsNothing := view == absent || s.showsDefault(view); {
	case s.fits(draft) && showsNothing:
		view = s.conform(draft)
	case s.fits(draft):
	case showsNothing:
		return s.skip(draft)
	default:
		draft = absent
	}
	if fields, ok := view.(map[string]any); ok || view == absent && !isFirstOnly(draft) {
		return s.overlayFields(draft, fields, view != absent)
	}
	items, isList := view.([]any)
	switch {
	case isFirstOnly(draft) || draft == absent && s != nil && s.createdForFirstItem && len(items) > 0:
		return s.overlayFirst(valueAt(draft, Path{{Items: FirstItem}}), items)
	case isList && s != nil:
		return s.overlayItems(draft, items)
	}
	return view
}

// isLeftOver reports whether the previous version could show a value, which its draft lacks.
// The value then belongs to this version alone, as a default of earlier files does, and does not go on.
func (s *fieldSchema) isLeftOver(view any) bool {
	return s != nil && isScalar(view) && s.source.fits(view) && !s.source.showsDefault(view)
}

// skip returns what goes on from a field at which the version shows no value.
func (s *fieldSchema) skip(draft any) any {
	switch draft.(type) {
	case unconvertedValue:
		return draft
	case absentValue:
		if s != nil && s.createdByMove && s.typ == "object" {
			// Later versions must know that the writer cannot see this parent.
			return s.overlayFields(&draftObject{created: true}, nil, false)
		}
		return absent
	}
	return skippedValue{value: draft, substitute: absent}
}

func (s *fieldSchema) overlayFields(draft any, view map[string]any, shown bool) any {
	draft = s.reroute(draft, view)
	drafts, arrived := fieldsOf(draft)
	edited := mapEditor{fields: view}
	overlayField := func(name string) {
		in := get(view, name)
		if arrived && get(drafts, name) == absent && s.field(name).isLeftOver(in) {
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
		for _, name := range s.createdFields {
			if get(view, name) == absent && get(drafts, name) == absent {
				overlayField(name)
			}
		}
	}
	// A parent stays implicit unless the version shows it only because of fields of its own.
	if o, ok := draft.(*draftObject); ok && isImplicit(o) && (!shown || s.conform(o) != absent) {
		return &draftObject{fields: edited.result(), created: o.created, emptied: o.emptied}
	}
	if edited.copied {
		return &draftObject{fields: edited.fields}
	}
	return view
}

// overlayFirst overlays a list of which the version that the walk began at knows only the first item.
func (s *fieldSchema) overlayFirst(first any, view []any) any {
	shown, others := s.items.splitFirst(first, view)
	items := []any{s.items.overlay(first, shown)}
	for _, item := range others {
		items = append(items, s.items.overlay(absent, item))
	}
	return &draftList{items: items, firstOnly: true}
}

// overlayItems keeps the view's order. An item that the view lacks goes after the one that it follows in the draft.
func (s *fieldSchema) overlayItems(draft any, view []any) any {
	drafts, _ := itemsOf(draft)
	derived, _ := s.conformItems(drafts)
	const start = -1
	sources, followers, previous := slices.Repeat([]int{unpaired}, len(view)), map[int][]int{}, start
	for i, position := range s.locate(derived, view) {
		if position != unpaired {
			sources[position], previous = i, position
		} else {
			followers[previous] = append(followers[previous], i)
		}
	}
	overlaid, changed, addedEarlier := &draftList{}, false, itemsAddedBetween(draft)
	add := func(source int, shown any) {
		item, joined := absent, true
		if source != unpaired {
			item, joined = drafts[source], source < len(addedEarlier) && addedEarlier[source]
		}
		if shown != absent && isScalar(shown) && isPlain(item) {
			item = shown
		} else {
			item = s.items.overlay(item, shown)
		}
		overlaid.items, overlaid.addedBetween = append(overlaid.items, item), append(overlaid.addedBetween, joined && draft != absent)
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
	if !slices.Contains(overlaid.addedBetween, true) {
		overlaid.addedBetween = nil
	}
	return overlaid
}

// ruleInput returns an overlaid value as a conversion takes it: plain JSON of the
// types that the rule's schema declares, with its defaults. Fields, items and enum
// values that the version lacks are in it too, so that they reach later versions.
func (s *fieldSchema) ruleInput(value any) any {
	if isPlain(value) {
		return value
	}
	if p, ok := withoutSource(value).(skippedValue); ok {
		if value = flatten(p.value, true); s != nil && !s.hasTypeOf(value) || isEmptyCreated(p.value) {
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
func (s *fieldSchema) addDefaults(fields map[string]any) {
	if s == nil {
		return
	}
	for _, name := range s.defaultedFields {
		if value := s.fields[name].schemaDefault; value != nil && get(fields, name) == absent {
			fields[name] = value
		}
	}
}
