package lint

import (
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/strata/strata/internal/objectpath"
)

// comparison is a CRD as it was and as it is.
type comparison struct {
	old, new *resource
	report   *Report
}

// note reports a change at one place.
type note func(severity Severity, format string, args ...any)

func (c comparison) at(version, path string) note {
	return func(severity Severity, format string, args ...any) {
		c.report.add(severity, c.new.CRD.Name, version, path, fmt.Sprintf(format, args...))
	}
}

func (c comparison) run() {
	was, is, say := c.old.CRD.Spec, c.new.CRD.Spec, c.at("", "")
	if was.Scope != is.Scope {
		say(Error, "the scope changed from %s to %s, so stored objects cannot be found: keep it, or make another kind", was.Scope, is.Scope)
	}
	if was.Names.Kind != is.Names.Kind || was.Names.ListKind != is.Names.ListKind {
		say(Error, "the kind changed from %s (%s) to %s (%s), which stored objects and manifests name", was.Names.Kind, was.Names.ListKind, is.Names.Kind, is.Names.ListKind)
	}
	for _, name := range gone(append([]string{was.Names.Singular}, was.Names.ShortNames...), append([]string{is.Names.Singular}, is.Names.ShortNames...)) {
		say(Warning, "the name %q is gone, which scripts may give to kubectl", name)
	}
	for _, old := range c.old.versions {
		if v := c.new.version(old.Name); v == nil {
			c.at(old.Name, "")(Error, "the version is gone: release this only once 'storage status' says that it can be retired")
		} else {
			c.compareVersions(old, v)
			c.compareFields(old.Name, old.root, v.root)
		}
	}
	// Nothing is known of what a webhook did.
	if !c.old.Webhook || c.old.Conversion != nil {
		c.compareRules()
	}
}

func gone(old, current []string) []string {
	return slices.DeleteFunc(slices.Clone(old), func(member string) bool { return slices.Contains(current, member) })
}

func (c comparison) compareVersions(old, v *version) {
	say := c.at(old.Name, "")
	if old.Served && !v.Served {
		say(Error, "the version is no longer served: release this only once it has no clients")
	}
	if old.hasStatus() && !v.hasStatus() {
		say(Error, "/status is gone")
	} else if !old.hasStatus() && v.hasStatus() {
		say(Warning, "/status is new, so ordinary writes no longer change the status")
	}
	if was, is := old.scale(), v.scale(); was != nil && is == nil {
		say(Error, "/scale is gone")
	} else if was != nil && was.SpecReplicasPath != is.SpecReplicasPath {
		say(Error, "/scale set %s, and now sets %s", was.SpecReplicasPath, is.SpecReplicasPath)
	}
	for _, selectable := range old.SelectableFields {
		if !slices.Contains(v.SelectableFields, selectable) {
			c.at(old.Name, selectable.JSONPath)(Error, "the field selector is gone")
		}
	}
}

func (c comparison) compareFields(version string, old, f *field) {
	say := c.at(version, old.String())
	// Lists are compared by their items, further down.
	if old.Type != f.Type || old.XIntOrString != f.XIntOrString {
		say(Error, "the type changed from %s to %s: change it in a new version, with a rule", old.typeName(), f.typeName())
		return
	}
	if old.listType() != f.listType() || !slices.Equal(slices.Sorted(slices.Values(old.XListMapKeys)), slices.Sorted(slices.Values(f.XListMapKeys))) {
		say(Error, "the list changed from %s to %s, which changes how items are told apart, merged and owned", listIdentity(old), listIdentity(f))
	}
	if isAtomic(old) != isAtomic(f) {
		say(Warning, "x-kubernetes-map-type changed, which changes how the field is merged and owned")
	}
	if old.XPreserveUnknownFields && !f.XPreserveUnknownFields {
		say(Error, "unknown fields are no longer preserved, so those that are stored are gone")
	}
	if values := gone(old.enum(), f.enum()); len(f.enum()) > 0 && len(values) > 0 {
		say(Error, "the enum no longer has %s: drop values in a new version", strings.Join(values, ", "))
	}
	if was, is := defaultOf(old), defaultOf(f); was != is {
		say(Warning, "the default changed from %s to %s, for stored objects that lack the field too", was, is)
	}
	for _, change := range tightened(old, f) {
		say(Warning, "%s, so writes that were valid may be refused", change)
	}
	for _, name := range gone(f.limits().Required, old.limits().Required) {
		if child := f.Properties[name]; child.Default.Object == nil {
			c.at(version, append(f.path, objectpath.Segment{Name: name}).String())(Error, "the field is newly required: give it a default, or require it in a new version")
		}
	}
	for _, is := range f.children {
		if was, open := old.find(is.path[len(f.path):]); was == nil && open && old.element() == nil && is.typeName() != "any value" {
			c.at(version, is.String())(Warning, "any value was kept here, and it now has the type %s, so writes that were valid may be refused", is.typeName())
		}
	}
	for _, was := range old.children {
		if is, open := f.find(was.path[len(old.path):]); is != nil {
			c.compareFields(version, was, is)
		} else if !open {
			c.at(version, was.String())(Error, "the field is gone: keep it at this version, and drop it in a new one")
		}
	}
}

func listIdentity(f *field) string {
	if len(f.XListMapKeys) > 0 {
		return "keyed by " + strings.Join(f.XListMapKeys, " and ")
	}
	return f.listType()
}

func isAtomic(f *field) bool { return f.XMapType != nil && *f.XMapType == "atomic" }

// tightened describes each constraint that refuses more than it did, or may.
func tightened(old, f *field) (changes []string) {
	was, is := old.limits(), f.limits()
	add := func(tighter bool, format string, args ...any) {
		if tighter {
			changes = append(changes, fmt.Sprintf(format, args...))
		}
	}
	changes = slices.Concat(
		bound("minimum", was.Minimum, is.Minimum, 1), bound("maximum", was.Maximum, is.Maximum, -1),
		bound("minLength", was.MinLength, is.MinLength, 1), bound("maxLength", was.MaxLength, is.MaxLength, -1),
		bound("minItems", was.MinItems, is.MinItems, 1), bound("maxItems", was.MaxItems, is.MaxItems, -1),
		bound("minProperties", was.MinProperties, is.MinProperties, 1), bound("maxProperties", was.MaxProperties, is.MaxProperties, -1),
	)
	add(is.ExclusiveMinimum && !was.ExclusiveMinimum && toJSON(was.Minimum) == toJSON(is.Minimum), "the minimum is now exclusive")
	add(is.ExclusiveMaximum && !was.ExclusiveMaximum && toJSON(was.Maximum) == toJSON(is.Maximum), "the maximum is now exclusive")
	add(is.MultipleOf != nil && toJSON(was.MultipleOf) != toJSON(is.MultipleOf), "multipleOf is now %s", toJSON(is.MultipleOf))
	add(is.Pattern != "" && is.Pattern != was.Pattern, "the pattern is now %s", is.Pattern)
	add(is.Format != "" && is.Format != was.Format && is.Format != "int64" && is.Format != "double", "the format is now %s", is.Format)
	add(len(is.Enum) > 0 && len(was.Enum) == 0, "it now has an enum")
	add(old.Nullable && !f.Nullable, "it is no longer nullable")
	logic := func(f *field) string {
		return toJSON([]any{f.limits().AllOf, f.limits().AnyOf, f.limits().OneOf, f.limits().Not})
	}
	add(!f.XIntOrString && (len(is.AllOf)+len(is.AnyOf)+len(is.OneOf) > 0 || is.Not != nil) && logic(old) != logic(f), "its allOf, anyOf, oneOf or not changed")
	for _, rule := range gone(ruleTexts(f.XValidations), ruleTexts(old.XValidations)) {
		add(true, "it has the new validation rule %s", rule)
	}
	return changes
}

// bound describes a bound that moved inward, which is the sign of that direction.
func bound[T int64 | float64](name string, was, is *T, inward T) []string {
	switch {
	case is == nil, was == nil && *is == 0 && name != "minimum" && inward > 0, was != nil && *is*inward <= *was*inward:
		return nil
	case was == nil:
		return []string{fmt.Sprintf("it has the new %s %v", name, *is)}
	}
	return []string{fmt.Sprintf("%s went from %v to %v", name, *was, *is)}
}

func ruleTexts(rules apiextensionsv1.ValidationRules) (texts []string) {
	for _, rule := range rules {
		texts = append(texts, oneLine(rule.Rule))
	}
	return texts
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
