package fieldtree

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// A probe edits some fields of an object at one version, and sees what that
// changes at another. It needs nothing from a kind but its conversions, so it
// works alike for CEL and Go functions.
//
// Its callers edit one field of the schema at a time, in all items at once. Edits
// to unlike fields could hide each other, as when one decides where the other goes.
type probe struct {
	object         *Object
	from, to       string
	source, target *Tree
	// These keep the answers of run and of replace for a single field.
	alone, replacedAlone map[*Field]effect
	// computed gives an object or list of the source the one that an expression makes of it.
	computed map[*Field]*Field
}

func newProbe(o *Object, from, to string, source, target *Tree) *probe {
	return &probe{
		object: o, from: from, to: to, source: source, target: target,
		alone: map[*Field]effect{}, replacedAlone: map[*Field]effect{}, computed: map[*Field]*Field{},
	}
}

// effect has the fields that a probe changed at the other version, each with its new value or gone.
type effect map[*Field]any

type gone struct{}

func (e effect) has(f *Field) bool {
	_, changed := e[f]
	return changed
}

func (e effect) removed(f *Field) bool { return e[f] == gone{} }

// watch picks the changes that matter from an effect.
type watch func(effect) []*Field

// changesTo watches the fields that pass a test.
func changesTo(test func(*Field) bool) watch {
	return func(e effect) []*Field { return Only(slices.Collect(maps.Keys(e)), test) }
}

// run replaces or removes the given fields, and returns all that this changes. If
// a converter refuses the first result, nothing can be ruled out, and so
// everything counts as changed.
func (p *probe) run(fields []*Field) effect {
	if len(fields) == 1 && p.alone[fields[0]] != nil {
		return p.alone[fields[0]]
	}
	var rounds []map[*Field]any
	for _, f := range fields {
		for round, value := range p.substitutes(f) {
			if round == len(rounds) {
				rounds = append(rounds, map[*Field]any{})
			}
			rounds[round][f] = value
		}
	}
	e, ofFailures := effect{}, effect{}
	for round, replacements := range rounds {
		seen, err := p.try(replacements)
		if err != nil && round == 0 {
			for _, f := range p.target.Fields {
				e[f] = f.Value
			}
			break
		}
		if len(p.failedAround(fields, seen)) > 0 {
			maps.Copy(ofFailures, seen)
		} else {
			maps.Copy(e, seen)
		}
	}
	if len(e) > 0 {
		p.excludeWhatOthersMake(fields, ofFailures)
	}
	maps.Copy(e, ofFailures)
	if len(fields) == 1 {
		p.alone[fields[0]] = e
	}
	return e
}

// failedAround returns the fields around some edited values whose expression has
// failed, as it does when a field that it reads is missing. Its whole result is then gone.
func (p *probe) failedAround(edited []*Field, e effect) fieldSet {
	failed := fieldSet{}
	for _, f := range WithRole(edited, RoleValue) {
		for outer := f.Parent; outer != nil; outer = outer.Parent {
			if e.removed(p.computed[outer]) {
				failed[outer] = true
			}
		}
	}
	return failed
}

// excludeWhatOthersMake takes from the effect of a failure the fields that are made from values other than the edited ones.
func (p *probe) excludeWhatOthersMake(edited []*Field, e effect) {
	var around []*Field
	for outer := range p.failedAround(edited, e) {
		around = append(around, outer.Values()...)
	}
	for _, column := range byColumn(Except(around, edited)) {
		for f := range p.replace(column) {
			delete(e, f)
		}
	}
}

// replace returns the effect of other values in some fields, which is none if that makes a conversion fail.
func (p *probe) replace(values []*Field) effect {
	if len(values) == 1 && p.replacedAlone[values[0]] != nil {
		return p.replacedAlone[values[0]]
	}
	replacements := map[*Field]any{}
	for _, f := range values {
		if others := slices.DeleteFunc(p.substitutes(f), func(value any) bool { return value == nil }); len(others) > 0 {
			replacements[f] = others[0]
		}
	}
	e, err := p.try(replacements)
	if err != nil || len(p.failedAround(values, e)) > 0 {
		e = effect{}
	}
	if len(values) == 1 {
		p.replacedAlone[values[0]] = e
	}
	return e
}

// try writes the source with some fields replaced, as Tree.Edited takes them.
func (p *probe) try(replacements map[*Field]any) (effect, error) {
	view, err := p.object.Kind.FromMerged(p.source.Edited(replacements), p.from)
	if err != nil {
		return nil, err
	}
	probed, err := p.object.Replaced(view, p.from)
	if err != nil {
		return nil, err
	}
	after, err := probed.Typed(p.to)
	if err != nil {
		return nil, err
	}
	e := effect{}
	p.compare(p.target.root, after.AsValue().Unstructured(), e)
	return e, nil
}

// compare adds to e the differences between a field of the target and what is now in its place.
func (p *probe) compare(f *Field, now any, e effect) {
	if now == (gone{}) || (f.Role == RoleValue || f.Role == RoleKey) && !equal(f.Value, now) {
		e[f] = now
	}
	members, _ := now.(map[string]any)
	if items, isList := now.([]any); isList && f.list != nil {
		members = make(map[string]any, len(items))
		for i, item := range items {
			members[p.target.identify(i, item, f.list).String()] = item
		}
	}
	for _, child := range f.Children {
		name := child.Name()
		if f.list != nil {
			name = child.Path[len(f.Path)].String()
		}
		if member, found := members[name]; found {
			p.compare(child, member, e)
		} else {
			p.compare(child, gone{}, e)
		}
	}
}

func equal(a, b any) bool {
	return value.Equals(value.NewValueInterface(a), value.NewValueInterface(b))
}

// maxSynonyms is how many values of an enum may be one at another version, and still be probed.
const maxSynonyms = 3

// substitutes returns what to put in f's place, in turn. One value is not always
// enough: the other version may take it for the present one, as a synonym, by
// rounding, or as the default of a field that has another path there.
func (p *probe) substitutes(f *Field) []any {
	values := []any{p.substitute(f)}
	if f.Role != RoleValue || f.Name() == "" || f.InMetadata() {
		return values
	}
	enum := p.object.SchemaAt(p.from, f.Path).Enum
	for _, allowed := range enum {
		if text := fmt.Sprint(allowed); len(values) < maxSynonyms && allowed != nil && text != fmt.Sprint(f.Value) && text != fmt.Sprint(values[0]) {
			values = append(values, allowed)
		}
	}
	// A Go type cannot tell a removed value from a zero, which may switch other fields off.
	if !p.object.Kind.TellsZeroFromAbsent || len(values) == maxSynonyms {
		return values
	}
	if values[0] != nil {
		return append(values, nil)
	}
	switch v := f.Value.(type) {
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
func (p *probe) substitute(f *Field) any {
	if f.Role != RoleValue || f.Name() == "" {
		return nil
	}
	here, there := p.object.SchemaAt(p.from, f.Path), p.object.SchemaAt(p.to, f.Path)
	if other := OtherEnumValue(here, f.Value); other != nil {
		return other
	}
	hasDefault := IsSet(here.Default) || IsSet(there.Default)
	switch v := f.Value.(type) {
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

// IsSet reports whether a schema has a default. It discounts the empty default that generators give every required Go string.
func IsSet(defaultValue any) bool { return defaultValue != nil && defaultValue != "" }

// OtherEnumValue returns another allowed value, or nil. It avoids the default if it can, which may be the current value in another spelling.
func OtherEnumValue(s *spec.Schema, current any) (other any) {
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
func (p *probe) disturbing(fields []*Field, watched watch) []*Field {
	test := groupTest(func(changed []*Field) []*Field { return watched(p.run(changed)) })
	if len(fields) == 0 || fields[0].Role == RoleValue {
		return test.causes(fields, false)
	}
	// An item can go unnoticed if the next one moves up and looks the same, so
	// the later ones go first and stay away.
	fields = slices.Clone(fields)
	slices.Reverse(fields)
	return test.causes(fields, true)
}
