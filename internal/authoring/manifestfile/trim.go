package manifestfile

import (
	"maps"
	"reflect"
	"slices"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/fieldtree"
	"github.com/strata/strata/internal/kind/viewdiff"
	"github.com/strata/strata/internal/objectpath"
	"github.com/strata/strata/internal/support/jsontree"
)

// maxDecodedBytes stops the trimming of a very large object whose edits must be tried
// one by one. The defaults that then stay in it do not change its meaning.
const maxDecodedBytes = 64 << 20

// edit sets or removes one field of the result.
type edit struct {
	object map[string]any
	path   objectpath.Path
	// before and after may be unset.
	before, after any
}

func (e edit) set(value any) {
	if name := e.path[len(e.path)-1].Name; value == (unset{}) {
		delete(e.object, name)
	} else {
		e.object[name] = value
	}
}

func apply(edits []edit) {
	for _, e := range edits {
		e.set(e.after)
	}
}

func undo(edits []edit) {
	for _, e := range edits {
		e.set(e.before)
	}
}

// trim cuts the result back to what the manifest said. It puts back the manifest's spellings, and removes each
// field that the version would fill in, unless the manifest set it under another name. Say that proto
// becomes protocol, which defaults to TCP, and that the new version defaults weight to 1:
//
//	manifest   ports: [{name: a}, {name: b, proto: TCP}]
//	view       ports: [{name: a, protocol: TCP, weight: 1}, {name: b, protocol: TCP, weight: 1}]
//	trimmed    ports: [{name: a}, {name: b, protocol: TCP}]
func (c *conversion) trim(hub kind.Object) error {
	spellings, removals := c.compare(c.result, c.source, nil)
	c.applyIfHarmless(c.readBackUnchanged(spellings))
	if len(removals) == 0 {
		return nil
	}
	isWritten, err := c.writtenFields(hub)
	if err != nil {
		return err
	}
	// A field that has to stay may have fields in it that need not.
	for len(removals) > 0 {
		c.applyIfHarmless(c.readBackUnchanged(slices.DeleteFunc(slices.Clone(removals), func(e edit) bool { return isWritten(e.path) })))
		var inner []edit
		for _, e := range removals {
			_, found := c.compare(valueAt(c.result, e.path), nil, e.path)
			inner = append(inner, found...)
		}
		removals = inner
	}
	return nil
}

// compare returns the edits that would make a part of the result like the manifest's value at the same path.
// Spellings are what Go types print in their own way or leave out, such as 0.5 for 500m, or false.
func (c *conversion) compare(value, written any, path objectpath.Path) (spellings, removals []edit) {
	descend := func(segment objectpath.Segment) {
		step := objectpath.Path{segment}
		moreSpellings, moreRemovals := c.compare(valueAt(value, step), valueAt(written, step), slices.Concat(path, step))
		spellings, removals = append(spellings, moreSpellings...), append(removals, moreRemovals...)
	}
	items, _ := value.([]any)
	for i := range items {
		descend(objectpath.Item(i))
	}
	object, isObject := value.(map[string]any)
	if !isObject {
		return spellings, removals
	}
	fields, _ := written.(map[string]any)
	for _, name := range jsontree.Names(object, fields) {
		step := objectpath.Path{{Name: name}}
		e := edit{object: object, path: slices.Concat(path, step), before: valueAt(object, step), after: valueAt(fields, step)}
		switch {
		case len(path) == 0 && objectpath.IsEnvelope(name):
		case e.after == unset{}:
			removals = append(removals, e)
		case jsontree.Len(e.after) == 0 && jsontree.Len(e.before) == 0 && !reflect.DeepEqual(e.before, e.after):
			if c.hasPlaceFor(e) {
				spellings = append(spellings, e)
			}
		default:
			descend(step[0])
		}
	}
	return spellings, removals
}

// hasPlaceFor reports whether the version has the edit's field, with a type that can take its value.
func (c *conversion) hasPlaceFor(e edit) bool {
	s := c.Schema(c.to, e.path)
	if s == nil {
		return false
	}
	switch e.after.(type) {
	case string:
		return len(s.Type) == 0 || s.Type.Contains("string")
	case map[string]any:
		return len(s.Type) == 0 || s.Type.Contains("object")
	case []any:
		return len(s.Type) == 0 || s.Type.Contains("array")
	}
	return true
}

// readBackUnchanged tries all edits at once, and returns those whose own field is decoded as it was before.
func (c *conversion) readBackUnchanged(edits []edit) []edit {
	if len(edits) == 0 {
		return nil
	}
	apply(edits)
	view, err := c.decode(c.result, c.to)
	undo(edits)
	if err != nil {
		return edits
	}
	read, err := viewdiff.Tree(view)
	if err != nil {
		return edits
	}
	return slices.DeleteFunc(edits, func(e edit) bool { return !reflect.DeepEqual(valueAt(read, e.path), e.before) })
}

// applyIfHarmless makes those edits with which the result is still decoded as the whole view.
// That is usually all of them. If not, it tries each half by itself.
func (c *conversion) applyIfHarmless(edits []edit) {
	if len(edits) == 0 || c.decodedBytes > maxDecodedBytes {
		return
	}
	apply(edits)
	if view, err := c.decode(c.result, c.to); err == nil && c.SameContent(view, c.view) {
		return
	}
	if undo(edits); len(edits) > 1 {
		c.applyIfHarmless(edits[:len(edits)/2])
		c.applyIfHarmless(edits[len(edits)/2:])
	}
}

// writtenFields returns a test for the fields of the result that have a value which the manifest set.
func (c *conversion) writtenFields(hub kind.Object) (func(objectpath.Path) bool, error) {
	object := fieldtree.Of(c.Kind, c.Views(hub)).InDetail()
	source, err := object.Tree(c.from)
	if err != nil {
		return nil, err
	}
	target, err := object.Tree(c.to)
	if err != nil {
		return nil, err
	}
	var written []*fieldtree.Field
	eachScalar(c.source, nil, func(path objectpath.Path) {
		if f := source.At(path); len(f.Path) == len(path) {
			written = append(written, f)
		}
	})
	holder, err := object.Holder(c.to, fieldtree.Holding{Version: c.from, Owned: fieldtree.PathsOf(written)})
	if err != nil {
		return nil, err
	}
	hasWritten := map[*fieldtree.Field]bool{}
	for _, f := range holder.Values(fieldtree.Only(target.Fields, func(f *fieldtree.Field) bool { return len(f.Children) == 0 })) {
		for ; f != nil && !hasWritten[f]; f = f.Parent {
			hasWritten[f] = true
		}
	}
	return func(path objectpath.Path) bool {
		f := target.At(path)
		return len(f.Path) == len(path) && hasWritten[f]
	}, nil
}

func eachScalar(value any, path objectpath.Path, visit func(objectpath.Path)) {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			eachScalar(value[name], append(path, objectpath.Segment{Name: name}), visit)
		}
	case []any:
		for i, item := range value {
			eachScalar(item, append(path, objectpath.Item(i)), visit)
		}
	default:
		visit(path)
	}
}
