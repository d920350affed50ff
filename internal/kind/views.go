package kind

import (
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/strata/strata/internal/carrier"
)

// Views is one state of an object, converted to each version when first needed.
// The hub's metadata may change meanwhile, but nothing else of it. A Views
// belongs to one goroutine.
type Views struct {
	// Hub is nil for an object that does not exist, and so are all its views.
	Hub Object

	kind  *Kind
	views map[string]*conversion
}

// conversion is a view, with the metadata that a converter may have drawn on.
type conversion struct {
	view                Object
	typed               *typed.TypedValue
	name                string
	labels, annotations map[string]string
}

// Views returns the views of a hub object, which may be nil.
func (k *Kind) Views(hub Object) *Views { return &Views{Hub: hub, kind: k} }

func (v *Views) convert(version string) (*conversion, error) {
	hub := v.Hub
	if c := v.views[version]; c != nil && c.name == hub.GetName() && maps.Equal(c.labels, hub.GetLabels()) && maps.Equal(c.annotations, hub.GetAnnotations()) {
		return c, nil
	}
	view, err := v.kind.View(hub, version)
	if err != nil {
		return nil, err
	}
	if v.views == nil {
		v.views = map[string]*conversion{}
	}
	v.views[version] = &conversion{view: view, name: hub.GetName(), labels: hub.GetLabels(), annotations: hub.GetAnnotations()}
	return v.views[version], nil
}

// At returns a shallow copy of the view at a version, with its carriers.
func (v *Views) At(version string) (Object, error) {
	if v.Hub == nil {
		return nil, nil
	}
	c, err := v.convert(version)
	if err != nil {
		return nil, err
	}
	view, hub := ShallowCopy(c.view), v.Hub
	view.SetNamespace(hub.GetNamespace())
	view.SetUID(hub.GetUID())
	view.SetResourceVersion(hub.GetResourceVersion())
	view.SetGeneration(hub.GetGeneration())
	view.SetSelfLink(hub.GetSelfLink())
	view.SetCreationTimestamp(hub.GetCreationTimestamp())
	view.SetDeletionTimestamp(hub.GetDeletionTimestamp())
	view.SetDeletionGracePeriodSeconds(hub.GetDeletionGracePeriodSeconds())
	view.SetFinalizers(hub.GetFinalizers())
	view.SetOwnerReferences(hub.GetOwnerReferences())
	view.SetManagedFields(hub.GetManagedFields())
	return view, nil
}

// Visible is At without the carriers.
func (v *Views) Visible(version string) (Object, error) {
	view, err := v.At(version)
	if view != nil {
		carrier.Strip(view, v.kind.Group)
	}
	return view, err
}

// HidesSomething reports whether the view at a version has a carrier.
func (v *Views) HidesSomething(version string) (bool, error) {
	view, err := v.At(version)
	return err == nil && slices.ContainsFunc(carrier.Keys(v.kind.Group), func(key string) bool { return view.GetAnnotations()[key] != "" }), err
}

// Typed is Visible for structured-merge-diff.
func (v *Views) Typed(version string) (*typed.TypedValue, error) {
	if v.Hub == nil {
		return v.kind.Empty(version)
	}
	c, err := v.convert(version)
	if err != nil {
		return nil, err
	}
	if c.typed == nil {
		view, err := v.Visible(version)
		if err != nil {
			return nil, err
		}
		if c.typed, err = v.kind.Typed(view, version); err != nil {
			return nil, err
		}
	}
	return c.typed, nil
}
