package convert

import (
	"fmt"
	"slices"
	"strings"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"

	"github.com/strata/strata/internal/support/jsontree"
)

// An expression sees named paths as one object. A move gathers that object from the paths on the side that it
// leaves, and scatters its result over those on the other. With {from: {host: .host, port: .l.port}, to: .address}:
//
//	view    {host: h, l: {port: 80}}
//	self    {host: h, port: 80}
//	draft   {address: "h:80"}

// addNamedPaths adds both directions of a rule that has named paths, and returns the forward one.
func (c *compiler) addNamedPaths(e *edge, rule *Rule) *move {
	from, to := rule.Paths()
	forward, backward := e.addNamedMove(from, to, rule.ToPaths), e.back.addNamedMove(to, from, rule.FromPaths)
	forward.setFromGroup(backward.toGroup)
	backward.setFromGroup(forward.toGroup)
	c.compileExpression(e, rule, "forward", rule.Forward, forward)
	c.compileExpression(e.back, rule, "backward", rule.Backward, backward)
	c.addSignatures(rule, forward, backward)
	return forward
}

// addNamedMove adds one direction. parts is nil unless the paths of to are named.
func (e *edge) addNamedMove(from, to []Path, parts []NamedPath) *move {
	// Moves run in the order of their targets' lengths, and this one must follow those of all its parents.
	longest := slices.MaxFunc(to, func(a, b Path) int { return len(a) - len(b) })
	m := &move{from: from[0], to: longest, source: e.from.root.at(from[0])}
	for _, source := range from {
		for _, target := range to {
			m.fromRules, m.toRules = e.addRulePaths(m, source, target)
		}
	}
	if e.moves = append(e.moves, m); parts != nil {
		m.toGroup, m.toRules = e.newPathGroup(parts), &ruleTree{}
	}
	return m
}

// setFromGroup makes a move begin at named paths, unless g is nil.
func (move *move) setFromGroup(g *pathGroup) {
	if g == nil {
		return
	}
	move.fromGroup, move.source = g, &fieldSchema{typ: "object", fields: map[string]*fieldSchema{}}
	for _, m := range g.members {
		move.source.fields[m.Name] = m.schema
	}
}

// names returns the names, sorted. g may be nil.
func (g *pathGroup) names() (names []string) {
	if g != nil {
		for _, m := range g.members {
			names = append(names, m.Name)
		}
	}
	slices.Sort(names)
	return names
}

// member returns the path of that name, or nil.
func (g *pathGroup) member(name string) *groupMember {
	if i := slices.IndexFunc(g.members, func(m groupMember) bool { return m.Name == name }); i >= 0 {
		return &g.members[i]
	}
	return nil
}

// schemaIn returns the schema of the paths as one object, or nil if CEL has no type for one of them.
func (g *pathGroup) schemaIn(v *version) *structuralschema.Structural {
	object := &structuralschema.Structural{Generic: structuralschema.Generic{Type: "object"}, Properties: map[string]structuralschema.Structural{}}
	for _, m := range g.members {
		schema := schemaAt(v.schema, m.Path)
		if schema == nil || model.SchemaDeclType(schema, false) == nil {
			return nil
		}
		object.Properties[m.Name] = *schema
	}
	return object
}

// checking returns a transform that fails if its result has no place at the paths.
func (g *pathGroup) checking(transform func(*mover, any) (any, error)) func(*mover, any) (any, error) {
	return func(m *mover, value any) (any, error) {
		result, err := transform(m, value)
		if err != nil || result == absent || result == nil {
			return absent, err
		}
		fields, isObject := result.(map[string]any)
		if !isObject || slices.ContainsFunc(jsontree.Names(fields, nil), func(name string) bool { return g.member(name) == nil }) {
			return nil, fmt.Errorf("it gives %s, and must give an object with any of %s", briefJSON(result), strings.Join(g.names(), ", "))
		}
		return result, nil
	}
}

// partOf is the source of a reversible value at a named path.
type partOf struct {
	// whole is the source of all the parts, of which there are count.
	whole any
	name  string
	count int
}

// gather returns the object with those of a move's named paths that are set in an item, or absent if none is.
func (m *mover) gather(move *move, item any) any {
	parts, computable := map[string]any{}, false
	for _, member := range move.fromGroup.members {
		if part := valueAt(item, inItem(member.Path)); part != absent && part != nil && !isEmptyCreated(part) {
			parts[member.Name] = part
			computable = computable || m.format2 && flatten(part, false) != absent || !m.format2 && member.schema.ruleInput(part) != absent
		}
	}
	if len(parts) == 0 {
		return absent
	}
	if whole, ok := rejoined(parts); ok && whole.undoneBy == move.signature {
		return whole
	}
	if !computable {
		return unconvertedValue{source: flatten(&draftObject{fields: parts}, true)}
	}
	// The overlay pass leaves out the defaults of a version in between, but that version's expressions rely on them.
	itemShape := m.edge.from.root.at(move.from[:len(move.from)-len(inItem(move.from))])
	for _, member := range move.fromGroup.members {
		if get(parts, member.Name) == absent {
			set(parts, member.Name, itemShape.defaultAt(item, inItem(member.Path)))
		}
	}
	return &draftObject{fields: parts}
}

// defaultAt returns the default that a version shows at a path beneath a draft, or absent.
func (s *fieldSchema) defaultAt(draft any, path Path) any {
	for i, segment := range path {
		if s = s.child(segment); s == nil {
			break
		}
		if draft = valueAt(draft, path[i:i+1]); draft == absent || isEmptyCreated(draft) {
			if s.schemaDefault != nil && segment.Items == NoItems {
				return valueAt(s.schemaDefault, path[i+1:])
			}
			break
		}
	}
	return absent
}

// rejoined returns the reversible value that scatter took apart, if these are all its parts and none has changed.
func rejoined(parts map[string]any) (whole reversibleValue, ok bool) {
	fields := make(map[string]any, len(parts))
	for name, value := range parts {
		r, _ := value.(reversibleValue)
		part, isPart := r.source.(partOf)
		if !isPart || part.name != name || part.count != len(parts) || len(fields) > 0 && (r.undoneBy != whole.undoneBy || !equal(part.whole, whole.source)) {
			return reversibleValue{}, false
		}
		fields[name], whole = r.value, reversibleValue{value: &draftObject{fields: fields}, source: part.whole, undoneBy: r.undoneBy}
	}
	return whole, true
}

// scatter puts each field of a converted value at the path of that name.
func (m *mover) scatter(g *pathGroup, value any, positions []int) {
	fields, _ := fieldsOf(unwrapTwoSidedDefault(value))
	if failure, failed := withoutSource(value).(unconvertedValue); failed {
		fields = map[string]any{}
		for _, member := range g.members {
			fields[member.Name] = failure
		}
	}
	for _, member := range g.members {
		part := get(fields, member.Name)
		if part == absent {
			continue
		}
		part, _ = m.without(part, m.edge.toRules.at(member.Path))
		if r, ok := value.(reversibleValue); ok {
			part = reversibleValue{value: part, source: partOf{whole: r.source, name: member.Name, count: len(fields)}, undoneBy: r.undoneBy}
		} else if isTwoSidedDefault(value) {
			part = asTwoSidedDefault(part)
		}
		m.draft = m.put(m.draft, member.Path, positions, func(any) any { return part })
	}
}

// renewedTogether changes base so that, if any of the named paths changes, a merge takes all
// their scalars from next. An old spelling of one may not suit the new spellings of the others.
func (g *pathGroup) renewedTogether(base, next any) any {
	var unchanged []Path
	for _, m := range g.members {
		if equal(valueAt(base, m.within), valueAt(next, m.within)) {
			unchanged = append(unchanged, m.within)
		}
	}
	for _, path := range unchanged {
		if len(unchanged) < len(g.members) && isScalar(withoutSource(valueAt(next, path))) {
			base = withValueAt(base, path, unconvertedValue{})
		}
	}
	return base
}
