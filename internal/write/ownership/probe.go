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

// run replaces or removes the given fields. If a converter refuses the result,
// nothing can be ruled out, and so everything counts as changed.
func (p probe) run(fields []*field) effect {
	none := fieldpath.NewSet()
	if len(fields) == 0 {
		return effect{changed: none, added: none, removed: none}
	}
	replacements := make(map[*field]any, len(fields))
	for _, f := range fields {
		replacements[f] = p.substitute(f)
	}
	seen, err := p.compare(p.source.edited(replacements))
	if err != nil {
		return effect{changed: pathsOf(p.target.fields), added: none, removed: none}
	}
	return effect{changed: seen.Removed.Union(seen.Modified).Union(seen.Added), added: seen.Added, removed: seen.Removed}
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
