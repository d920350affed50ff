package endpoints

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/storage"

	"github.com/strata/strata/internal/kind"
)

const (
	nameField      = "metadata.name"
	namespaceField = "metadata.namespace"
)

// storedField is a version's field name within the store that all versions
// share. Two versions may use one name for different values.
func storedField(version, name string) string { return version + "/" + name }

// attributes gives the store the selectable fields of every version.
type attributes map[string]func(kind.Object) string

func newAttributes(k *kind.Kind) attributes {
	a := attributes{nameField: kind.Object.GetName, namespaceField: kind.Object.GetNamespace}
	for _, v := range k.Versions {
		for name, value := range v.Fields {
			a[storedField(v.Name, name)] = value
		}
	}
	return a
}

func (a attributes) of(obj runtime.Object) (labels.Set, fields.Set, error) {
	hub, ok := obj.(kind.Object)
	if !ok {
		return nil, nil, fmt.Errorf("%T has no metadata", obj)
	}
	set := make(fields.Set, len(a))
	for name, value := range a {
		set[name] = value(hub)
	}
	return hub.GetLabels(), set, nil
}

func (a attributes) predicate(label labels.Selector, field fields.Selector) storage.SelectionPredicate {
	return storage.SelectionPredicate{Label: label, Field: field, GetAttrs: a.of}
}

// selectorConvertor turns a request's field names into the store's.
type selectorConvertor struct {
	runtime.ObjectConvertor
	kinds []*kind.Kind
}

func (c selectorConvertor) ConvertFieldLabel(gvk schema.GroupVersionKind, name, value string) (string, string, error) {
	if name == nameField || name == namespaceField {
		return name, value, nil
	}
	known := []string{nameField, namespaceField}
	for _, k := range c.kinds {
		if k.Name != gvk.Kind {
			continue
		}
		own := k.Version(gvk.Version).Fields
		if _, ok := own[name]; ok {
			return storedField(gvk.Version, name), value, nil
		}
		known = append(known, slices.Sorted(maps.Keys(own))...)
	}
	return "", "", fmt.Errorf("field label not supported: %q; at %s use one of %s", name, gvk.Version, strings.Join(known, ", "))
}
