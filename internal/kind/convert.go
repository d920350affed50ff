package kind

import (
	"encoding/json"
	"reflect"

	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/strata/strata/internal/carrier"
)

// Visible returns hub as the given version shows it, without carriers.
func (k *Kind) Visible(hub Object, version string) (Object, error) {
	view, err := k.View(hub, version)
	if err != nil {
		return nil, err
	}
	carrier.Strip(view, k.Group)
	return view, nil
}

// Unmarshal converts a view's JSON to the hub, with that version's defaults.
func (k *Kind) Unmarshal(data []byte, version string) (Object, error) {
	view, _, err := k.Decode(data, version)
	if err != nil {
		return nil, err
	}
	k.Default(view)
	return k.Hub(view)
}

// Marshal returns a view's JSON. A self-describing one has its kind in it, even in a list.
func Marshal(view Object) ([]byte, error) {
	if _, ok := view.(SelfDescribing); ok {
		// This spares encoding/json a pass over what is compact already.
		return view.(json.Marshaler).MarshalJSON()
	}
	return json.Marshal(view)
}

// Restore is Replace for a caller that has no Views of old.
func (k *Kind) Restore(view Object, version string, old Object) (Object, error) {
	return k.Replace(view, version, k.Views(old))
}

// SameContent reports whether two hub objects, or two views at one version, are
// equal in value apart from their metadata.
func (k *Kind) SameContent(a, b Object) bool { return k.SameSpec(a, b) && k.SameStatus(a, b) }

// Typed returns a view for structured-merge-diff. A nil view stands for an empty one.
func (k *Kind) Typed(view Object, version string) (*typed.TypedValue, error) {
	empty, err := k.Empty(version)
	if err != nil || view == nil {
		return empty, err
	}
	content, err := k.Value(view)
	if err != nil {
		return nil, err
	}
	//nolint:staticcheck // Comparing and merging report a misfit themselves, and checking first costs a walk per write.
	return typed.AsTypedUnvalidated(content, empty.Schema(), empty.TypeRef()), nil
}

// Compare returns the differences between two views at one version.
func (k *Kind) Compare(before, after Object, version string) (*typed.Comparison, error) {
	left, err := k.Typed(before, version)
	if err != nil {
		return nil, err
	}
	right, err := k.Typed(after, version)
	if err != nil {
		return nil, err
	}
	return left.Compare(right)
}

// ShallowCopy returns a copy of obj whose top-level fields and metadata fields
// can be replaced without touching obj.
func ShallowCopy(obj Object) Object {
	original := reflect.ValueOf(obj).Elem()
	duplicate := reflect.New(original.Type())
	duplicate.Elem().Set(original)
	return duplicate.Interface().(Object)
}

// Assign makes dst a shallow copy of src, which is of the same type.
func Assign(dst, src Object) { reflect.ValueOf(dst).Elem().Set(reflect.ValueOf(src).Elem()) }
