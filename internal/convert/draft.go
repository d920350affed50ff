package convert

import (
	"math"
	"reflect"
	"slices"
)

// A draft is a view that has been moved to another version's paths, but not yet fitted to that
// version's schema. It is JSON in which the types below may take the place of values. A plain
// map or slice never holds one of them, at any depth.

type absentValue struct{}

// absent stands for no value at all, which null is not.
var absent any = absentValue{}

// draftObject is a map that a pass has edited.
type draftObject struct {
	fields map[string]any
	// created marks a parent that the source does not have. emptied marks one that it has, and that a move
	// took a field from. Both are implicit: a version shows them only if it shows a field in them.
	created, emptied bool
	// owner is the one mover that may still edit it in place.
	owner *mover
}

// draftList is a slice that a pass has edited.
type draftList struct {
	items []any
	// firstOnly marks a list that was created for [0], so the source knows of no other item.
	firstOnly bool
	// addedBetween marks the items that only a version in between has. It is nil if there are none.
	addedBetween []bool
	// owner is the one mover that may still edit it in place.
	owner *mover
}

// unconvertedValue takes the place of a value for which a rule failed or set nothing. No version
// shows it, but it lets a merge see that the source has changed.
type unconvertedValue struct{ source any }

// skippedValue is a value that a version in between could not show, and that a later one may.
type skippedValue struct {
	value any
	// substitute is what a version gets that cannot show value either. It is absent,
	// except in format 2 and for a two-sided default.
	substitute any
}

// withoutSkip returns the value in a skippedValue, and any other draft as it is.
func withoutSkip(draft any) any {
	if skipped, ok := draft.(skippedValue); ok {
		return skipped.value
	}
	return draft
}

// reversibleValue is a converted value that remembers its source, because a later step
// has the opposite rule. That rule then gives the source back exactly, so "1500ms"
// is still "1500ms" beyond a version that counts whole seconds.
type reversibleValue struct {
	value, source any
	// undoneBy is the signature of the opposite move.
	undoneBy string
}

// withoutSource returns the value in a reversibleValue, and any other draft as it is.
func withoutSource(v any) any {
	if r, ok := v.(reversibleValue); ok {
		return r.value
	}
	return v
}

func fieldsOf(v any) (map[string]any, bool) {
	v = withoutSource(v)
	if o, ok := v.(*draftObject); ok {
		return o.fields, true
	}
	fields, ok := v.(map[string]any)
	return fields, ok
}

func itemsOf(v any) ([]any, bool) {
	v = withoutSource(v)
	if l, ok := v.(*draftList); ok {
		return l.items, true
	}
	items, ok := v.([]any)
	return items, ok
}

func get(fields map[string]any, name string) any {
	if v, ok := fields[name]; ok {
		return v
	}
	return absent
}

func set(fields map[string]any, name string, v any) {
	if v == absent {
		delete(fields, name)
	} else {
		fields[name] = v
	}
}

// isPlain reports whether a draft is plain JSON, or absent.
func isPlain(v any) bool {
	switch v.(type) {
	case *draftObject, *draftList, unconvertedValue, skippedValue, reversibleValue:
		return false
	}
	return true
}

func isScalar(v any) bool {
	switch v.(type) {
	case string, int64, float64, bool:
		return true
	}
	return false
}

func isCreated(v any) bool {
	o, ok := v.(*draftObject)
	return ok && o.created
}

// isEmptyCreated reports whether v is a parent that a move created, with nothing in it but other such parents.
func isEmptyCreated(v any) bool {
	if !isCreated(v) {
		return false
	}
	for _, field := range v.(*draftObject).fields {
		if !isEmptyCreated(field) {
			return false
		}
	}
	return true
}

// holdsAny reports whether a draft, or any part of it that is not plain, passes a test.
func holdsAny(draft any, test func(any) bool) bool {
	switch draft := withoutSource(draft).(type) {
	case skippedValue:
		return holdsAny(draft.value, test)
	case *draftList:
		return test(draft) || slices.ContainsFunc(draft.items, func(item any) bool { return holdsAny(item, test) })
	case *draftObject:
		for _, field := range draft.fields {
			if holdsAny(field, test) {
				return true
			}
		}
		return test(draft)
	}
	return false
}

func isEmptied(v any) bool {
	o, ok := v.(*draftObject)
	return ok && o.emptied
}

func isFirstOnly(v any) bool {
	l, ok := v.(*draftList)
	return ok && l.firstOnly
}

// isImplicit reports whether v is a parent that a version shows only if it shows something in it.
func isImplicit(v any) bool {
	o, ok := v.(*draftObject)
	return ok && (o.created || o.emptied) || isFirstOnly(v)
}

func asInteger(v any) (int64, bool) {
	if f, ok := v.(float64); ok {
		return int64(f), f == math.Trunc(f) && math.Abs(f) < math.MaxInt64
	}
	n, ok := v.(int64)
	return n, ok
}

// equal compares drafts or views. Shared subtrees cost nothing.
func equal(a, b any) bool {
	a, b = withoutSource(a), withoutSource(b)
	switch a := a.(type) {
	case map[string]any, *draftObject:
		these, _ := fieldsOf(a)
		those, ok := fieldsOf(b)
		return ok && isImplicit(a) == isImplicit(b) && equalFields(these, those)
	case []any, *draftList:
		these, _ := itemsOf(a)
		those, ok := itemsOf(b)
		return ok && len(these) == len(those) && (len(these) == 0 || &these[0] == &those[0] || slices.EqualFunc(these, those, equal))
	case unconvertedValue:
		b, ok := b.(unconvertedValue)
		return ok && equal(a.source, b.source)
	case skippedValue:
		b, ok := b.(skippedValue)
		return ok && equal(a.value, b.value) && equal(a.substitute, b.substitute)
	case int64, float64:
		if m, ok := asInteger(a); ok {
			n, ok := asInteger(b)
			return ok && m == n
		}
	}
	return a == b
}

func equalFields(these, those map[string]any) bool {
	if len(these) != len(those) {
		return false
	}
	if reflect.ValueOf(these).UnsafePointer() == reflect.ValueOf(those).UnsafePointer() {
		return true
	}
	for name, v := range these {
		if !equal(v, get(those, name)) {
			return false
		}
	}
	return true
}

// flatten returns a draft as plain JSON, with its skipped values or with their substitutes.
func flatten(v any, withSkipped bool) any {
	switch v := v.(type) {
	case *draftObject:
		fields := make(map[string]any, len(v.fields))
		for name, child := range v.fields {
			set(fields, name, flatten(child, withSkipped))
		}
		return fields
	case *draftList:
		items := make([]any, 0, len(v.items))
		for _, item := range v.items {
			if item = flatten(item, withSkipped); item != absent {
				items = append(items, item)
			}
		}
		return items
	case unconvertedValue:
		return v.source
	case reversibleValue:
		return flatten(v.value, withSkipped)
	case skippedValue:
		if withSkipped {
			return flatten(v.value, true)
		}
		return v.substitute
	}
	return v
}

// valueAt follows a path without [*] through a draft or a view.
func valueAt(v any, path Path) any {
	for _, segment := range path {
		if p, ok := v.(skippedValue); ok {
			v = p.substitute
		}
		if segment.Items == NoItems {
			fields, _ := fieldsOf(v)
			v = get(fields, segment.Name)
		} else if items, _ := itemsOf(v); len(items) > 0 {
			v = items[0]
		} else {
			return absent
		}
	}
	return v
}

// fieldOf returns a field of a draft, which need not be an object.
func fieldOf(draft any, name string) any {
	if p, ok := withoutSource(draft).(skippedValue); ok {
		draft = p.value
	}
	fields, _ := fieldsOf(draft)
	return get(fields, name)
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

// itemsAddedBetween marks the items of a draft's list that only a version in between has. It returns nil if there are none.
func itemsAddedBetween(draft any) []bool {
	if l, ok := withoutSource(draft).(*draftList); ok {
		return l.addedBetween
	}
	return nil
}

func sizeOf(v any) int {
	size := 8
	switch v := v.(type) {
	case string:
		size += len(v)
	case []any:
		for _, item := range v {
			size += sizeOf(item)
		}
	case map[string]any:
		for name, field := range v {
			size += len(name) + sizeOf(field)
		}
	}
	return size
}
