package convert

import "maps"

// mapEditor edits a map that may be shared, by copying it at the first change.
type mapEditor struct {
	fields map[string]any
	copied bool
}

func (e *mapEditor) set(name string, v any) {
	if !e.copied {
		if e.fields, e.copied = maps.Clone(e.fields), true; e.fields == nil {
			e.fields = map[string]any{}
		}
	}
	set(e.fields, name, v)
}

// update is like set, but makes no copy if the field has an equal value already.
func (e *mapEditor) update(name string, v any) {
	if !equal(v, get(e.fields, name)) {
		e.set(name, v)
	}
}

func (e *mapEditor) result() map[string]any {
	if e.fields == nil {
		return map[string]any{}
	}
	return e.fields
}
