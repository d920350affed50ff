package convert

import (
	"cmp"
	"maps"
	"slices"
)

// Each edge has its own copy of the target's schema, with hints on what the edge brings to each field.
// The passes read those, and so need not look up rules. With the rule
// {from: .wait, to: .limits.seconds, convert: DurationToSeconds}, the target has these:
//
//	limits           createdByMove, rulesBeneath
//	limits.seconds   converted, movedHere
//	name             sameAsSource, if the source has the same schema there
//	own              noSource, if the source lacks the field

// withHints returns a copy of target with the hints of an edge. source is the schema of the value that is
// moved there, if it is known. sources and targets are the nodes of the edge's rule trees at this field.
func withHints(target, source *fieldSchema, sources, targets *ruleTree, inherited edgeHints) *fieldSchema {
	hinted := *target
	hinted.edgeHints = edgeHints{converted: inherited.converted, insideConverted: inherited.converted}
	if sources != nil && sources.isNamed && (targets == nil || !targets.isNamed) {
		source = nil
	}
	if targets != nil && targets.isNamed {
		source, sources = nil, nil
		hinted.edgeHints = edgeHints{ruleDefault: targets.ruleDefault}
		if move := targets.move; move != nil {
			hinted.converted, hinted.computedTogether = move.values != nil || move.transform != nil, move.expression
			hinted.sourceDefault, hinted.movedHere = move.convertedDefault(), !slices.Equal(move.from, move.to)
			hinted.text = move.text
			if move.itemKey != "" {
				hinted.itemKeys = []Path{{{Name: move.itemKey}}}
			}
			if !hinted.converted {
				source, sources = move.source, move.fromRules
			}
		}
	} else if source != nil {
		hinted.sourceDefault = source.schemaDefault
	}
	hinted.createdByMove = targets != nil && targets.movedInto
	hinted.noSource = source == nil && !hinted.converted && !hinted.createdByMove
	hinted.createdForFirstItem = targets.child(Segment{Items: FirstItem}) != nil && hinted.createdByMove
	if targets != nil {
		hinted.groups = targets.groups
	}
	// A later path of a list of paths may hold a value of its own, which did not come from the source.
	if targets == nil || targets.move == nil || !targets.move.mergeOnly {
		hinted.source = source
	}
	hinted.rulesBeneath = sources != nil && sources.children != nil || targets != nil && targets.children != nil
	if !hinted.rulesBeneath {
		hinted.sameAsSource = target == anySchema || source != nil && source.hash == target.hash
		if hinted.sameAsSource || hinted.noSource || target == noFieldsSchema {
			return &hinted
		}
	}
	hinted.addChildHints(source, sources, targets)
	return &hinted
}

func (s *fieldSchema) addChildHints(source *fieldSchema, sources, targets *ruleTree) {
	s.fields, s.defaultedFields = maps.Clone(s.fields), slices.Clone(s.defaultedFields)
	// A rule may name one key of a map, which then needs hints of its own.
	for _, c := range []*ruleTree{sources, targets} {
		if c == nil {
			continue
		}
		for segment := range c.children {
			if segment.Items == NoItems && s.fields[segment.Name] == nil && s.additional != nil {
				if s.fields == nil {
					s.fields = map[string]*fieldSchema{}
				}
				other := *s.additional
				other.schemaDefault, s.fields[segment.Name] = nil, &other
			}
		}
	}
	for name, field := range s.fields {
		segment := Segment{Name: name}
		s.fields[name] = withHints(field, source.child(segment), sources.child(segment), targets.child(segment), s.edgeHints)
		if s.fields[name].ruleDefault != nil && field.schemaDefault == nil {
			s.defaultedFields = append(s.defaultedFields, name)
		}
		if s.fields[name].createdByMove {
			s.createdFields = append(s.createdFields, name)
		}
	}
	if s.additional != nil {
		var others *fieldSchema
		if source != nil && len(source.fields) == 0 {
			others = source.additional
		}
		if s.additional = withHints(s.additional, others, nil, nil, s.edgeHints); source != nil {
			s.additional.noSource = false
		}
	}
	if s.is("array") {
		each, first := Segment{Items: EachItem}, Segment{Items: FirstItem}
		sources, targets := sources.child(each).join(sources.child(first)), targets.child(each).join(targets.child(first))
		s.items = withHints(s.items, source.child(each), sources, targets, s.edgeHints)
	}
}

// convertedDefault returns what the move makes of the source's default, or nil.
func (move *move) convertedDefault() any {
	value := move.source.schemaDefault
	if value == nil || move.expression {
		return nil
	}
	if move.transform == nil {
		return move.mapValue(value)
	}
	if converted, err := move.transform(nil, value); err == nil {
		return converted
	}
	return nil
}

func (e *edge) addHints() {
	if e.function != nil {
		e.target = withHints(e.to.root, nil, nil, nil, edgeHints{converted: true})
		return
	}
	slices.SortStableFunc(e.moves, func(a, b *move) int { return len(a.to) - len(b.to) })
	e.target = withHints(e.to.root, e.from.root, e.fromRules, e.toRules, edgeHints{})
}

// schemaWithAllHints returns the version's schema with the hints of all the edges that lead to it.
func (v *version) schemaWithAllHints() *fieldSchema {
	v.allHints.Do(func() {
		v.allHints.schema = v.root
		for _, e := range v.edges {
			v.allHints.schema = joinHints(v.allHints.schema, e.back.target)
		}
	})
	return v.allHints.schema
}

// joinHints returns s, marked as converted or created wherever hinted is.
func joinHints(s, hinted *fieldSchema) *fieldSchema {
	if s == nil || hinted == nil || s == anySchema || s == noFieldsSchema || !hinted.rulesBeneath && !hinted.converted {
		return s
	}
	joined := *s
	joined.converted, joined.insideConverted, joined.createdByMove = s.converted || hinted.converted, s.insideConverted || hinted.insideConverted, s.createdByMove || hinted.createdByMove
	joined.text = cmp.Or(s.text, hinted.text)
	if joined.itemKeys == nil {
		joined.itemKeys = hinted.itemKeys
	}
	joined.fields = maps.Clone(s.fields)
	for name, field := range s.fields {
		joined.fields[name] = joinHints(field, hinted.fields[name])
	}
	joined.additional, joined.items = joinHints(s.additional, hinted.additional), joinHints(s.items, hinted.items)
	return &joined
}
