package convert

import (
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"

	"github.com/strata/strata/internal/carrier"
)

// The conform pass fits a draft to the target's schema, and gives the view. It leaves out each field that the
// schema lacks and each value of the wrong type or outside an enum, and fills in the defaults.
//
//	schema   {verbs: [enum get, list], port: integer, mode: default Auto}
//	draft    {verbs: [get, delete], port: http, note: x}
//	view     {verbs: [get], mode: Auto}
//
// The pruning and defaulting of k8s.io/apiextensions-apiserver would not do here, as they
// edit in place, and leave values of the wrong type or outside an enum.

// conformOrDefault returns what the version shows for a field's draft: the conformed draft, the default, or absent.
func (s *fieldSchema) conformOrDefault(draft any) any {
	if view := s.conform(draft); view != absent {
		return view
	}
	return s.defaultValue()
}

// conform returns the view of a draft, or absent if the version cannot show the draft at all.
func (s *fieldSchema) conform(draft any) any {
	view, _ := s.conformValue(draft)
	return view
}

// resolveSkipped returns a skipped value if this version can show it, and else its substitute.
// It also unwraps a reversible value.
func (s *fieldSchema) resolveSkipped(draft any) any {
	draft = withoutSource(draft)
	p, ok := draft.(skippedValue)
	switch {
	case !ok:
		return draft
	case s.fits(p.value):
		return p.value
	}
	return p.substitute
}

// conformValue is conform, and also reports whether the view differs from the draft.
func (s *fieldSchema) conformValue(draft any) (view any, changed bool) {
	if s != nil && s.sameAsSource && isPlain(draft) {
		return draft, false
	}
	changed = !isPlain(draft)
	if draft = s.resolveSkipped(draft); !s.fits(draft) {
		return absent, true
	}
	if fields, ok := fieldsOf(draft); ok {
		out, shown, edited := s.conformFields(fields)
		if shown == 0 && isImplicit(draft) {
			return absent, true
		}
		return out, changed || edited
	}
	if items, ok := itemsOf(draft); ok {
		out, edited := s.conformItems(items)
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

// conformFields conforms the fields of an object. shown counts those that it has before defaults are filled in.
func (s *fieldSchema) conformFields(fields map[string]any) (out map[string]any, shown int, changed bool) {
	edited := mapEditor{fields: fields}
	for name, draft := range fields {
		if view, changed := s.field(name).conformValue(draft); changed {
			edited.set(name, view)
		}
	}
	if s.embedded {
		coerceEmbedded(&edited)
	}
	shown = len(edited.fields)
	for _, name := range s.defaultedFields {
		if _, ok := edited.fields[name]; !ok {
			edited.set(name, s.fields[name].defaultValue())
		}
	}
	return edited.result(), shown, edited.copied
}

// conformItems conforms the items of a list, and keeps their positions: an item that cannot be shown becomes absent.
// So does one whose key is hidden or unset, as server-side apply could not tell it from the others.
func (s *fieldSchema) conformItems(items []any) (out []any, changed bool) {
	out = items
	for i, draft := range items {
		view, edited := s.items.conformValue(draft)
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
func (s *fieldSchema) lacksKey(view any) bool {
	fields, _ := view.(map[string]any)
	return slices.ContainsFunc(s.listKeys, func(key string) bool {
		field := s.items.field(key)
		return fields[key] == nil && !s.items.converted && (s.items.sameAsSource || field != nil && field.sameAsSource && !field.converted)
	})
}

func (s *fieldSchema) hidesKeyOf(item any) bool {
	fields, _ := fieldsOf(item)
	return slices.ContainsFunc(s.listKeys, func(key string) bool {
		draft, ok := fields[key]
		return ok && s.items.field(key).conform(draft) == absent
	})
}

// pruneAndDefault treats a carried value as kube-apiserver treats a stored one. Unlike conform, it keeps a
// value that the schema no longer allows. It returns what it pruned as a patch.
func (s *fieldSchema) pruneAndDefault(value any) (view any, pruned *carrier.Patch) {
	if s == anySchema {
		return value, nil
	}
	switch value := value.(type) {
	case map[string]any:
		edited := mapEditor{fields: value}
		for name, child := range value {
			field := s.field(name)
			if field == nil {
				edited.set(name, absent)
				pruned = withField(pruned, name, &carrier.Patch{Op: carrier.Hidden, Value: child})
			} else if child == nil && !field.nullable {
				edited.set(name, absent)
			} else if !isScalar(child) {
				view, rest := field.pruneAndDefault(child)
				edited.set(name, view)
				pruned = withField(pruned, name, rest)
			}
		}
		for _, name := range s.defaultedFields {
			if _, ok := edited.fields[name]; !ok && s.fields[name].schemaDefault != nil {
				edited.set(name, s.fields[name].schemaDefault)
			}
		}
		return edited.result(), pruned
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			var rest *carrier.Patch
			items[i], rest = s.items.pruneAndDefault(item)
			pruned = withItem(pruned, i, rest)
		}
		if pruned != nil {
			pruned.IDs = s.itemIDs(items)
		}
		return items, pruned
	}
	return value, nil
}

// coerceEmbedded gives the type and metadata of an embedded resource the form that decoding gives them,
// in which an ObjectMeta has no unknown, malformed or empty field. Decoding a view thus changes
// nothing, and whatever else another version has there is carried.
func coerceEmbedded(resource *mapEditor) {
	coerced := map[string]any{}
	for _, name := range envelopeFields {
		if value, ok := resource.fields[name]; ok {
			coerced[name] = value
		}
	}
	// Coerce cannot fail when it is told to drop malformed fields. It replaces the metadata, and does not edit it.
	_ = objectmeta.Coerce(nil, coerced, nil, true, true)
	if _, isObject := coerced["metadata"].(map[string]any); !isObject {
		delete(coerced, "metadata")
	}
	for _, name := range envelopeFields {
		resource.update(name, get(coerced, name))
	}
}

func (s *fieldSchema) withDefaults(view Content) Content {
	defaulted, _ := s.pruneAndDefault(view)
	return defaulted.(Content)
}
