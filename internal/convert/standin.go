package convert

import (
	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/objectpath"
)

// standIn is the default of a rule with both sides: what to gets when from is not set.
type standIn struct {
	value any
	// scope leads, from the innermost list item, to the innermost parent that both versions
	// have around the two paths. The default makes the parents beneath that, and not that one.
	scope Path
}

func (c *compiler) addStandIn(e *edge, rule *Rule, forward *move) {
	line, value := rule.lineOf("default"), rule.Default
	given, isObject := value.(map[string]any)
	switch g := forward.parts; {
	case len(inItem(rule.From)) == 0 || len(inItem(rule.To)) == 0:
		c.fail(line, e.from, rule.From, "%s to %s: default is for a field, and an item is always set; give the default to the list", rule.From, rule.To)
	case g == nil:
		value = c.checkDefault(e, rule, rule.To, value)
	case !isObject:
		c.fail(line, e.to, rule.To, "the default of named paths must be a mapping of their names to values, and it is %s", spell(value))
	default:
		parts := map[string]any{}
		for _, name := range fieldNames(given, nil) {
			if m := g.member(name); m != nil {
				parts[name] = c.checkDefault(e, rule, m.Path, given[name])
			} else {
				c.fail(line, e.to, rule.To, "the default has %q, which names no path%s", name, didYouMean(name, g.names()))
			}
		}
		value = parts
	}
	forward.standIn, forward.layout = &standIn{value: value}, forward.layout+carrier.Digest(value)
}

// scopeStandIns gives each default its scope, once the edge knows where the parents go.
func (e *edge) scopeStandIns() {
	parentOf := func(path Path, g *pathGroup) Path {
		if g != nil {
			return g.parent
		}
		return objectpath.CommonParent([]Path{path})
	}
	for _, move := range e.moves {
		if move.standIn == nil {
			continue
		}
		scope, target := parentOf(move.from, move.origins), parentOf(move.to, move.parts)
		for len(inItem(scope)) > 0 {
			if there := e.follow(scope); there != nil && target.HasPrefix(there) {
				break
			}
			scope = scope[:len(scope)-1]
		}
		move.standIn.scope = inItem(scope)
	}
}

// appliesIn reports whether an item has the parent that the default needs. d may be nil.
func (d *standIn) appliesIn(item any) bool {
	if d == nil {
		return false
	}
	parent := valueAt(item, d.scope)
	_, isObject := fieldsOf(parent)
	return isObject && !isVacant(parent)
}

func (d *standIn) draft() any { return standingIn(d.value) }

// standingIn returns a default as a draft holds it: a passenger with no value, which the next
// version shows as the default. A merge thus sees a change when from is set to that very value.
func standingIn(value any) any { return passenger{value: absent, shown: value} }

func isStandIn(draft any) bool {
	p, ok := draft.(passenger)
	return ok && p.value == absent && p.shown != absent
}

func withoutStandIn(draft any) any {
	if isStandIn(draft) {
		return draft.(passenger).shown
	}
	return draft
}

// holdsStandIn reports whether a draft is a default, or has one in the parents that a move has made.
func holdsStandIn(draft any) bool {
	switch draft := draft.(type) {
	case *object:
		for _, field := range draft.fields {
			if holdsStandIn(field) {
				return true
			}
		}
	case *list:
		return draft.firstOnly && holdsStandIn(draft.items[0])
	}
	return isStandIn(draft)
}
