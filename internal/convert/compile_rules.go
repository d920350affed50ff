package convert

import (
	"fmt"
	"slices"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
)

// compileRules checks a step's rules, and adds them to its two edges.
func (c *compiler) compileRules(e *edge, rules []Rule) {
	namedFrom, namedTo := map[string]int{}, map[string]int{}
	var valid []*Rule
	for i := range rules {
		rule, before := &rules[i], len(c.mistakes)
		if isReversed(e, rule) {
			c.fail(rule.Line, e.from, rule.From, "%s has no field %s; did you mean {from: %s, to: %s}? The step is from %s to %s",
				e.from.name, rule.From, rule.To, rule.From, e.from.name, e.to.name)
			continue
		}
		from, to := rule.Paths()
		c.checkSide(rule.lineOf("from"), e.from, from, namedFrom)
		c.checkSide(rule.lineOf("to"), e.to, to, namedTo)
		if len(c.mistakes) == before {
			valid = append(valid, rule)
		}
	}
	for _, rule := range valid {
		switch {
		case rule.To == nil:
			c.addOneSided(e.back, rule, rule.From)
		case rule.From == nil:
			c.addOneSided(e, rule, rule.To)
		default:
			c.addTwoSided(e, rule, rules)
		}
	}
}

// isReversed reports whether each of a rule's paths is found only at the other's version.
func isReversed(e *edge, rule *Rule) bool {
	from, to := e.from.root, e.to.root
	return rule.From != nil && rule.To != nil && rule.FromPaths == nil && rule.ToPaths == nil &&
		from.at(rule.From) == nil && to.at(rule.To) == nil && from.at(rule.To) != nil && to.at(rule.From) != nil
}

// checkPath checks one path of a rule. named holds the line of each path so far on that side.
func (c *compiler) checkPath(line int, v *version, path Path, named map[string]int) {
	if slices.Contains(envelopeFields, path[0].Name) {
		c.fail(line, v, path, "%s: no rule may touch %s, which is the same at every version", path, path[0].Name)
		return
	}
	if v.root.at(path) == nil {
		if nearest := v.root.nearestPath(path); len(nearest) > 0 {
			c.fail(line, v, path, "%s has no field %s; did you mean %s?", v.name, path, nearest)
		} else {
			c.fail(line, v, path, "%s has no field %s", v.name, path)
		}
		return
	}
	if first, ok := named[path.String()]; ok {
		c.fail(line, v, path, "two rules name %s at %s, here and on line %d; make them one, with a list of paths or with named paths on its other side", path, v.name, first)
		return
	}
	named[path.String()] = line
}

// addOneSided adds a rule for a field that only the edge's target has.
func (c *compiler) addOneSided(e *edge, rule *Rule, path Path) {
	if path[len(path)-1].Items != NoItems {
		c.fail(rule.Line, e.to, path, "%s: a rule with one side alone names a field, not items; did you mean %s?", path, path[:len(path)-1])
		return
	}
	e.back.fromRules.add(path)
	node := e.toRules.add(path)[len(path)-1]
	if rule.Default != nil {
		node.ruleDefault = c.checkDefault(e, rule, path, rule.Default)
	}
}

// checkDefault returns a rule's default as the edge's target shows it at a path.
func (c *compiler) checkDefault(e *edge, rule *Rule, path Path, given any) (shown any) {
	s := e.to.root.at(path)
	value := s.asOwnType(given)
	if shown, _ = s.pruneAndDefault(value); !equal(s.conform(value), shown) || !s.covers(shown, value, true) {
		c.fail(rule.lineOf("default"), e.to, path, "the default %s does not fit %s at %s, which is %s%s", briefJSON(value), path, e.to.name, s.describe(), s.suggestValue(value))
	} else if problem := validateDefault(shown, schemaAt(e.to.schema, path)); problem != "" {
		c.fail(rule.lineOf("default"), e.to, path, "the default %s is not valid for %s at %s: %s", briefJSON(value), path, e.to.name, problem)
	}
	return shown
}

// addTwoSided adds a rule that has both from and to.
func (c *compiler) addTwoSided(e *edge, rule *Rule, all []Rule) {
	froms, tos := rule.Paths()
	for _, from := range froms {
		for _, to := range tos {
			if !c.checkPair(e, rule, from, to) {
				return
			}
		}
	}
	var forward *move
	switch {
	case rule.FromPaths == nil && rule.ToPaths == nil:
		forward, _ = c.addMove(e, rule, all)
	case !c.checkNothingMovesInside(e, rule, all):
	case rule.HasNamedPaths():
		forward = c.addNamedPaths(e, rule)
	default:
		forward = c.addPathList(e, rule, all)
	}
	if forward == nil {
		return
	}
	forward.layout = fmt.Sprint(rule.FromPaths, rule.ToPaths)
	if rule.Default != nil {
		c.addTwoSidedDefault(e, rule, forward)
	}
}

// checkPair reports whether a value can go from one path to the other.
func (c *compiler) checkPair(e *edge, rule *Rule, from, to Path) bool {
	if from.InStatus() != to.InStatus() || from.InStatus() && (len(from) == 1) != (len(to) == 1) {
		c.fail(rule.Line, e.from, from, "%s cannot become %s: no rule may cross into or out of status", from, to)
		return false
	}
	if from.Count(EachItem) != to.Count(EachItem) {
		c.fail(rule.Line, e.from, from, "%s and %s must have as many [*] as each other, since items are paired in order; [0] names the first item alone", from, to)
		return false
	}
	return true
}

// addMove adds both directions of a rule between its From and its To.
func (c *compiler) addMove(e *edge, rule *Rule, all []Rule) (forward, backward *move) {
	from, to := rule.From, rule.To
	forward, backward = e.addMove(from, to), e.back.addMove(to, from)
	switch {
	case rule.Values != nil:
		c.compileValues(e, rule, forward, backward)
	case rule.Convert != "":
		c.compileBuiltin(e, rule, forward, backward)
	case rule.Forward != "":
		c.compileExpression(e, rule, "forward", rule.Forward, forward)
		c.compileExpression(e.back, rule, "backward", rule.Backward, backward)
	case !typesFit(forward.source, backward.source, from, to, all):
		c.fail(rule.Line, e.from, from, "the types do not fit: %s is %s at %s, and %s is %s at %s; %s",
			from, forward.source.describe(), e.from.name, to, backward.source.describe(), e.to.name, suggestConversion(forward.source, backward.source))
	}
	c.addSignatures(rule, forward, backward)
	if rule.Keys != nil {
		c.addKeys(e, rule, forward.source)
	}
	return forward, backward
}

func (e *edge) addMove(from, to Path) *move {
	m := &move{from: from, to: to, source: e.from.root.at(from)}
	m.fromRules, m.toRules = e.addRulePaths(m, from, to)
	e.moves = append(e.moves, m)
	return m
}

// addRulePaths notes that a move leads from one path to another, and returns the nodes of the two.
func (e *edge) addRulePaths(m *move, from, to Path) (source, target *ruleTree) {
	sources, targets := e.fromRules.add(from), e.toRules.add(to)
	source, target = sources[len(from)-1], targets[len(to)-1]
	source.move, target.move = m, m
	// Parents that the two paths share are neither emptied nor created, and neither are list items.
	for i := 1; i < len(from); i++ {
		if !to.HasPrefix(from[:i]) && from[i-1].Items == NoItems {
			sources[i].movedOut = true
		}
	}
	for i := 1; i < len(to); i++ {
		if len(from) == i || !from.HasPrefix(to[:i]) {
			targets[i-1].movedInto = true
		}
	}
	return source, target
}

// typesFit reports whether a value can move from one schema to the other as it is.
// Fields inside it that do not fit are hidden, like any others.
func typesFit(a, b *fieldSchema, from, to Path, rules []Rule) bool {
	if a.typ == "array" && b.typ == "array" {
		from, to = append(slices.Clone(from), Segment{Items: EachItem}), append(slices.Clone(to), Segment{Items: EachItem})
		hasOwnRule := slices.ContainsFunc(rules, func(r Rule) bool { return slices.Equal(r.From, from) || slices.Equal(r.To, to) })
		return hasOwnRule || typesFit(a.items, b.items, from, to, rules)
	}
	return a.accepts(b.typ) || b.accepts(a.typ)
}

// checkSide checks the paths on one side of a rule. named holds the line of each path so far on that side.
func (c *compiler) checkSide(line int, v *version, paths []Path, named map[string]int) {
	item := func(path Path) Path { return path[:len(path)-len(inItem(path))] }
	for i, path := range paths {
		for _, earlier := range paths[:i] {
			inner, outer := path, earlier
			if len(inner) < len(outer) {
				inner, outer = outer, inner
			}
			switch {
			case slices.Equal(inner, outer):
				c.fail(line, v, path, "this rule names %s twice; remove one", path)
			case inner.HasPrefix(outer):
				c.fail(line, v, path, "%s lies in %s, and one rule cannot name both; remove one", inner, outer)
			case !slices.Equal(item(path), item(earlier)):
				c.fail(line, v, path, "%s and %s must lie in the same item of a list, or both in none; name the whole list instead", earlier, path)
			default:
				continue
			}
			return
		}
		c.checkPath(line, v, path, named)
	}
}

// validateDefault returns what the schema's bounds have against a value, or "".
func validateDefault(value any, schema *structuralschema.Structural) string {
	if schema == nil {
		return ""
	}
	if errs := validation.ValidateCustomResource(nil, value, validation.NewSchemaValidatorFromOpenAPI(schema.ToKubeOpenAPI())); len(errs) > 0 {
		return errs[0].ErrorBody()
	}
	return ""
}
