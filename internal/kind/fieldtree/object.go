// Package fieldtree splits an object's views into the fields that managers can
// own, and tells which fields of two versions are the same.
//
// The kind's rules answer that wherever they can, in time linear in the object
// (relation.go). What CEL or Go code computes is left to a probe, which changes a
// field at one version and looks at the other (probe.go). A [Holder] puts the two together.
package fieldtree

import (
	"fmt"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/objectpath"
)

// Object is one state of an object, with what has been worked out about it so far. It belongs to one goroutine.
type Object struct {
	*kind.Views
	Kind *kind.Kind

	splitAtomic bool
	detailed    *Object
	trees       map[string]*Tree
	relations   map[[2]string]*relation
}

// Of returns an object whose trees have the fields that a manager can own.
func Of(k *kind.Kind, views *kind.Views) *Object { return &Object{Views: views, Kind: k} }

// InDetail returns the same object with trees that also have the parts of atomic lists and maps.
func (o *Object) InDetail() *Object {
	if o.detailed == nil {
		o.detailed = &Object{Views: o.Views, Kind: o.Kind, splitAtomic: true}
		o.detailed.detailed = o.detailed
	}
	return o.detailed
}

// of returns another hub object of the same kind.
func (o *Object) of(hub kind.Object) *Object { return Of(o.Kind, o.Kind.Views(hub)) }

// Replaced returns the state after a write of view, with hidden fields from o.
func (o *Object) Replaced(view kind.Object, version string) (*Object, error) {
	hub, err := o.Kind.Replace(view, version, o.Views)
	return o.of(hub), err
}

// Tree returns the fields that a version shows.
func (o *Object) Tree(version string) (*Tree, error) {
	if t := o.trees[version]; t != nil {
		return t, nil
	}
	view, err := o.Typed(version)
	if err != nil {
		return nil, err
	}
	if o.trees == nil {
		o.trees = map[string]*Tree{}
	}
	o.trees[version] = newTree(view, o.splitAtomic)
	return o.trees[version], nil
}

// NoSchema stands for the schema of a field that a version lacks.
var NoSchema = &spec.Schema{}

// SchemaAt returns the schema of a field at a version, or NoSchema.
func (o *Object) SchemaAt(version string, path fieldpath.Path) *spec.Schema {
	if s := o.Kind.Schema(version, InSchema(path)); s != nil {
		return s
	}
	return NoSchema
}

// IsDefault reports whether a field has the value that its schema would give it.
func (o *Object) IsDefault(version string, f *Field) bool {
	schemaDefault := o.SchemaAt(version, f.Path).Default
	return schemaDefault != nil && fmt.Sprint(schemaDefault) == fmt.Sprint(f.Value)
}

// InSchema returns the path of a field with [*] for each item.
func InSchema(path fieldpath.Path) objectpath.Path {
	converted := make(objectpath.Path, len(path))
	for i, step := range path {
		if converted[i].Items = objectpath.EachItem; step.FieldName != nil {
			converted[i] = objectpath.Segment{Name: *step.FieldName}
		}
	}
	return converted
}
