package convert

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/strata/strata/internal/carrier"
)

// compileRules checks a step's rules, and adds them to its two edges.
func (c *compiler) compileRules(e *edge, rules []Rule) {
	namedFrom, namedTo := map[string]int{}, map[string]int{}
	var sound []*Rule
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
			sound = append(sound, rule)
		}
	}
	for _, rule := range sound {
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
	from, to := e.from.shape, e.to.shape
	return rule.From != nil && rule.To != nil && rule.FromPaths == nil && rule.ToPaths == nil &&
		from.at(rule.From) == nil && to.at(rule.To) == nil && from.at(rule.To) != nil && to.at(rule.From) != nil
}

// checkPath checks one path of a rule. named holds the line of each path so far on that side.
func (c *compiler) checkPath(line int, v *version, path Path, named map[string]int) {
	if slices.Contains(envelopeFields, path[0].Name) {
		c.fail(line, v, path, "%s: no rule may touch %s, which is the same at every version", path, path[0].Name)
		return
	}
	if v.shape.at(path) == nil {
		if nearest := v.shape.nearestPath(path); len(nearest) > 0 {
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

// nearestPath mends each segment of a path that the shape lacks.
func (s *shape) nearestPath(path Path) (nearest Path) {
	for _, segment := range path {
		if segment.Items == NoItems && s.typ == "array" {
			nearest, s = append(nearest, Segment{Items: EachItem}), s.items
		}
		if s.child(segment) == nil {
			if segment.Items != NoItems || len(s.fields) == 0 {
				continue
			}
			if segment.Name = likelyMeant(segment.Name, slices.Collect(maps.Keys(s.fields))); segment.Name == "" {
				return nil
			}
		}
		if nearest, s = append(nearest, segment), s.child(segment); s == nil {
			break
		}
	}
	return nearest
}

// addOneSided adds a rule for a field that only the edge's target has.
func (c *compiler) addOneSided(e *edge, rule *Rule, path Path) {
	if path[len(path)-1].Items != NoItems {
		c.fail(rule.Line, e.to, path, "%s: a rule with one side alone names a field, not items; did you mean %s?", path, path[:len(path)-1])
		return
	}
	e.back.sources.add(path)
	claim := e.targets.add(path)[len(path)-1]
	if rule.Default != nil {
		claim.arrival = c.checkDefault(e, rule, path, rule.Default)
	}
}

// checkDefault returns a rule's default as the edge's target shows it at a path.
func (c *compiler) checkDefault(e *edge, rule *Rule, path Path, given any) (shown any) {
	s := e.to.shape.at(path)
	value := s.spelledAsType(given)
	if shown, _ = s.admit(value); !equal(s.conform(value), shown) || !s.covers(shown, value, true) {
		c.fail(rule.lineOf("default"), e.to, path, "the default %s does not fit %s at %s, which is %s%s", spell(value), path, e.to.name, s.describe(), s.suggestValue(value))
	} else if problem := validateDefault(shown, schemaAt(e.to.schema, path)); problem != "" {
		c.fail(rule.lineOf("default"), e.to, path, "the default %s is not valid for %s at %s: %s", spell(value), path, e.to.name, problem)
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
		c.addStandIn(e, rule, forward)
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
	c.sign(rule, forward, backward)
	if rule.Keys != nil {
		c.addKeys(e, rule, forward.source)
	}
	return forward, backward
}

func (e *edge) addMove(from, to Path) *move {
	m := &move{from: from, to: to, source: e.from.shape.at(from)}
	m.sources, m.targets = e.claim(m, from, to)
	e.moves = append(e.moves, m)
	return m
}

// claim notes that a move leads from one path to another, and returns the claims at the two.
func (e *edge) claim(m *move, from, to Path) (source, target *claims) {
	sources, targets := e.sources.add(from), e.targets.add(to)
	source, target = sources[len(from)-1], targets[len(to)-1]
	source.move, target.move = m, m
	// Parents that the two paths share are neither emptied nor made, and nor are items.
	for i := 1; i < len(from); i++ {
		if !to.HasPrefix(from[:i]) && from[i-1].Items == NoItems {
			sources[i].leaves = true
		}
	}
	for i := 1; i < len(to); i++ {
		if len(from) == i || !from.HasPrefix(to[:i]) {
			targets[i-1].arrives = true
		}
	}
	return source, target
}

// typesFit reports whether a value can move from one shape to the other as it is.
// Fields inside it that do not fit are hidden, like any others.
func typesFit(a, b *shape, from, to Path, rules []Rule) bool {
	if a.typ == "array" && b.typ == "array" {
		from, to = append(slices.Clone(from), Segment{Items: EachItem}), append(slices.Clone(to), Segment{Items: EachItem})
		hasOwnRule := slices.ContainsFunc(rules, func(r Rule) bool { return slices.Equal(r.From, from) || slices.Equal(r.To, to) })
		return hasOwnRule || typesFit(a.items, b.items, from, to, rules)
	}
	return a.accepts(b.typ) || b.accepts(a.typ)
}

// accepts reports whether every value of a type fits the shape's type.
func (s *shape) accepts(typ string) bool {
	return s.is(typ) || s.typ == intOrString && (typ == "integer" || typ == "string") || s.typ == "number" && typ == "integer"
}

func (s *shape) describe() string {
	switch s.typ {
	case "":
		return "of any type"
	case "array":
		if s.items.typ == "" || s.items.typ == intOrString {
			return "a list"
		}
		return "a list of " + s.items.typ + "s"
	case "object", "integer", intOrString:
		if len(s.fields) == 0 && s.others != nil && s.others != anything {
			return "a map"
		}
		return "an " + s.typ
	}
	return "a " + s.typ
}

func suggestConversion(from, to *shape) string {
	switch {
	case from.typ == "string" && to.typ == "integer":
		return "add convert: DurationToSeconds or StringToInteger"
	case from.typ == "integer" && to.typ == "string":
		return "add convert: SecondsToDuration or IntegerToString"
	case from.typ == "array" && from.items.typ == to.typ && to.others == nil, to.typ == "array" && to.items.typ == from.typ && from.others == nil:
		return "add [0] to the list's path"
	case from.typ == "string" && to.typ == "object":
		return "add convert: YAMLToObject or JSONToObject, or forward and backward"
	case from.typ == "object" && to.typ == "string":
		return "add convert: ObjectToYAML or ObjectToJSON, or forward and backward"
	case from.typ == "object" && to.typ == "array":
		return "add convert: MapToList, or forward and backward"
	case from.typ == "array" && to.typ == "object":
		return "add convert: ListToMap, or forward and backward"
	}
	return "add values, or forward and backward"
}

func (c *compiler) addKeys(e *edge, rule *Rule, s *shape) {
	line := rule.lineOf("keys")
	if s.typ != "array" || !s.items.is("object") {
		c.fail(line, e.from, rule.From, "keys is for a list of objects, and %s is %s at %s", rule.From, s.describe(), e.from.name)
		return
	}
	for _, key := range rule.Keys {
		if s.items.field(key) == nil {
			c.fail(line, e.from, rule.From, "the items of %s at %s have no field %q for keys%s",
				rule.From, e.from.name, key, didYouMean(strings.TrimPrefix(key, "."), slices.Collect(maps.Keys(s.items.fields))))
		}
	}
	c.keyed = append(c.keyed, keyedList{e.from, rule.From, rule.Keys})
}

// sign notes what each direction of a rule computes, so that Compile can find the rules that undo each other.
func (c *compiler) sign(rule *Rule, forward, backward *move) {
	switch {
	case rule.Values != nil:
		forward.signature, backward.signature = signValues(forward.values), signValues(backward.values)
	case rule.Convert != "":
		inverse := Inverse(rule.Convert)
		forward.signature, backward.signature = fmt.Sprintf("%s %q %q", rule.Convert, rule.Key, rule.Value), fmt.Sprintf("%s %q %q", inverse, rule.Key, rule.Value)
	case rule.Forward != "":
		forward.signature, backward.signature = "CEL "+rule.Forward, "CEL "+rule.Backward
		if rule.HasNamedPaths() {
			from, to := forward.origins.names(), backward.origins.names()
			forward.signature, backward.signature = fmt.Sprint(from, to, forward.signature), fmt.Sprint(to, from, backward.signature)
		}
	default:
		return
	}
	if !forward.readsObject && !backward.readsObject {
		c.computing = append(c.computing, [2]*move{forward, backward})
	}
}

func signValues(pairs []ValuePair) string {
	var signed []string
	for _, pair := range pairs {
		signed = append(signed, carrier.Digest([]any{pair.Old, pair.New}))
	}
	slices.Sort(signed)
	return "values " + strings.Join(signed, " ")
}

// findReversals marks each move whose way back is also the way of another rule.
func (c *compiler) findReversals() {
	rules := map[[2]string]int{}
	for _, moves := range c.computing {
		rules[[2]string{moves[0].signature, moves[1].signature}]++
		if moves[0].signature != moves[1].signature {
			rules[[2]string{moves[1].signature, moves[0].signature}]++
		}
	}
	for _, moves := range c.computing {
		if len(c.versions) > 2 && rules[[2]string{moves[0].signature, moves[1].signature}] > 1 {
			moves[0].undoneBy, moves[1].undoneBy = moves[1].signature, moves[0].signature
		}
	}
}
