package atrest

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"

	"github.com/strata/strata/internal/upstream"
)

// The fields that every kind can be selected by.
const (
	NameField      = "metadata.name"
	NamespaceField = "metadata.namespace"
)

// VersionedField is a version's field name within the store that all versions
// share. Two versions may use one name for different values.
func VersionedField(version, name string) string { return version + "/" + name }

// Attributes is the storage.AttrFunc of Objects. It decodes nothing, and so only a predicate from Select can use it.
func Attributes(obj runtime.Object) (labels.Set, fields.Set, error) {
	o := obj.(*Object)
	set := fields.Set{NameField: o.Name, NamespaceField: o.Namespace}
	upstream.Attach(set, o.value)
	return nil, set, nil
}

// Select returns the predicate for a request's selectors.
func Select(byLabel labels.Selector, byField fields.Selector) storage.SelectionPredicate {
	s := selector{Selector: byField, byLabel: byLabel}
	s.needsFields = slices.ContainsFunc(byField.Requirements(), func(r fields.Requirement) bool {
		return r.Field != NameField && r.Field != NamespaceField
	})
	if s.needsFields || !byLabel.Empty() {
		byField = s
	}
	return storage.SelectionPredicate{Label: labels.Everything(), Field: byField, GetAttrs: Attributes}
}

// selector is a field selector that judges the labels too. The value is attached to the
// fields, and the watch cache shows those to a field selector alone.
type selector struct {
	fields.Selector
	byLabel     labels.Selector
	needsFields bool
}

func (s selector) Empty() bool { return false }
func (s selector) String() string {
	return "labels(" + s.byLabel.String() + ") fields(" + s.Selector.String() + ")"
}

// Matches selects a value that cannot be read. The answer then fails and names it,
// where leaving it out would look like its deletion.
func (s selector) Matches(known fields.Fields) bool {
	if !s.needsFields && !s.Selector.Matches(known) {
		return false
	}
	found, err := upstream.Attachment[value](known).loadAttributes(known, s.needsFields)
	return err != nil || s.byLabel.Matches(found.labels) && (!s.needsFields || s.Selector.Matches(found.fields))
}

// attributes are what selectors have needed of a value.
type attributes struct {
	labels labels.Set
	// fields has those of every version. It is nil until a selector needs one.
	fields fields.Set
}

func (v *value) loadAttributes(known fields.Fields, withFields bool) (*attributes, error) {
	if found := v.attributes.Load(); found != nil && (found.fields != nil || !withFields) {
		return found, nil
	}
	o := &Object{ObjectMeta: metav1.ObjectMeta{Name: known.Get(NameField), Namespace: known.Get(NamespaceField)}, value: v}
	found := &attributes{}
	if withFields {
		var err error
		if found.fields, err = o.selectableFields(); err != nil {
			return nil, err
		}
	}
	if err := o.LoadMetadata(); err != nil {
		return nil, err
	}
	found.labels = o.Labels
	v.attributes.Store(found)
	return found, nil
}

// selectableFields leaves the decoded hub with o.
func (o *Object) selectableFields() (set fields.Set, err error) {
	if o.hub, err = o.Hub(); err != nil {
		return nil, err
	}
	set = fields.Set{NameField: o.Name, NamespaceField: o.Namespace}
	for _, version := range o.Kind().Versions {
		if len(version.Fields) == 0 {
			continue
		}
		values, err := version.FieldValues(o.hub)
		if err != nil {
			return nil, err
		}
		for i, name := range version.Fields {
			set[VersionedField(version.Name, name)] = values[i]
		}
	}
	return set, nil
}
