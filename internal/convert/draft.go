package convert

import (
	"math"
	"reflect"
	"slices"
)

// A draft is a view that has been moved into another version's paths, but not yet
// cut to that version's schema. It is JSON in which the types below may stand for
// values. A plain map or slice never holds one, at any depth.

type nothing struct{}

// absent stands for no value at all, which null is not.
var absent any = nothing{}

// object is a map that a move has edited.
type object struct {
	fields map[string]any
	// made marks a parent that the source does not have. emptied marks one that it
	// has, and that a move took a field from. Neither shows unless it has a field to show.
	made, emptied bool
	// owner is the one mover that may still edit it.
	owner *mover
}

// list is a slice that a move has edited.
type list struct {
	items []any
	// firstOnly marks a list made for [0]: the source knows of no other item.
	firstOnly bool
	// joined is what joinedOnTheWay returns.
	joined []bool
	owner  *mover
}

// unconverted stands where a rule failed or set nothing. It shows as nothing, but
// lets a merge see that the source has changed.
type unconverted struct{ source any }

// passenger is a value that the last version could not show and a later one may.
// shown is what a version gets that cannot show it either. Outside format 2 that is absent.
type passenger struct{ value, shown any }

// reversible is a converted value that remembers its source, because a later step
// has the opposite rule. That rule then gives the source back exactly, so "1500ms"
// is still "1500ms" beyond a version that counts whole seconds.
type reversible struct {
	value, source any
	// undoneBy is the signature of the opposite move.
	undoneBy string
}

func withoutSource(v any) any {
	if r, ok := v.(reversible); ok {
		return r.value
	}
	return v
}

func fieldsOf(v any) (map[string]any, bool) {
	v = withoutSource(v)
	if o, ok := v.(*object); ok {
		return o.fields, true
	}
	fields, ok := v.(map[string]any)
	return fields, ok
}

func itemsOf(v any) ([]any, bool) {
	v = withoutSource(v)
	if l, ok := v.(*list); ok {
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

func isPlain(v any) bool {
	switch v.(type) {
	case *object, *list, unconverted, passenger, reversible:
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

func isMade(v any) bool {
	o, ok := v.(*object)
	return ok && o.made
}

// isVacant reports whether v is a parent that a move could have made, with nothing in it.
func isVacant(v any) bool {
	if !isMade(v) {
		return false
	}
	for _, field := range v.(*object).fields {
		if !isVacant(field) {
			return false
		}
	}
	return true
}

// holdsAny reports whether a draft, or any part of it that is not plain, passes a test.
func holdsAny(draft any, test func(any) bool) bool {
	switch draft := withoutSource(draft).(type) {
	case passenger:
		return holdsAny(draft.value, test)
	case *list:
		return test(draft) || slices.ContainsFunc(draft.items, func(item any) bool { return holdsAny(item, test) })
	case *object:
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
	o, ok := v.(*object)
	return ok && o.emptied
}

func isFirstOnly(v any) bool {
	l, ok := v.(*list)
	return ok && l.firstOnly
}

// isImplicit reports whether v is a parent that shows only for the sake of its children.
func isImplicit(v any) bool {
	o, ok := v.(*object)
	return ok && (o.made || o.emptied) || isFirstOnly(v)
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
	case map[string]any, *object:
		these, _ := fieldsOf(a)
		those, ok := fieldsOf(b)
		return ok && isImplicit(a) == isImplicit(b) && equalFields(these, those)
	case []any, *list:
		these, _ := itemsOf(a)
		those, ok := itemsOf(b)
		return ok && len(these) == len(those) && (len(these) == 0 || &these[0] == &those[0] || slices.EqualFunc(these, those, equal))
	case unconverted:
		b, ok := b.(unconverted)
		return ok && equal(a.source, b.source)
	case passenger:
		b, ok := b.(passenger)
		return ok && equal(a.value, b.value) && equal(a.shown, b.shown)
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

// flatten returns a draft as plain JSON, with or without its passengers.
func flatten(v any, withPassengers bool) any {
	switch v := v.(type) {
	case *object:
		fields := make(map[string]any, len(v.fields))
		for name, child := range v.fields {
			set(fields, name, flatten(child, withPassengers))
		}
		return fields
	case *list:
		items := make([]any, 0, len(v.items))
		for _, item := range v.items {
			if item = flatten(item, withPassengers); item != absent {
				items = append(items, item)
			}
		}
		return items
	case unconverted:
		return v.source
	case reversible:
		return flatten(v.value, withPassengers)
	case passenger:
		if withPassengers {
			return flatten(v.value, true)
		}
		return v.shown
	}
	return v
}

// valueAt follows a path without [*] through a draft or a view.
func valueAt(v any, path Path) any {
	for _, segment := range path {
		if p, ok := v.(passenger); ok {
			v = p.shown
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
