package stored

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"

	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/kind"
)

// EncodeKeeping returns the value to store for updated in the place of data, which decoded
// to old and has unknown fields. The value is at old's version and still has those fields.
// It is data itself if the update changes nothing, and nil if the update changes a list
// or a carrier that holds an unknown field, or removes such a field's parent.
func (f Format) EncodeKeeping(updated kind.Object, old Object, data []byte) ([]byte, error) {
	updated = kind.ShallowCopy(updated)
	updated.SetResourceVersion("")
	before, err := f.Encode(old.Hub, old.Version)
	if err != nil {
		return nil, err
	}
	after, err := f.Encode(updated, old.Version)
	if err != nil || bytes.Equal(before, after) {
		return data, err
	}
	var trees [3]map[string]any
	for i, text := range [][]byte{data, before, after} {
		if err := kjson.UnmarshalCaseSensitivePreserveInts(text, &trees[i]); err != nil {
			return nil, err
		}
	}
	merged, err := json.Marshal(replayEdits(trees[0], trees[1], trees[2]))
	if err != nil {
		return nil, err
	}
	want, err := f.Decode(after)
	if err != nil {
		return nil, err
	}
	got, same, err := f.ReadBack(merged, want.Hub)
	if !same || len(got.UnknownFields) != len(old.UnknownFields) {
		return nil, err
	}
	return append(merged, '\n'), nil
}

// replayEdits returns target with the changes that lead from before to after. For example,
// {a: 1, x: 7} with the changes from {a: 1} to {a: 2} is {a: 2, x: 7}. A list is replaced whole.
func replayEdits(target, before, after map[string]any) map[string]any {
	edited := map[string]any{}
	maps.Copy(edited, target)
	for name := range before {
		if _, stays := after[name]; !stays {
			delete(edited, name)
		}
	}
	for name, value := range after {
		was, had := before[name]
		fields, isObject := value.(map[string]any)
		inTarget, targetIsObject := target[name].(map[string]any)
		switch {
		case had && reflect.DeepEqual(was, value):
		case isObject && targetIsObject:
			oldFields, _ := was.(map[string]any)
			edited[name] = replayEdits(inTarget, oldFields, fields)
		default:
			edited[name] = value
		}
	}
	return edited
}
