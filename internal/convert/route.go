package convert

import (
	"slices"

	"github.com/strata/strata/internal/fieldmap"
)

// Route returns the rules that lead from one version to another, which say where each field goes.
func (c *Converter) Route(from, to string) fieldmap.Route {
	source, target := c.version(from), c.version(to)
	route := fieldmap.Route{FromKeys: source.listKeysAt, ToKeys: target.listKeysAt}
	for _, e := range c.route(source, target) {
		route.Steps = append(route.Steps, e.fields)
	}
	return route
}

func (v *version) listKeysAt(list Path) []string {
	if s := v.root.at(list); s != nil {
		return s.listKeys
	}
	return nil
}

// Counterparts returns the paths at the version to that hold what path holds at
// from: first the field's own, then those of fields that rules move out of it.
func (c *Converter) Counterparts(path Path, from, to string) []Path {
	return c.Route(from, to).Scatter(path, func(path Path) bool { return c.version(to).root.at(path) != nil })
}

// route returns the edges that lead from one version to another.
func (c *Converter) route(from, to *version) []*edge {
	var edges []*edge
	for _, e := range slices.Backward(from.outward) {
		if e.to == to {
			edges, to = append(edges, e), e.from
		}
	}
	slices.Reverse(edges)
	return edges
}

// follow returns where the edge puts the field at path, or nil if it goes nowhere.
func (e *edge) follow(path Path) Path {
	if path == nil {
		return nil
	}
	return e.fields.Follow(path)
}

// Mapping returns what the rule says of paths.
func (r *Rule) Mapping() fieldmap.Rule {
	mapping := fieldmap.Rule{From: r.From, To: r.To, Key: r.Key, Value: r.Value, Named: r.HasNamedPaths()}
	mapping.AllFrom, mapping.AllTo = pathsOf(nil, r.FromPaths), pathsOf(nil, r.ToPaths)
	switch {
	case r.Convert == mapToList:
		mapping.Change = fieldmap.MapToList
	case r.Convert == listToMap:
		mapping.Change = fieldmap.ListToMap
	case r.Convert != "" || r.Forward != "":
		mapping.Change = fieldmap.Converted
	}
	return mapping
}

// mapFields gives both directions of a compiled step their map of fields.
func (e *edge) mapFields(rules []Rule) {
	if e.fields = fieldmap.NewStep(e.from.name, e.to.name); e.function != nil {
		e.fields = fieldmap.NewGoStep(e.from.name, e.to.name)
	}
	e.back.fields = e.fields.Back
	for _, rule := range rules {
		mapping := rule.Mapping()
		if rule.Values != nil {
			mapping.Forward, mapping.Backward = e.moveFrom(rule.From).mapValue, e.back.moveFrom(rule.To).mapValue
		}
		e.fields.Add(mapping)
	}
}

// moveFrom returns the move of the rule that names a path.
func (e *edge) moveFrom(path Path) *move { return e.fromRules.at(path).move }
