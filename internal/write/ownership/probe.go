package ownership

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// A probe edits some fields of an object at one version, and sees what that
// changes at another. It needs nothing from a kind but its conversions, so it
// works alike for rules, CEL and Go functions.
type probe struct {
	state    *state
	from, to string
	source   *tree
	target   *tree
}

func (s *state) probe(from, to string) (p probe, err error) {
	p = probe{state: s, from: from, to: to}
	if p.source, err = s.tree(from); err == nil {
		p.target, err = s.tree(to)
	}
	return p, err
}

// effect is what a probe changed at the other version.
type effect struct {
	// changed has all fields that were added, modified or removed.
	changed, added, removed *fieldpath.Set
}

// onShown returns the changes to what the other version showed before.
func (e effect) onShown() *fieldpath.Set { return e.changed.Difference(e.added) }

// run replaces or removes the given fields, and returns all that this changes. If
// a converter refuses the first result, nothing can be ruled out, and so
// everything counts as changed.
func (p probe) run(fields []*field) effect {
	none := fieldpath.NewSet()
	e := effect{changed: none, added: none, removed: none}
	var rounds []map[*field]any
	for _, f := range fields {
		for round, value := range p.substitutes(f) {
			if round == len(rounds) {
				rounds = append(rounds, map[*field]any{})
			}
			rounds[round][f] = value
		}
	}
	for round, replacements := range rounds {
		seen, err := p.compare(p.source.edited(replacements))
		if err != nil && round == 0 {
			return effect{changed: pathsOf(p.target.fields), added: none, removed: none}
		} else if err == nil {
			e.changed = e.changed.Union(seen.Removed).Union(seen.Modified).Union(seen.Added)
			e.added, e.removed = e.added.Union(seen.Added), e.removed.Union(seen.Removed)
		}
	}
	return e
}

func (p probe) compare(edited *typed.TypedValue) (*typed.Comparison, error) {
	view, err := p.state.kind.FromTyped(edited, p.from)
	if err != nil {
		return nil, err
	}
	probed, err := p.state.replaced(view, p.from)
	if err != nil {
		return nil, err
	}
	after, err := probed.Typed(p.to)
	if err != nil {
		return nil, err
	}
	return p.target.typed.Compare(after)
}

// maxSynonyms is how many values of an enum may be one at another version, and still be probed.
const maxSynonyms = 3

// substitutes returns what to put in f's place, in turn. One value is not always
// enough: the other version may take it for the present one, as a synonym, by
// rounding, or as the default of a field that has another path there.
func (p probe) substitutes(f *field) []any {
	values := []any{p.substitute(f)}
	if f.role != roleValue || f.name() == "" || inMetadata(f) {
		return values
	}
	enum := p.state.schemaAt(p.from, f.path).Enum
	for _, allowed := range enum {
		if text := fmt.Sprint(allowed); len(values) < maxSynonyms && allowed != nil && text != fmt.Sprint(f.value) && text != fmt.Sprint(values[0]) {
			values = append(values, allowed)
		}
	}
	// A Go type cannot tell a removed value from a zero, which may switch other fields off.
	if p.state.kind.CRD == nil || len(values) == maxSynonyms {
		return values
	}
	if values[0] != nil {
		return append(values, nil)
	}
	switch v := f.value.(type) {
	case string:
		return append(values, otherString(v))
	case []any:
		return append(values, []any{})
	}
	return values
}

// substitute returns another value for f, or nil if f is better removed. Removal
// shows all that is parsed from a string, but goes unseen where a default or a
// zero takes the field's place.
func (p probe) substitute(f *field) any {
	if f.role != roleValue || f.name() == "" {
		return nil
	}
	here, there := p.state.schemaAt(p.from, f.path), p.state.schemaAt(p.to, f.path)
	if other := otherEnumValue(here, f.value); other != nil {
		return other
	}
	hasDefault := isSet(here.Default) || isSet(there.Default)
	switch v := f.value.(type) {
	case bool:
		return !v
	case int64:
		return otherNumber(v)
	case float64:
		return otherNumber(v)
	case string:
		if hasDefault || v == "" && here.Default != nil {
			return otherString(v)
		}
	case []any:
		if hasDefault && len(v) > 0 {
			return []any{}
		}
	case map[string]any:
		if hasDefault && len(v) > 0 {
			return map[string]any{}
		}
	}
	return nil
}

// isSet discounts the empty default that generators give every required Go string.
func isSet(defaultValue any) bool { return defaultValue != nil && defaultValue != "" }

// otherEnumValue avoids the default if it can, which may be the current value in another spelling.
func otherEnumValue(s *spec.Schema, current any) (other any) {
	for _, allowed := range s.Enum {
		if text := fmt.Sprint(allowed); allowed != nil && text != fmt.Sprint(current) {
			if other = allowed; text != fmt.Sprint(s.Default) {
				break
			}
		}
	}
	return other
}

// otherNumber stays in range, and moves far enough to show in a coarser unit.
func otherNumber[N int64 | float64](n N) N {
	if n > 1 {
		return n / 2
	}
	return n + 1
}

// otherString keeps a duration or a quantity well-formed.
func otherString(text string) string {
	other := strings.Map(func(r rune) rune {
		if r >= '0' && r <= '9' {
			return '1' + (r-'0')%9
		}
		return r
	}, text)
	if other == text {
		return text + "x"
	}
	return other
}

// disturbing returns those of fields whose change reaches a watched field at the
// other version. They are all values, or else none lies in another.
func (p probe) disturbing(fields []*field, watched func(effect) *fieldpath.Set) []*field {
	test := groupTest(func(changed []*field) (names []string) {
		for path := range watched(p.run(changed)).All() {
			names = append(names, path.String())
		}
		return names
	})
	if len(fields) == 0 || fields[0].role == roleValue {
		return test.causes(fields, false)
	}
	// An item can go unnoticed if the next one moves up and looks the same, so
	// the later ones go first and stay away.
	fields = slices.Clone(fields)
	slices.Reverse(fields)
	return test.causes(fields, true)
}
