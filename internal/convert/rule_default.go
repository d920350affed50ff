package convert

import (
	"slices"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/objectpath"
	"github.com/strata/strata/internal/support/jsontree"
)

// twoSidedDefault is the default of a rule with both from and to: the value that to gets when from is not set.
type twoSidedDefault struct {
	value any
	// scope leads, from the innermost list item, to the innermost parent that both versions
	// have around the two paths. The default applies only if that parent is there, and creates those beneath it.
	scope Path
}

func (c *compiler) addTwoSidedDefault(e *edge, rule *Rule, forward *move) {
	line, value := rule.lineOf("default"), rule.Default
	given, isObject := value.(map[string]any)
	switch g := forward.toGroup; {
	case len(inItem(rule.From)) == 0 || len(inItem(rule.To)) == 0:
		c.fail(line, e.from, rule.From, "%s to %s: default is for a field, and an item is always set; give the default to the list", rule.From, rule.To)
	case g == nil:
		value = c.checkDefault(e, rule, rule.To, value)
	case !isObject:
		c.fail(line, e.to, rule.To, "the default of named paths must be a mapping of their names to values, and it is %s", briefJSON(value))
	default:
		parts := map[string]any{}
		for _, name := range jsontree.Names(given, nil) {
			if m := g.member(name); m != nil {
				parts[name] = c.checkDefault(e, rule, m.Path, given[name])
			} else {
				c.fail(line, e.to, rule.To, "the default has %q, which names no path%s", name, didYouMean(name, g.names()))
			}
		}
		value = parts
	}
	forward.twoSidedDefault, forward.layout = &twoSidedDefault{value: value}, forward.layout+carrier.Digest(value)
}

// scopeDefaults gives each default its scope, once the edge knows where the parents go.
func (e *edge) scopeDefaults() {
	parentOf := func(path Path, g *pathGroup) Path {
		if g != nil {
			return g.parent
		}
		return objectpath.CommonParent([]Path{path})
	}
	for _, move := range e.moves {
		if move.twoSidedDefault == nil {
			continue
		}
		scope, target := parentOf(move.from, move.fromGroup), parentOf(move.to, move.toGroup)
		for len(inItem(scope)) > 0 {
			if there := e.follow(scope); there != nil && target.HasPrefix(there) {
				break
			}
			scope = scope[:len(scope)-1]
		}
		move.twoSidedDefault.scope = inItem(scope)
	}
}

func (e *edge) hasTwoSidedDefault() bool {
	return slices.ContainsFunc(e.moves, func(m *move) bool { return m.twoSidedDefault != nil })
}

// appliesIn reports whether an item has the parent that the default needs. d may be nil.
func (d *twoSidedDefault) appliesIn(item any) bool {
	if d == nil {
		return false
	}
	parent := valueAt(item, d.scope)
	_, isObject := fieldsOf(parent)
	return isObject && !isEmptyCreated(parent)
}

func (d *twoSidedDefault) draft() any { return asTwoSidedDefault(d.value) }

// asTwoSidedDefault returns a default as a draft holds it: as the substitute for a skipped value that is absent.
// It thus differs from the same value written out, and a merge sees a change when from is set to that value.
func asTwoSidedDefault(value any) any { return skippedValue{value: absent, substitute: value} }

func isTwoSidedDefault(draft any) bool {
	p, ok := draft.(skippedValue)
	return ok && p.value == absent && p.substitute != absent
}

func unwrapTwoSidedDefault(draft any) any {
	if isTwoSidedDefault(draft) {
		return draft.(skippedValue).substitute
	}
	return draft
}

// holdsTwoSidedDefault reports whether a draft is a default, or has one in the parents that a move has created.
func holdsTwoSidedDefault(draft any) bool {
	switch draft := draft.(type) {
	case *draftObject:
		for _, field := range draft.fields {
			if holdsTwoSidedDefault(field) {
				return true
			}
		}
	case *draftList:
		return draft.firstOnly && holdsTwoSidedDefault(draft.items[0])
	}
	return isTwoSidedDefault(draft)
}
