package convert

import (
	"maps"
	"slices"

	"github.com/strata/strata/internal/carrier"
)

// The pruning and defaulting of k8s.io/apiextensions-apiserver edit in place, and
// hide neither types nor enums. These passes share whatever they leave alone.

// show returns what the version shows for a field's draft: that, its default, or absent.
func (s *shape) show(draft any) any {
	if view := s.conform(draft); view != absent {
		return view
	}
	return s.fallback()
}

// conform cuts a draft to the shape and adds the defaults inside it. It returns
// absent if the version cannot show the draft at all.
func (s *shape) conform(draft any) any {
	view, _ := s.cut(draft)
	return view
}

// alight resolves a passenger: it gets off if this version can show it.
func (s *shape) alight(draft any) any {
	draft = withoutSource(draft)
	p, ok := draft.(passenger)
	switch {
	case !ok:
		return draft
	case s.fits(p.value):
		return p.value
	}
	return p.shown
}

func (s *shape) cut(draft any) (view any, changed bool) {
	if s != nil && s.same && isPlain(draft) {
		return draft, false
	}
	changed = !isPlain(draft)
	if draft = s.alight(draft); !s.fits(draft) {
		return absent, true
	}
	if fields, ok := fieldsOf(draft); ok {
		out, shown, edited := s.cutFields(fields)
		if shown == 0 && isImplicit(draft) {
			return absent, true
		}
		return out, changed || edited
	}
	if items, ok := itemsOf(draft); ok {
		out, edited := s.cutItems(items)
		if !edited && isPlain(draft) {
			return draft, changed
		}
		if out = withoutAbsent(out); len(out) == 0 && isImplicit(draft) {
			return absent, true
		}
		return out, true
	}
	return draft, changed
}

// cutFields also counts the fields that show without the help of a default.
func (s *shape) cutFields(fields map[string]any) (out map[string]any, shown int, changed bool) {
	edited := edit{fields: fields}
	for name, draft := range fields {
		if view, changed := s.field(name).cut(draft); changed {
			edited.set(name, view)
		}
	}
	if s.embedded {
		coerceEmbedded(&edited)
	}
	shown = len(edited.fields)
	for _, name := range s.defaulted {
		if _, ok := edited.fields[name]; !ok {
			edited.set(name, s.fields[name].fallback())
		}
	}
	return edited.result(), shown, edited.copied
}

// cutItems keeps positions: an item that cannot be shown becomes absent. So does
// one whose key cannot or is not set, as server-side apply could not tell it from the others.
func (s *shape) cutItems(items []any) (out []any, changed bool) {
	out = items
	for i, draft := range items {
		view, edited := s.items.cut(draft)
		if s.lacksKey(view) || edited && s.hidesKeyOf(draft) {
			view = absent
		} else if !edited {
			continue
		}
		if !changed {
			out, changed = slices.Clone(items), true
		}
		out[i] = view
	}
	return out, changed
}

// lacksKey reports whether an item has no value for a key that the source would
// have shown. Any other key may yet come from a carrier.
func (s *shape) lacksKey(view any) bool {
	fields, _ := view.(map[string]any)
	return slices.ContainsFunc(s.listKeys, func(key string) bool {
		field := s.items.field(key)
		return fields[key] == nil && !s.items.converted && (s.items.same || field != nil && field.same && !field.converted)
	})
}

func (s *shape) hidesKeyOf(item any) bool {
	fields, _ := fieldsOf(item)
	return slices.ContainsFunc(s.listKeys, func(key string) bool {
		draft, ok := fields[key]
		return ok && s.items.field(key).conform(draft) == absent
	})
}

func withoutAbsent(items []any) []any {
	out := make([]any, 0, len(items))
	for _, item := range items {
		if item != absent {
			out = append(out, item)
		}
	}
	return out
}

// admit prunes and defaults a carried value as a stored one would be: a value
// that the schema has come to refuse stays. It returns what it pruned as a patch.
func (s *shape) admit(value any) (view any, pruned *carrier.Patch) {
	if s == anything {
		return value, nil
	}
	switch value := value.(type) {
	case map[string]any:
		edited := edit{fields: value}
		for name, child := range value {
			field := s.field(name)
			if field == nil {
				edited.set(name, absent)
				pruned = withField(pruned, name, &carrier.Patch{Op: carrier.Hidden, Value: child})
			} else if child == nil && !field.nullable {
				edited.set(name, absent)
			} else if !isScalar(child) {
				view, rest := field.admit(child)
				edited.set(name, view)
				pruned = withField(pruned, name, rest)
			}
		}
		for _, name := range s.defaulted {
			if _, ok := edited.fields[name]; !ok && s.fields[name].preset != nil {
				edited.set(name, s.fields[name].preset)
			}
		}
		return edited.result(), pruned
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			var rest *carrier.Patch
			items[i], rest = s.items.admit(item)
			pruned = withItem(pruned, i, rest)
		}
		if pruned != nil {
			pruned.IDs = s.identify(items)
		}
		return items, pruned
	}
	return value, nil
}

// edit is a map that is copied when it is first changed.
type edit struct {
	fields map[string]any
	copied bool
}

func (e *edit) set(name string, v any) {
	if !e.copied {
		if e.fields, e.copied = maps.Clone(e.fields), true; e.fields == nil {
			e.fields = map[string]any{}
		}
	}
	set(e.fields, name, v)
}

func (e *edit) result() map[string]any {
	if e.fields == nil {
		return map[string]any{}
	}
	return e.fields
}

// withField adds a field's patch, if there is one, to an object's, which may be nil.
func withField(p *carrier.Patch, name string, field *carrier.Patch) *carrier.Patch {
	if field == nil {
		return p
	}
	if p == nil {
		p = &carrier.Patch{Fields: map[string]*carrier.Patch{}}
	}
	p.Fields[name] = field
	return p
}

// withItem adds an item's patch, if there is one, to a list's, which may be nil.
func withItem(p *carrier.Patch, position int, item *carrier.Patch) *carrier.Patch {
	if item == nil {
		return p
	}
	if p == nil {
		p = &carrier.Patch{Items: map[int]*carrier.Patch{}}
	}
	p.Items[position] = item
	return p
}
