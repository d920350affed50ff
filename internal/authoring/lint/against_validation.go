package lint

import (
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
)

// tightened describes each constraint that refuses more than it did, or may.
func tightened(old, f *field) []string {
	was, is := old.limits(), f.limits()
	changes := tighterLimits(was, is)
	if old.Nullable && !f.Nullable {
		changes = append(changes, "it is no longer nullable")
	}
	// The anyOf of an int-or-string only repeats its type.
	if !f.XIntOrString {
		changes = append(changes, tighterLogic(old, was, is)...)
	}
	for _, rule := range missingFrom(ruleTexts(f.XValidations), ruleTexts(old.XValidations)) {
		changes = append(changes, "it has the new validation rule "+rule)
	}
	return changes
}

func tighterLimits(was, is *schema.ValueValidation) []string {
	changes := slices.Concat(
		bound("minimum", was.Minimum, is.Minimum, 1), bound("maximum", was.Maximum, is.Maximum, -1),
		bound("minLength", was.MinLength, is.MinLength, 1), bound("maxLength", was.MaxLength, is.MaxLength, -1),
		bound("minItems", was.MinItems, is.MinItems, 1), bound("maxItems", was.MaxItems, is.MaxItems, -1),
		bound("minProperties", was.MinProperties, is.MinProperties, 1), bound("maxProperties", was.MaxProperties, is.MaxProperties, -1),
	)
	add := func(tighter bool, change string) {
		if tighter {
			changes = append(changes, change)
		}
	}
	add(is.ExclusiveMinimum && !was.ExclusiveMinimum && toJSON(was.Minimum) == toJSON(is.Minimum), "the minimum is now exclusive")
	add(is.ExclusiveMaximum && !was.ExclusiveMaximum && toJSON(was.Maximum) == toJSON(is.Maximum), "the maximum is now exclusive")
	add(is.MultipleOf != nil && toJSON(was.MultipleOf) != toJSON(is.MultipleOf), "multipleOf is now "+toJSON(is.MultipleOf))
	add(is.Pattern != "" && is.Pattern != was.Pattern, "the pattern is now "+is.Pattern)
	add(is.Format != "" && is.Format != was.Format && is.Format != "int64" && is.Format != "double", "the format is now "+is.Format)
	add(len(is.Enum) > 0 && len(was.Enum) == 0, "it now has an enum")
	return changes
}

// bound describes a bound that became tighter. inward is 1 for a lower bound, and -1 for an upper one.
func bound[T int64 | float64](name string, was, is *T, inward T) []string {
	switch {
	case is == nil, was == nil && *is == 0 && name != "minimum" && inward > 0, was != nil && *is*inward <= *was*inward:
		return nil
	case was == nil:
		return []string{fmt.Sprintf("it has the new %s %v", name, *is)}
	}
	return []string{fmt.Sprintf("%s went from %v to %v", name, *was, *is)}
}

// branch is a schema inside allOf, anyOf, oneOf or not.
type branch = schema.NestedValueValidation

// tighterLogic compares branches by what they accept, in any order. old is the released field that they judge, or nil.
func tighterLogic(old *field, was, is *schema.ValueValidation) (changes []string) {
	if slices.ContainsFunc(is.AllOf, func(b branch) bool {
		return !slices.ContainsFunc(was.AllOf, func(a branch) bool { return implies(old, &a, &b) })
	}) {
		changes = append(changes, "its allOf asks for more")
	}
	if len(is.AnyOf) > 0 && (len(was.AnyOf) == 0 || slices.ContainsFunc(was.AnyOf, func(a branch) bool {
		return !slices.ContainsFunc(is.AnyOf, func(b branch) bool { return implies(old, &a, &b) })
	})) {
		changes = append(changes, "its anyOf is new, or has lost or narrowed a branch")
	}
	if len(is.OneOf) > 0 && !keepsOneOf(old, was.OneOf, is.OneOf) {
		changes = append(changes, "its oneOf changed")
	}
	if is.Not != nil && (was.Not == nil || !implies(nil, is.Not, was.Not)) {
		changes = append(changes, "its not excludes more")
	}
	return changes
}

// keepsOneOf reports whether each value still matches exactly one branch. A new
// branch could be a second match, unless it requires a field that no value had.
func keepsOneOf(old *field, was, is []branch) bool {
	isNewField := func(name string) bool {
		_, had := old.Properties[name]
		return !had && !old.XPreserveUnknownFields && old.AdditionalProperties == nil
	}
	added := slices.Clone(is)
	for _, a := range was {
		i := slices.IndexFunc(added, func(b branch) bool { return implies(nil, &a, &b) && implies(nil, &b, &a) })
		if i < 0 {
			return false
		}
		added = slices.Delete(added, i, i+1)
	}
	return len(was) > 0 && !slices.ContainsFunc(added, func(b branch) bool { return old == nil || !slices.ContainsFunc(b.Required, isNewField) })
}

// implies reports whether b surely accepts every value that a does. A nil branch accepts all.
func implies(old *field, a, b *branch) bool {
	if b == nil {
		return true
	}
	if a == nil {
		a = &branch{}
	}
	for name, inner := range b.Properties {
		if !implies(nil, new(a.Properties[name]), &inner) {
			return false
		}
	}
	was, is := &a.ValueValidation, &b.ValueValidation
	return len(tighterLimits(was, is))+len(tighterLogic(old, was, is)) == 0 &&
		(len(is.Enum) == 0 || len(missingFrom(enumOf(was), enumOf(is))) == 0) &&
		len(missingFrom(is.Required, was.Required))+len(missingFrom(ruleTexts(b.XValidations), ruleTexts(a.XValidations))) == 0 &&
		implies(nil, a.Items, b.Items) && implies(nil, a.AdditionalProperties, b.AdditionalProperties)
}

func ruleTexts(rules apiextensionsv1.ValidationRules) (texts []string) {
	for _, rule := range rules {
		texts = append(texts, oneLine(rule.Rule))
	}
	return texts
}
