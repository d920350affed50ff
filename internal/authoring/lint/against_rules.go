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

// compareRoutes reports the fields whose outcome has changed. It is called for both directions,
// and reports a pair of fields only from the older version's side.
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
		var showing []fieldOutcome
		for _, way := range nearer {
			if near := way.outcomeOf(old); near.target != nil {
				showing = append(showing, near)
			}
		}
		before, after, say := was.outcomeOf(old), is.outcomeOf(f), c.atRule(is[0], old)
		if before.ruleDefault != after.ruleDefault && before.ruleDefault != "" && len(nearer) == 0 {
			say("the rule's default was %s, so objects written at %s now read otherwise here: keep it", before.ruleDefault, to.Name)
		}
		if !fromOlder {
			return true
		}
		// A field that is new at the other version changes no meaning, and one that is gone there has its own finding.
		if before.target == nil && (after.target == nil || !hasField(to, after.target)) || after.target == nil && !hasField(is[len(is)-1].target, before.target) {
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
		for _, value := range slices.Concat(old.enum, before.mapped, after.mapped) {
			if slices.ContainsFunc(showing, func(near fieldOutcome) bool { return near.target.allows(near.mapValue(value)) }) {
				continue
			}
			if a, b := before.mapValue(value), after.mapValue(value); a != b && old.allows(value) && f.allows(value) && (before.target.allows(a) || before.target.allows(b)) {
				say("the meaning of its rule changed: at %s, %s was %s, and is now %s, so stored objects read otherwise", to.Name, value, a, b)
			}
		}
		// No path follows the parts of a value that is converted and converted back.
		return !before.undone && !after.undone
	})
}

// atRule returns a function that reports a changed meaning. The finding is placed at the field's rule,
// or else at the Conversion, or else at the field.
func (c comparison) atRule(way *edge, f *field) func(format string, args ...any) {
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
