package model

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// place names a field or an item the same way at every version. `4` is field 4,
// `4:"a"` the item a of that list, and `4:"a"/6` field 6 of that item. Objects
// are no part of a place, as fields move between them. "" is the root.
type place string

func (p place) child(f int) place {
	if p == "" {
		return place(strconv.Itoa(f))
	}
	return p + "/" + place(strconv.Itoa(f))
}

func (p place) item(key value) place { return p + ":" + place(key.text) }

// scope returns the item that p is a field of, or the root.
func (p place) scope() place { return p[:max(0, strings.LastIndexByte(string(p), '/'))] }

// parts returns p's field, and its key if it is an item.
func (p place) parts() (int, value) {
	digits, key, _ := strings.Cut(string(p[strings.LastIndexByte(string(p), '/')+1:]), ":")
	f, _ := strconv.Atoi(digits)
	return f, value{text: key}
}

func (p place) field() int {
	f, _ := p.parts()
	return f
}

func (p place) isItem() bool {
	_, key := p.parts()
	return key.exists()
}

// parent returns what directly holds a place at a version.
func (a *api) parent(v int, p place) place {
	switch parent := a.shape(v, p.field()).parent; {
	case p.isItem():
		return p.scope().child(p.field())
	case parent == none || a.isList(parent):
		return p.scope()
	default:
		return p.scope().child(parent)
	}
}

// within reports whether a version puts p anywhere beneath another place.
func (a *api) within(v int, p, ancestor place) bool {
	for p != "" {
		if p = a.parent(v, p); p == ancestor {
			return true
		}
	}
	return false
}

// placeNesting is nesting for places.
func (a *api) placeNesting(p, ancestor place) (some, all bool) {
	all = true
	for v, s := range a.fields[p.field()].at {
		if s.has {
			within := a.within(v, p, ancestor)
			some, all = some || within, all && within
		}
	}
	return some, some && all
}

// describe returns a place as a version names it.
func (a *api) describe(v int, p place) string {
	if p == "" {
		return ""
	}
	f, key := p.parts()
	if key.exists() {
		return a.describe(v, a.parent(v, p)) + "[" + strings.Trim(key.text, `"`) + "]"
	}
	return a.describe(v, a.parent(v, p)) + "." + a.shape(v, f).name
}

// view is an object as one version shows it, with the names taken off.
type view struct {
	values map[place]value
	// order has the items of each list.
	order map[place][]place
}

func newView() view { return view{values: map[place]value{}, order: map[place][]place{}} }

func (w view) clone() view {
	c := newView()
	maps.Copy(c.values, w.values)
	for list, items := range w.order {
		c.order[list] = slices.Clone(items)
	}
	return c
}

func (w view) has(p place) bool { return p == "" || w.values[p].exists() }

func (w view) places() []place { return slices.Sorted(maps.Keys(w.values)) }

// put sets a place, and makes the parents and items that it needs.
func (a *api) put(v int, w view, p place, content value) {
	parent := a.parent(v, p)
	if !w.has(parent) {
		a.put(v, w, parent, present)
	}
	f, key := p.parts()
	if key.exists() && !w.has(p) {
		w.order[parent] = append(w.order[parent], p)
		if a.fields[f].kind == objectList {
			w.values[p.child(a.keyField(f))] = key
		}
	}
	w.values[p] = content
}

// cut removes a place and all beneath it.
func (a *api) cut(v int, w view, p place) {
	for q := range w.values {
		if q == p || a.within(v, q, p) {
			delete(w.values, q)
			delete(w.order, q)
		}
	}
	if list := a.parent(v, p); p.isItem() && w.has(list) {
		w.order[list] = slices.DeleteFunc(w.order[list], func(item place) bool { return item == p })
	}
}

// fieldsOf returns the places that a version has directly in the root, an object or an item.
func (a *api) fieldsOf(v int, p place) (places []place) {
	parent, scope := none, p
	if p != "" {
		if parent = p.field(); !p.isItem() {
			if scope = p.scope(); a.fields[parent].kind != object {
				return nil
			}
		}
	}
	for _, f := range a.children(v, parent) {
		places = append(places, scope.child(f))
	}
	return places
}

// defaulted returns a view with its version's defaults.
func (a *api) defaulted(v int, w view) view {
	filled := w.clone()
	for parent := range w.values {
		for _, p := range a.fieldsOf(v, parent) {
			if fallback := a.shape(v, p.field()).fallback; fallback.exists() && !w.has(p) {
				filled.values[p] = fallback
			}
		}
	}
	return filled
}

// content returns the JSON content of a place, or nil.
func (a *api) content(v int, w view, p place) any {
	if !w.has(p) {
		return nil
	}
	if p != "" {
		switch f, key := p.parts(); {
		case a.fields[f].kind == scalar:
			return json.RawMessage(a.spell(v, f, w.values[p]))
		case a.fields[f].kind == scalarList && key.exists():
			return json.RawMessage(a.spell(v, f, key))
		case a.isList(f) && !key.exists():
			items := []any{}
			for _, item := range w.order[p] {
				items = append(items, a.content(v, w, item))
			}
			return items
		}
	}
	members := map[string]any{}
	for _, child := range a.fieldsOf(v, p) {
		if w.has(child) {
			members[a.shape(v, child.field()).name] = a.content(v, w, child)
		}
	}
	return members
}

// sameAt reports whether two views at one version agree on a place and all beneath it.
func (a *api) sameAt(v int, one, other view, p place) bool {
	if one.values[p] != other.values[p] || one.values[p] != present {
		return one.values[p] == other.values[p]
	}
	return toJSON(a.content(v, one, p)) == toJSON(a.content(v, other, p))
}

// named returns the field of an object or item that has a name at a version, or "".
func (a *api) named(v int, parent place, name string) place {
	for _, p := range a.fieldsOf(v, parent) {
		if a.shape(v, p.field()).name == name {
			return p
		}
	}
	return ""
}

// itemOf returns the item of a list that has this content, or these keys.
func (a *api) itemOf(v int, list place, content any) (place, error) {
	keyField := a.keyField(list.field())
	if members, ok := content.(map[string]any); ok {
		content = members[a.shape(v, keyField).name]
	}
	if _, ok := content.(string); !ok {
		return "", fmt.Errorf("an item of %s has no key", a.describe(v, list))
	}
	key, err := a.unspell(v, keyField, content)
	return list.item(key), err
}

// read is the inverse of content. It fails on what the version's schema has no room for.
func (a *api) read(v int, w view, p place, content any) (err error) {
	if p != "" {
		w.values[p] = present
		switch f := p.field(); {
		case a.fields[f].kind == scalar:
			w.values[p], err = a.unspell(v, f, content)
			return err
		case a.isList(f) && !p.isItem():
			return a.readItems(v, w, p, content)
		case a.fields[f].kind == scalarList:
			return nil
		}
	}
	members, ok := content.(map[string]any)
	if !ok {
		return fmt.Errorf("%s is no object", a.describe(v, p))
	}
	for name, member := range members {
		child := a.named(v, p, name)
		if child == "" {
			return fmt.Errorf("%s has the unknown field %s", a.describe(v, p), name)
		}
		if err := a.read(v, w, child, member); err != nil {
			return err
		}
	}
	return nil
}

func (a *api) readItems(v int, w view, list place, content any) error {
	items, ok := content.([]any)
	if !ok {
		return fmt.Errorf("%s is no list", a.describe(v, list))
	}
	for _, content := range items {
		item, err := a.itemOf(v, list, content)
		if err != nil {
			return err
		}
		if w.has(item) {
			return fmt.Errorf("%s is there twice", a.describe(v, item))
		}
		w.order[list] = append(w.order[list], item)
		if err := a.read(v, w, item, content); err != nil {
			return err
		}
	}
	return nil
}
