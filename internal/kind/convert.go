package kind

import (
	"reflect"

	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/carrier"
)

// The results of these conversions share maps and slices with their inputs.

// View returns hub as the given version shows it, with carriers.
func (k *Kind) View(hub Object, version string) (Object, error) {
	view := k.NewView(version)
	if err := k.scheme.Convert(hub, view, nil); err != nil {
		return nil, err
	}
	view.GetObjectKind().SetGroupVersionKind(k.GroupVersion(version).WithKind(k.Name))
	return view, nil
}

// Visible returns hub as the given version shows it, without carriers.
func (k *Kind) Visible(hub Object, version string) (Object, error) {
	view, err := k.View(hub, version)
	if err != nil {
		return nil, err
	}
	carrier.Strip(view, k.Group)
	return view, nil
}

// Hub converts a view to the hub, honouring its carriers. A carrier that the
// version has no use for, or that holds fields unknown to this build, is left
// among the result's annotations.
func (k *Kind) Hub(view Object) (Object, error) {
	hub := k.New()
	return hub, k.scheme.Convert(view, hub, nil)
}

// Unmarshal converts a view's JSON to the hub, with that version's defaults.
func (k *Kind) Unmarshal(data []byte, version string) (Object, error) {
	view := k.NewView(version)
	if err := kjson.UnmarshalCaseSensitivePreserveInts(data, view); err != nil {
		return nil, err
	}
	k.Default(view)
	return k.Hub(view)
}

// Restore converts a view to the hub, ignoring its carriers: what the version
// cannot show comes from old.
func (k *Kind) Restore(view Object, version string, old Object) (Object, error) {
	oldView, err := k.View(old, version)
	if err != nil {
		return nil, err
	}
	view = ShallowCopy(view)
	for _, key := range carrier.Keys(k.Group) {
		carrier.Set(view, key, oldView.GetAnnotations()[key])
	}
	hub := k.New()
	return hub, k.scheme.Convert(view, hub, carrier.Replacing{Old: old})
}

// Default fills in a view's defaults.
func (k *Kind) Default(view Object) { k.scheme.Default(view) }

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
