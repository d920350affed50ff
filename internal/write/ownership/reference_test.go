package ownership_test

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/strata/strata/internal/kind"
)

// reference is an object at a single version, under Kubernetes' own field manager.
// Of Strata it uses only the schema, and decoding with defaults.
type reference struct {
	kind    *kind.Kind
	version string
	manager *managedfields.FieldManager
	live    *unstructured.Unstructured
}

func newReference(k *kind.Kind, version string) reference {
	empty, gv := must(k.Empty(version)), k.GroupVersion(version)
	// A Go struct has its inner structs from the start, and so nobody comes to own them.
	one := oneVersion{types: typed.ParseableType{Schema: empty.Schema(), TypeRef: empty.TypeRef()}, empty: &unstructured.Unstructured{Object: asObject(empty.AsValue().Unstructured())}}
	one.empty.SetGroupVersionKind(gv.WithKind(k.Name))
	return reference{kind: k, version: version, live: one.empty,
		manager: must(managedfields.NewDefaultCRDFieldManager(one, one, one, one, gv.WithKind(k.Name), gv, "", nil))}
}

func (r reference) decoded(content object) *unstructured.Unstructured {
	view, _, err := r.kind.Decode([]byte(asJSON(content)), r.version)
	r.kind.Default(must(view, err))
	return &unstructured.Unstructured{Object: asObject(view)}
}

func (r reference) update(manager string, content object) reference {
	r.live = must(r.manager.Update(r.live.DeepCopy(), r.decoded(content), manager)).(*unstructured.Unstructured)
	return r
}

func (r reference) apply(manager string, fields object, force bool) (reference, error) {
	merged, err := r.manager.Apply(r.live.DeepCopy(), &unstructured.Unstructured{Object: identified(r.kind, r.version, fields)}, manager, force)
	if err != nil {
		return r, err
	}
	// Pruning leaves a null for a parent that it empties. Strata takes that from its owner at once.
	const decoder = "decoder"
	r.live = merged.(*unstructured.Unstructured)
	r = r.update(decoder, r.live.Object)
	r.live.SetManagedFields(slices.DeleteFunc(r.live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == decoder }))
	return r, nil
}

// oneVersion is what the field manager needs of a scheme.
type oneVersion struct {
	runtime.ObjectConvertor
	types typed.ParseableType
	empty *unstructured.Unstructured
}

func (o oneVersion) ObjectToTyped(obj runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	return o.types.FromUnstructured(obj.(*unstructured.Unstructured).Object, options...)
}

func (oneVersion) TypedToObject(value *typed.TypedValue) (runtime.Object, error) {
	return &unstructured.Unstructured{Object: value.AsValue().Unstructured().(object)}, nil
}

func (oneVersion) ConvertToVersion(in runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return in, nil
}

func (oneVersion) Default(runtime.Object) {}

func (o oneVersion) New(schema.GroupVersionKind) (runtime.Object, error) {
	return o.empty.DeepCopy(), nil
}
