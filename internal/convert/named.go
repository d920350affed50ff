package convert

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
)

// Named paths are one object to an expression. A move gathers that object from the
// paths on the side that it leaves, and scatters its result over those on the other.

// addNamedPaths adds both directions of a rule that has named paths, and returns the forward one.
func (c *compiler) addNamedPaths(e *edge, rule *Rule) *move {
	from, to := rule.Paths()
	forward, backward := e.addNamedMove(from, to, rule.ToPaths), e.back.addNamedMove(to, from, rule.FromPaths)
	forward.leaveFrom(backward.parts)
	backward.leaveFrom(forward.parts)
	c.compileExpression(e, rule, "forward", rule.Forward, forward)
	c.compileExpression(e.back, rule, "backward", rule.Backward, backward)
	c.sign(rule, forward, backward)
	return forward
}

// addNamedMove adds one direction. parts is nil unless the paths of to are named.
func (e *edge) addNamedMove(from, to []Path, parts []NamedPath) *move {
	// Moves run in the order of their targets' lengths, and this one must follow those of all its parents.
	longest := slices.MaxFunc(to, func(a, b Path) int { return len(a) - len(b) })
	m := &move{from: from[0], to: longest, source: e.from.shape.at(from[0])}
	for _, source := range from {
		for _, target := range to {
			m.sources, m.targets = e.claim(m, source, target)
		}
	}
	if e.moves = append(e.moves, m); parts != nil {
		m.parts, m.targets = e.newPathGroup(parts), &claims{}
	}
	return m
}

// leaveFrom makes a move begin at named paths, unless g is nil.
func (move *move) leaveFrom(g *pathGroup) {
	if g == nil {
		return
	}
	move.origins, move.source = g, &shape{typ: "object", fields: map[string]*shape{}}
	for _, m := range g.members {
		move.source.fields[m.Name] = m.shape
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
func (g *pathGroup) member(name string) *member {
	if i := slices.IndexFunc(g.members, func(m member) bool { return m.Name == name }); i >= 0 {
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

// misfit says why what an expression of type t gives cannot go to the paths, or returns "".
func (g *pathGroup) misfit(checked *ast.AST, e ast.Expr, t *types.Type) (problem string) {
	switch {
	case e.Kind() == ast.CallKind && e.AsCall().FunctionName() == operators.Conditional:
		for _, branch := range e.AsCall().Args()[1:] {
			if problem == "" {
				problem = g.misfit(checked, branch, checked.GetType(branch.ID()))
			}
		}
	case e.Kind() == ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			name, isLiteral := entry.AsMapEntry().Key().AsLiteral().(types.String)
			if !isLiteral || problem != "" {
				continue
			}
			if m, value := g.member(string(name)), entry.AsMapEntry().Value(); m == nil {
				problem = fmt.Sprintf("gives %q, which names no path%s", string(name), didYouMean(string(name), g.names()))
			} else {
				problem = misfit(checked, value, checked.GetType(value.ID()), m.shape, m.Path)
			}
		}
	case misfit(checked, nil, t, &shape{typ: "object"}, nil) != "":
		problem = fmt.Sprintf("gives %s for named paths, and must give an object with any of %s", cel.FormatCELType(t), strings.Join(g.names(), ", "))
	}
	return problem
}

// checking returns a transform that fails if its result has no place at the paths.
func (g *pathGroup) checking(transform func(*mover, any) (any, error)) func(*mover, any) (any, error) {
	return func(m *mover, value any) (any, error) {
		result, err := transform(m, value)
		if err != nil || result == absent || result == nil {
			return absent, err
		}
		fields, isObject := result.(map[string]any)
		if !isObject || slices.ContainsFunc(fieldNames(fields, nil), func(name string) bool { return g.member(name) == nil }) {
			return nil, fmt.Errorf("it gives %s, and must give an object with any of %s", spell(result), strings.Join(g.names(), ", "))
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
	for _, member := range move.origins.members {
		if part := valueAt(item, inItem(member.Path)); part != absent && part != nil && !isVacant(part) {
			parts[member.Name] = part
			computable = computable || m.format2 && flatten(part, false) != absent || !m.format2 && member.shape.ruleInput(part) != absent
		}
	}
	if len(parts) == 0 {
		return absent
	}
	if whole, ok := rejoined(parts); ok && whole.undoneBy == move.signature {
		return whole
	}
	if !computable {
		return unconverted{source: flatten(&object{fields: parts}, true)}
	}
	// The defaults of a version in between stay behind, but its expressions count on them.
	itemShape := m.edge.from.shape.at(move.from[:len(move.from)-len(inItem(move.from))])
	for _, member := range move.origins.members {
		if get(parts, member.Name) == absent {
			set(parts, member.Name, itemShape.defaultAt(item, inItem(member.Path)))
		}
	}
	return &object{fields: parts}
}

// defaultAt returns the default that a version shows at a path beneath a draft, or absent.
func (s *shape) defaultAt(draft any, path Path) any {
	for i, segment := range path {
		if s = s.child(segment); s == nil {
			break
		}
		if draft = valueAt(draft, path[i:i+1]); draft == absent || isVacant(draft) {
			if s.preset != nil && segment.Items == NoItems {
				return valueAt(s.preset, path[i+1:])
			}
			break
		}
	}
	return absent
}

// rejoined returns the reversible value that scatter took apart, if these are all its parts and none has changed.
func rejoined(parts map[string]any) (whole reversible, ok bool) {
	fields := make(map[string]any, len(parts))
	for name, value := range parts {
		r, _ := value.(reversible)
		part, isPart := r.source.(partOf)
		if !isPart || part.name != name || part.count != len(parts) || len(fields) > 0 && (r.undoneBy != whole.undoneBy || !equal(part.whole, whole.source)) {
			return reversible{}, false
		}
		fields[name], whole = r.value, reversible{value: &object{fields: fields}, source: part.whole, undoneBy: r.undoneBy}
	}
	return whole, true
}

// scatter puts each field of a converted value at the path of that name.
func (m *mover) scatter(g *pathGroup, value any, positions []int) {
	fields, _ := fieldsOf(withoutStandIn(value))
	if failure, failed := withoutSource(value).(unconverted); failed {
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
		part, _ = m.without(part, m.edge.targets.at(member.Path))
		if r, ok := value.(reversible); ok {
			part = reversible{value: part, source: partOf{whole: r.source, name: member.Name, count: len(fields)}, undoneBy: r.undoneBy}
		} else if isStandIn(value) {
			part = standingIn(part)
		}
		m.draft = m.put(m.draft, member.Path, positions, func(any) any { return part })
	}
}

// renewedTogether returns base so that, if any of the named paths changes, a merge
// takes all their scalars from next. An old spelling of one may not suit the new spellings of the others.
func (g *pathGroup) renewedTogether(base, next any) any {
	var unchanged []Path
	for _, m := range g.members {
		if equal(valueAt(base, m.within), valueAt(next, m.within)) {
			unchanged = append(unchanged, m.within)
		}
	}
	for _, path := range unchanged {
		if len(unchanged) < len(g.members) && isScalar(withoutSource(valueAt(next, path))) {
			base = withValueAt(base, path, unconverted{})
		}
	}
	return base
}
