package model

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The names of the one kind that every drawn API has, and of its one object.
const (
	Group     = "model.example.com"
	Kind      = "Thing"
	Plural    = "things"
	Namespace = "default"
	Name      = "it"
)

// files returns the CRD and the Conversion as YAML.
func (a *api) files(storage int) string {
	var out strings.Builder
	fmt.Fprintf(&out, "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: %s.%s}\nspec:\n", Plural, Group)
	fmt.Fprintf(&out, "  group: %s\n  scope: Namespaced\n  names: {kind: %s, plural: %s}\n  versions:\n", Group, Kind, Plural)
	for _, v := range a.versions() {
		fmt.Fprintf(&out, "  - {name: %s, served: true, storage: %t, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: {\n", versionName(v), v == storage)
		fmt.Fprintf(&out, "      spec: {%s}, status: {%s}}}}}\n", a.schema(v, specField), a.schema(v, statusField))
	}
	if steps := a.conversionSteps(); steps != "" {
		fmt.Fprintf(&out, "---\napiVersion: strata.dev/v1\nkind: Conversion\nmetadata: {name: %s.%s}\nspec:\n  steps:\n%s", Plural, Group, steps)
	}
	return out.String()
}

func (a *api) schema(v, f int) string {
	s := a.shape(v, f)
	switch a.fields[f].kind {
	case object:
		return a.objectSchema(v, f)
	case scalarList:
		schema := "type: array, items: {" + a.scalarSchema(v, f) + "}"
		if s.granular {
			schema += ", x-kubernetes-list-type: set"
		}
		return schema
	case objectList:
		key := a.shape(v, a.keyField(f)).name
		schema := fmt.Sprintf("type: array, items: {required: [%s], %s}", key, a.objectSchema(v, f))
		if s.granular {
			schema += ", x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [" + key + "]"
		}
		return schema
	}
	return a.scalarSchema(v, f)
}

// spareSuffix makes the name of a field that nobody writes, and that a rule may list after its neighbour.
const spareSuffix = "Spare"

func (a *api) objectSchema(v, f int) string {
	var properties []string
	for _, child := range a.children(v, f) {
		properties = append(properties, fmt.Sprintf("%s: {%s}", a.shape(v, child).name, a.schema(v, child)))
		if a.fields[child].hasSpare {
			properties = append(properties, fmt.Sprintf("%s%s: {%s}", a.shape(v, child).name, spareSuffix, a.fields[child].flavour.forms[a.shape(v, child).form].schema))
		}
	}
	if len(properties) == 0 {
		return "type: object"
	}
	return "type: object, properties: {" + strings.Join(properties, ", ") + "}"
}

func (a *api) scalarSchema(v, f int) string {
	s, flavour := a.shape(v, f), a.fields[f].flavour
	schema := flavour.forms[s.form].schema
	if flavour == enumFlavour {
		names := slices.DeleteFunc(slices.Clone(s.enum[:]), func(name string) bool { return name == "" })
		schema += ", enum: [" + strings.Join(names, ", ") + "]"
	}
	if s.fallback.exists() {
		schema += ", default: " + a.spell(v, f, s.fallback)
	}
	return schema
}

func (a *api) conversionSteps() string {
	var out strings.Builder
	for i, step := range a.steps() {
		from, to := step[0], step[1]
		if a.reversed>>i&1 == 1 {
			from, to = to, from
		}
		var rules []string
		for f := statusField + 1; f < len(a.fields); f++ {
			rules = append(rules, a.rules(f, from, to, a.keysStep(f) == i)...)
		}
		if len(rules) > 0 {
			fmt.Fprintf(&out, "  - from: %s\n    to: %s\n    rules:\n    - {%s}\n", versionName(from), versionName(to), strings.Join(rules, "}\n    - {"))
		} else if a.verbose || a.hub != none {
			fmt.Fprintf(&out, "  - {from: %s, to: %s}\n", versionName(from), versionName(to))
		}
	}
	return out.String()
}

// rules returns what one step says about one field.
func (a *api) rules(f, from, to int, withKeys bool) (rules []string) {
	if !a.has(from, f) || !a.has(to, f) {
		return a.oneSidedRules(f, from, to)
	}
	field, s, t := a.fields[f], a.shape(from, f), a.shape(to, f)
	var renamed []string
	for i := range enumNames {
		if s.enum[i] != "" && t.enum[i] != "" && s.enum[i] != t.enum[i] {
			renamed = append(renamed, s.enum[i]+": "+t.enum[i])
		}
	}
	var change string
	if len(renamed) > 0 {
		change = ", values: {" + strings.Join(renamed, ", ") + "}"
	} else if s.form != t.form {
		change = ", " + field.flavour.rule(s.form, t.form, field.rewritten)
	}
	if field.kind == scalarList && change != "" {
		rules, change = append(rules, fmt.Sprintf("from: %q, to: %q%s", a.path(from, f)+"[*]", a.path(to, f)+"[*]", change)), ""
	}
	if withKeys {
		change = ", keys: [" + a.shape(from, a.keyField(f)).name + "]"
	}
	if change != "" || s.name != t.name || s.parent != t.parent || a.verbose && a.path(from, f) != a.path(to, f) {
		rules = append(rules, a.ruleFor(f, from, to, change))
	}
	return rules
}

// ruleFor returns a field's own rule, given its keys other than from and to.
func (a *api) ruleFor(f, from, to int, change string) string {
	field, source, target := a.fields[f], a.path(from, f), a.path(to, f)
	switch {
	case !field.hasSpare:
	case strings.Contains(change, "forward:") && field.rewritten:
		// Each expression takes its value from a named path, and puts its result at one.
		change = expressions.ReplaceAllString(change, `$1: "self.?it.optMap(self, {'it': $2})"`)
		return fmt.Sprintf("from: {it: %q, spare: %q}, to: {it: %q, spare: %q}%s", source, source+spareSuffix, target, target+spareSuffix, change)
	case !a.shape(from, f).fallback.exists():
		return fmt.Sprintf("from: [%q, %q], to: %q%s", source, source+spareSuffix, target, change)
	}
	return fmt.Sprintf("from: %q, to: %q%s", source, target, change)
}

var expressions = regexp.MustCompile(`(forward|backward): "([^"]*)"`)

// oneSidedRules declares a scalar that no version on the other side of a chain's step has or had, as a draft would.
func (a *api) oneSidedRules(f, from, to int) []string {
	if !a.verbose || a.hub != none || a.fields[f].kind != scalar || a.fields[f].isKey || a.has(from, f) == a.has(to, f) {
		return nil
	}
	key, with, without := "from", from, to
	if a.has(to, f) {
		key, with, without = "to", to, from
	}
	for v, s := range a.fields[f].at {
		if s.has && v != with && (v > with) == (without > with) {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s: %q", key, a.path(with, f))}
}
