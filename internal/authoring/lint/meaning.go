package lint

import (
	"fmt"
	"slices"
)

// compareRules judges rules by their effect between the versions that both
// sides have, so that they may be reworded, or split over a new version.
func (c comparison) compareRules() {
	oldRoutes, newRoutes := c.old.routes(), c.new.routes()
	for i, from := range c.old.versions {
		for j, to := range c.old.versions {
			if ends := [2]string{from.Name, to.Name}; newRoutes[ends] != nil {
				c.compareRoutes(oldRoutes[ends], newRoutes[ends], i < j)
			}
		}
	}
}

// compareRoutes reports a pair of fields from the older version's side alone.
func (c comparison) compareRoutes(was, is route, fromOlder bool) {
	var nearer []route
	for length := 1; length < len(was); length++ {
		if c.new.version(was[length].source.Name) != nil {
			nearer = append(nearer, was[:length])
		}
	}
	from, to := was[0].source, was[len(was)-1].target
	from.root.walk(func(old *field) bool {
		f, _ := is[0].source.root.find(old.path)
		if f == nil {
			return false
		}
		// A change to a field or a value that a nearer version shows is reported there.
		var showing []fate
		for _, way := range nearer {
			if near := way.fateOf(old); near.arrives != nil {
				showing = append(showing, near)
			}
		}
		before, after, say := was.fateOf(old), is.fateOf(f), c.atRule(is[0], old)
		if before.fallback != after.fallback && before.fallback != "" && len(nearer) == 0 {
			say("the rule's default was %s, so objects written at %s now read otherwise here: keep it", before.fallback, to.Name)
		}
		if !fromOlder {
			return true
		}
		// A field that is new at the other version changes no meaning, and one that is gone there has its own finding.
		if before.arrives == nil && (after.arrives == nil || !has(to, after.arrives)) || after.arrives == nil && !has(is[len(is)-1].target, before.arrives) {
			return true
		}
		if len(showing) > 0 && before.String() != after.String() {
			return true
		}
		if before.String() != after.String() {
			say("the meaning of its rule changed: at %s it was %s, and is now %s, so stored objects read otherwise", to.Name, &before, &after)
			return false
		}
		if len(showing) == 0 && before.keys != "" && before.keys != after.keys {
			say("the list's keys were %s, by which stored hidden fields follow their items: keep them", before.keys)
		}
		for _, value := range slices.Concat(old.enum(), before.mapped, after.mapped) {
			if slices.ContainsFunc(showing, func(near fate) bool { return near.arrives.allows(near.mapValue(value)) }) {
				continue
			}
			if a, b := before.mapValue(value), after.mapValue(value); a != b && old.allows(value) && f.allows(value) && (before.arrives.allows(a) || before.arrives.allows(b)) {
				say("the meaning of its rule changed: at %s, %s was %s, and is now %s, so stored objects read otherwise", to.Name, value, a, b)
			}
		}
		// No path follows the parts of a value that is converted and converted back.
		return !before.undone && !after.undone
	})
}

// atRule reports a changed meaning at the field's rule. If it has none, that is at the Conversion, or else at the field.
func (c comparison) atRule(way *crossing, f *field) func(format string, args ...any) {
	return func(format string, args ...any) {
		finding := Finding{Check: ruleChanged, Resource: c.new.CRD.Name, Version: way.source.Name, Path: f.String(), Message: fmt.Sprintf(format, args...)}
		if conversion := c.new.Conversion; conversion != nil {
			finding.File, finding.Line = c.new.ConversionFile, conversion.Line
			if rule := way.ruleFor(f.path); rule != nil {
				finding.Line = rule.Line
			}
		}
		c.report.put(finding)
	}
}

func has(v *version, f *field) bool {
	found, _ := v.root.find(f.path)
	return found != nil
}
