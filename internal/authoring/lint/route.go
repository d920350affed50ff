package lint

import (
	"slices"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/objectpath"
)

// route is the edges that lead from one version to another.
type route []*edge

// linkEdges takes an edge for each step of a resource, and sets their onward edges. It returns both directions of each.
func linkEdges(steps []*edge) (all []*edge) {
	for _, c := range steps {
		all = append(all, c, c.back)
	}
	for _, c := range all {
		for _, next := range all {
			if next.source == c.target && next != c.back {
				c.onward = append(c.onward, next)
			}
		}
	}
	return all
}

// routes returns each route that begins with c, the first of which is c alone.
func (c *edge) routes() []route {
	routes := []route{{c}}
	for _, next := range c.onward {
		for _, rest := range next.routes() {
			routes = append(routes, append(route{c}, rest...))
		}
	}
	return routes
}

// routes returns the route between any two versions, under their names.
func (r *resource) routes() map[[2]string]route {
	var steps []*edge
	for _, step := range r.steps {
		steps = append(steps, newEdge(r.version(step.From), r.version(step.To), step.Rules))
	}
	routes := map[[2]string]route{}
	for _, c := range linkEdges(steps) {
		for _, way := range c.routes() {
			routes[[2]string{c.source.Name, way[len(way)-1].target.Name}] = way
		}
	}
	return routes
}

// passesThrough reports whether the target lacks a field that a version beyond it has.
// Both ends then show the same field, and a one-sided rule would split it into two.
func (c *edge) passesThrough(f *field) bool {
	if other, _ := c.counterpart(f); other != nil {
		return false
	}
	return slices.ContainsFunc(c.routes()[1:], func(r route) bool { return r.outcomeOf(f).target != nil })
}

func (r route) reversed() (back route) {
	for _, c := range slices.Backward(r) {
		back = append(back, c.back)
	}
	return back
}

// pathTrace is what happens to one path along a route.
type pathTrace struct {
	// end is nil if a rule gave the field no place.
	end objectpath.Path
	// rules are those that named the field itself, in order.
	rules []routeRule
	// inside is set if the field was a part of a computed value, to which end then leads.
	inside bool
}

// routeRule is a rule, and the position of its edge in a route.
type routeRule struct {
	*directedRule
	edgeIndex int
}

func (r route) trace(path objectpath.Path) (j pathTrace) {
	for i, c := range r {
		if rule := c.ruleFor(path); c.hasRuleAt(path) {
			j.rules = append(j.rules, routeRule{rule, i})
		} else if rule != nil && rule.computes() {
			j.inside = true
		}
		if path = c.fields.Follow(path); path == nil {
			break
		}
	}
	j.end = path
	return j
}

// atEnds returns a rule with the paths that its fields have at the two ends of the route, which are nil
// for those that get no place there. onlyMoved is false if another rule does more to one of them than move it.
func (r route) atEnds(rule routeRule) (moved convert.Rule, onlyMoved bool) {
	moved, onlyMoved = rule.Rule, true
	travel := func(way route, first objectpath.Path, side []convert.NamedPath) (objectpath.Path, []convert.NamedPath) {
		ends := slices.Clone(side)
		if side == nil {
			ends = []convert.NamedPath{{Path: first}}
		}
		for i, named := range ends {
			trip := way.trace(named.Path)
			ends[i].Path = trip.end
			onlyMoved = onlyMoved && trip.end != nil && !trip.inside && !slices.ContainsFunc(trip.rules, func(other routeRule) bool {
				return other.computes() || other.Values != nil || other.isIndivisible()
			})
		}
		if side == nil {
			return ends[0].Path, nil
		}
		return ends[0].Path, ends
	}
	to := r[rule.edgeIndex].back.ruleFor(rule.To).written
	moved.From, moved.FromPaths = travel(r[:rule.edgeIndex].reversed(), rule.written, rule.FromPaths)
	moved.To, moved.ToPaths = travel(r[rule.edgeIndex+1:], to, rule.ToPaths)
	return moved, onlyMoved
}

// keysAtStart returns the names that a rule's keys have at the start of the route, or nil if one is not there.
func (r route) keysAtStart(rule routeRule) (keys []string) {
	list, back := rule.From, r[:rule.edgeIndex].reversed()
	if rule.backward {
		list, back = rule.To, r[:rule.edgeIndex+1].reversed()
	}
	for _, key := range rule.Keys {
		path := back.trace(slices.Concat(list, objectpath.Path{eachElement, {Name: key}})).end
		if !r[0].source.hasPlaceFor(path) || len(path) < 2 || path[len(path)-2] != eachElement {
			return nil
		}
		keys = append(keys, path[len(path)-1].Name)
	}
	return keys
}

// convertDefault returns what the traced rules make of a rule's default, which may be nil.
// If it cannot tell, it returns the default unchanged, with a remark for the author.
func (r route) convertDefault(value any, trip pathTrace) (carried any, remark string) {
	for _, rule := range trip.rules {
		_, isScalar := scalarOf(toJSON(value))
		if value != nil && (rule.computes() || !isScalar && r[rule.edgeIndex].fields.HasRuleIn(rule.From)) {
			return value, "convert its default, which is that of " + r[0].source.Name
		}
		if target, _ := r[rule.edgeIndex].target.root.find(rule.To); isScalar && target != nil {
			value, _ = scalarOf(rule.mapValue(toJSON(value), target))
		}
	}
	return value, ""
}
