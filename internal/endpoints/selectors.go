package endpoints

import (
	"fmt"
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

// storedFields names them once, as every cached object holds them.
func storedFields(k *kind.Kind) map[string][]string {
	names := map[string][]string{}
	for _, v := range k.Versions {
		for _, name := range v.Fields {
			names[v.Name] = append(names[v.Name], storedField(v.Name, name))
		}
	}
	return names
}

// selectable gives the store an object's labels, and the selectable fields of every version.
func (r *resource) selectable(obj runtime.Object) (labels.Set, fields.Set, error) {
	hub, ok := obj.(kind.Object)
	if !ok {
		return nil, nil, fmt.Errorf("%T has no metadata", obj)
	}
	set := fields.Set{nameField: hub.GetName(), namespaceField: hub.GetNamespace()}
	for i := range r.kind.Versions {
		v := &r.kind.Versions[i]
		if len(v.Fields) == 0 {
			continue
		}
		values, err := v.FieldValues(hub)
		if err != nil {
			return nil, nil, err
		}
		for i, name := range r.storedFields[v.Name] {
			set[name] = values[i]
		}
	}
	return hub.GetLabels(), set, nil
}

func (r *resource) predicate(label labels.Selector, field fields.Selector) storage.SelectionPredicate {
	return storage.SelectionPredicate{Label: label, Field: field, GetAttrs: r.selectable}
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
		if slices.Contains(own, name) {
			return storedField(gvk.Version, name), value, nil
		}
		known = append(known, own...)
	}
	return "", "", fmt.Errorf("field label not supported: %q; at %s use one of %s", name, gvk.Version, strings.Join(known, ", "))
}
