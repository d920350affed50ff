// Package encoding makes answers cheap. It converts and encodes a stored object once
// for each version and media type, builds gets, lists and watch events from those
// bytes, and sends them in big writes.
package encoding

import (
	"io"
	"iter"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/store/atrest"
)

// format is a media type in which an answer can be put together from encoded items.
type format interface {
	// fits reports whether the Go types of a version have the usual layout.
	fits(view, list reflect.Type) bool
	// item encodes a view as it stands in a list.
	item(view kind.Object) ([]byte, error)
	// writeList writes the view list empty as if it held the items. It may go through them twice.
	writeList(w bigWriter, empty runtime.Object, items iter.Seq[atrest.Bytes]) error
	// writeObject writes an item as an object of its own.
	writeObject(w io.Writer, gvk schema.GroupVersionKind, item []byte) error
}

// form is a kind at one version in one format.
type form struct {
	format
	gvk   schema.GroupVersionKind
	items *atrest.Form
}

// target is what the handlers ask an encoder for.
type target struct {
	encoder runtime.Identifier
	version schema.GroupVersion
}

// Serializer encodes stored objects, with the same bytes that the plain serializer gives their hub objects.
type Serializer struct {
	runtime.NegotiatedSerializer
	budget             *atrest.Budget
	json, indentedJSON runtime.Identifier
	forms              map[target]map[*kind.Kind]*form
	// rows has the forms of the rows in tables.
	rows map[schema.GroupVersionKind]*atrest.Form
	// metadata has the forms from which a request for metadata alone is answered.
	metadata map[*kind.Kind]*atrest.Form
}

// NewSerializer returns a serializer that keeps up to budget bytes of encoded
// objects. With no budget it decodes each object, and leaves the rest to plain.
func NewSerializer(plain runtime.NegotiatedSerializer, catalog *kind.Catalog, budget int64) *Serializer {
	s := &Serializer{
		NegotiatedSerializer: plain, budget: atrest.NewBudget(budget),
		forms: map[target]map[*kind.Kind]*form{}, rows: map[schema.GroupVersionKind]*atrest.Form{}, metadata: map[*kind.Kind]*atrest.Form{},
	}
	if budget == 0 {
		return s
	}
	for _, k := range catalog.Kinds {
		s.metadata[k] = atrest.NewForm(s.budget, encodeMetadata)
		for _, version := range k.Versions {
			s.rows[k.GroupVersion(version.Name).WithKind(k.Name)] = s.formOfHubs(func(hub kind.Object) ([]byte, error) {
				return encodeRow(version.Table, hub)
			})
		}
	}
	for _, info := range plain.SupportedMediaTypes() {
		switch id := info.Serializer.Identifier(); info.MediaType {
		case runtime.ContentTypeJSON:
			s.json, s.indentedJSON = id, info.PrettySerializer.Identifier()
			s.addForms(catalog, id, jsonFormat{})
		case runtime.ContentTypeProtobuf:
			s.addForms(catalog, id, protobufFormat{})
		}
	}
	return s
}

func (s *Serializer) formOfHubs(encode func(hub kind.Object) ([]byte, error)) *atrest.Form {
	return atrest.NewForm(s.budget, func(obj *atrest.Object) ([]byte, error) {
		hub, err := obj.Hub()
		if err != nil {
			return nil, err
		}
		return encode(hub)
	})
}

func (s *Serializer) addForms(catalog *kind.Catalog, encoder runtime.Identifier, as format) {
	for _, k := range catalog.Kinds {
		for _, version := range k.VersionNames() {
			gv := k.GroupVersion(version)
			if !as.fits(reflect.TypeOf(k.NewView(version)).Elem(), reflect.TypeOf(k.NewViewList(version)).Elem()) {
				continue
			}
			to := target{encoder, gv}
			if s.forms[to] == nil {
				s.forms[to] = map[*kind.Kind]*form{}
			}
			s.forms[to][k] = &form{format: as, gvk: gv.WithKind(k.Name), items: s.formOfHubs(func(hub kind.Object) ([]byte, error) {
				view, err := k.View(hub, version)
				if err != nil {
					return nil, err
				}
				view.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
				return as.item(view)
			})}
		}
	}
}

// EncoderForVersion returns an encoder that also takes stored objects and their lists.
func (s *Serializer) EncoderForVersion(base runtime.Encoder, versioner runtime.GroupVersioner) runtime.Encoder {
	gv, _ := versioner.(schema.GroupVersion)
	plain := s.NegotiatedSerializer.EncoderForVersion(base, versioner)
	if id := base.Identifier(); id != s.indentedJSON {
		return &encoder{Encoder: plain, forms: s.forms[target{id, gv}], isJSON: id == s.json}
	}
	return indentingEncoder{&encoder{Encoder: plain, forms: s.forms[target{s.json, gv}]}}
}

type encoder struct {
	runtime.Encoder
	forms  map[*kind.Kind]*form
	isJSON bool
}

func (e *encoder) Encode(obj runtime.Object, w io.Writer) error {
	switch obj := obj.(type) {
	case *atrest.Object:
		return e.encodeObject(obj, w)
	case *atrest.List:
		return e.encodeList(obj, w)
	case *metav1.WatchEvent:
		if e.isJSON {
			return writeJSONEvent(w, obj)
		}
	}
	return e.Encoder.Encode(obj, w)
}

func (e *encoder) encodeObject(obj *atrest.Object, w io.Writer) error {
	f := e.forms[obj.Kind()]
	if f == nil || !obj.IsAsStored() {
		hub, err := obj.Hub()
		if err != nil {
			return err
		}
		return e.Encoder.Encode(hub, w)
	}
	item, err := obj.Encoded(f.items.Use())
	if err != nil {
		return err
	}
	text := getBuffer()
	defer putBuffer(text)
	text.Grow(item.Len())
	return f.writeObject(w, f.gvk, item.AppendTo(text.AvailableBuffer()))
}
