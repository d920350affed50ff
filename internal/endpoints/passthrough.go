package endpoints

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// The generic handlers would convert a request's object to the hub and track its
// fields before any of our code sees it. Both need the stored object's hidden
// fields, so the types here make the handlers pass the object through as sent.

type noConversion struct{ runtime.ObjectConvertor }

func (noConversion) ConvertToVersion(in runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return in, nil
}

// noFields shows the handlers' field manager no field at all. It is left with one
// job: choosing between the managedFields that were sent and the stored ones.
type noFields struct{}

var _ managedfields.TypeConverter = noFields{}

func (noFields) ObjectToTyped(runtime.Object, ...typed.ValidationOptions) (*typed.TypedValue, error) {
	return typed.AsTyped(value.NewValueInterface(map[string]any{}), typed.DeducedParseableType.Schema, typed.DeducedParseableType.TypeRef)
}

func (noFields) TypedToObject(*typed.TypedValue) (runtime.Object, error) {
	return &runtime.Unknown{}, nil
}
