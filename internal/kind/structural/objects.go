package structural

import (
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/jsontree"
)

// Hub is a whole object. Its metadata is typed, and its body never changes,
// so that a copy costs no more than the metadata.
type Hub struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	Body Body
}

// View is an object at one version.
type View struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	Body Body
}

// Body is all of an object but its type and metadata.
type Body struct {
	version *version
	// A view has content, and a hub has whole. With neither, the body is empty.
	content convert.Content
	whole   *convert.Whole
}

// The store and admission compare objects with equality.Semantic, which cannot look into a Body.
func init() {
	if err := equality.Semantic.AddFunc(sameBody); err != nil {
		panic(err)
	}
}

func sameBody(a, b Body) bool {
	if a.whole != nil && b.whole != nil {
		return a.whole.SameSpec(b.whole) && a.whole.SameStatus(b.whole)
	}
	return a.whole == b.whole && a.version == b.version && maps.EqualFunc(a.content, b.content, jsontree.Equal)
}

// Describe implements kind.SelfDescribing.
func (h *Hub) Describe() schema.GroupVersionKind {
	return h.Body.version.gvk.GroupKind().WithVersion(runtime.APIVersionInternal)
}

// DeepCopyObject implements runtime.Object.
func (h *Hub) DeepCopyObject() runtime.Object {
	return &Hub{TypeMeta: h.TypeMeta, ObjectMeta: *h.DeepCopy(), Body: h.Body}
}

// Describe implements kind.SelfDescribing.
func (v *View) Describe() schema.GroupVersionKind { return v.Body.version.gvk }

// DeepCopyObject implements runtime.Object.
func (v *View) DeepCopyObject() runtime.Object {
	duplicate := &View{TypeMeta: v.TypeMeta, ObjectMeta: *v.DeepCopy(), Body: v.Body}
	duplicate.Body.content = runtime.DeepCopyJSON(v.Body.content)
	return duplicate
}

// MarshalJSON always writes the kind and apiVersion, which a CRD's list items have too.
func (v *View) MarshalJSON() ([]byte, error) {
	metadata, err := json.Marshal(&v.ObjectMeta)
	if err != nil {
		return nil, err
	}
	content, err := json.Marshal(v.Body.content)
	if err != nil {
		return nil, err
	}
	header := v.Body.version.header
	out := make([]byte, 0, len(header)+len(metadata)+len(content)+1)
	out = append(append(out, header...), metadata...)
	if len(v.Body.content) == 0 {
		return append(out, '}'), nil
	}
	return append(append(out, ','), content[len("{"):]...), nil
}

// UnmarshalJSON fills a view that NewView made.
func (v *View) UnmarshalJSON(data []byte) error {
	decoded, _, err := v.Body.version.decode(data)
	if err == nil {
		*v = *decoded
	}
	return err
}

// List is a list of Hub or of View.
type List[T Hub | View] struct {
	metav1.TypeMeta `json:",inline"`
	ListMeta        `json:"metadata,omitempty"`
	Items           []T `json:"items"`
}

// ListMeta also remembers a list's kind, which its TypeMeta may lose.
type ListMeta struct {
	metav1.ListMeta `json:",inline"`
	Of              schema.GroupVersionKind `json:"-"`
	// Continue is written even if it is empty, as in a CRD's list. Scripts that page rely on that.
	Continue string `json:"continue"`
}

// GetContinue is part of metav1.ListInterface.
func (m *ListMeta) GetContinue() string { return m.Continue }

// SetContinue is part of metav1.ListInterface.
func (m *ListMeta) SetContinue(token string) { m.Continue = token }

// GetListMeta implements metav1.ListMetaAccessor.
func (m *ListMeta) GetListMeta() metav1.ListInterface { return m }

// Describe implements kind.SelfDescribing.
func (l *List[T]) Describe() schema.GroupVersionKind { return l.Of }

// DeepCopyObject implements runtime.Object.
func (l *List[T]) DeepCopyObject() runtime.Object {
	duplicate := &List[T]{TypeMeta: l.TypeMeta, ListMeta: ListMeta{*l.DeepCopy(), l.Of, l.Continue}, Items: make([]T, len(l.Items))}
	for i := range l.Items {
		duplicate.Items[i] = *any(any(&l.Items[i]).(runtime.Object).DeepCopyObject()).(*T)
	}
	return duplicate
}

func (m *Model) New() kind.Object {
	return &Hub{Body: Body{version: m.versions[m.kind.StorageVersion]}}
}

func (m *Model) NewView(version string) kind.Object {
	return &View{Body: Body{version: m.versions[version]}}
}

func (m *Model) NewList() runtime.Object {
	return &List[Hub]{ListMeta: ListMeta{Of: m.kind.GroupVersion(runtime.APIVersionInternal).WithKind(m.kind.ListName)}}
}

func (m *Model) NewViewList(version string) runtime.Object {
	return &List[View]{ListMeta: ListMeta{Of: m.kind.GroupVersion(version).WithKind(m.kind.ListName)}}
}

func (m *Model) SameSpec(a, b kind.Object) bool {
	return m.same(a, b, (*convert.Whole).SameSpec, func(name string) bool { return name != statusField })
}

func (m *Model) SameStatus(a, b kind.Object) bool {
	return m.same(a, b, (*convert.Whole).SameStatus, func(name string) bool { return name == statusField })
}

const statusField = "status"

// same compares two hubs by wholes, or two views by the top-level fields that count.
func (m *Model) same(a, b kind.Object, wholes func(a, b *convert.Whole) bool, counts func(name string) bool) bool {
	if _, ok := a.(*Hub); ok {
		return wholes(wholeOf(a), wholeOf(b))
	}
	left, right := a.(*View).Body.content, b.(*View).Body.content
	return !slices.ContainsFunc(jsontree.Names(left, right), func(name string) bool {
		x, inLeft := left[name]
		y, inRight := right[name]
		return counts(name) && (inLeft != inRight || !jsontree.Equal(x, y))
	})
}
