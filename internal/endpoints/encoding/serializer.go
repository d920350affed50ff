package encoding

import (
	"io"
	"iter"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/kind"
)

// format is a media type in which an answer can be put together from encoded items.
type format interface {
	// fits reports whether the Go types of a version have the usual layout.
	fits(view, list reflect.Type) bool
	// item encodes a view as it stands in a list.
	item(view kind.Object) ([]byte, error)
	// writeList writes the view list empty as if it held the items. It may go
	// through them twice, and each lasts only until the next.
	writeList(w io.Writer, empty runtime.Object, items iter.Seq[[]byte]) error
	// writeObject writes an item as an object of its own.
	writeObject(w io.Writer, gvk schema.GroupVersionKind, item []byte) error
}

// form is a kind at one version in one format.
type form struct {
	format
	kind *kind.Kind
	gvk  schema.GroupVersionKind
}

// target is what the handlers ask an encoder for.
type target struct {
	encoder runtime.Identifier
	version schema.GroupVersion
}

// Serializer gives the same bytes as the plain one that it wraps.
//
// A name, UID and resourceVersion identify the content only of an object as it
// was read from storage. The items of a hub list are such, even in the answer to
// a dry run. A single object is not, unless MarkInitialEvents has vouched for it.
type Serializer struct {
	runtime.NegotiatedSerializer
	scheme *kind.Scheme
	cache  *cache
	json   runtime.Identifier
	forms  map[target]map[*kind.Kind]*form
	// metadata and cells have the forms that the rows of tables hold.
	metadata map[*kind.Kind]*form
	cells    map[schema.GroupVersionKind]*form
}

// NewSerializer returns a serializer that keeps up to budget bytes of encoded
// objects. With no budget it leaves everything to plain.
func NewSerializer(plain runtime.NegotiatedSerializer, catalog *kind.Catalog, budget int64) *Serializer {
	s := &Serializer{
		NegotiatedSerializer: plain, scheme: catalog.Scheme, cache: newCache(budget),
		forms: map[target]map[*kind.Kind]*form{}, metadata: map[*kind.Kind]*form{}, cells: map[schema.GroupVersionKind]*form{},
	}
	if budget == 0 {
		return s
	}
	for _, k := range catalog.Kinds {
		s.metadata[k] = &form{kind: k, gvk: metav1.SchemeGroupVersion.WithKind("PartialObjectMetadata")}
		for _, version := range k.VersionNames() {
			gvk := k.GroupVersion(version).WithKind(k.Name)
			s.cells[gvk] = &form{kind: k, gvk: gvk}
		}
	}
	for _, info := range plain.SupportedMediaTypes() {
		switch id := info.Serializer.Identifier(); info.MediaType {
		case runtime.ContentTypeJSON:
			s.json = id
			s.addForms(catalog, id, jsonFormat{})
		case runtime.ContentTypeProtobuf:
			s.addForms(catalog, id, protobufFormat{})
		}
	}
	return s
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
			s.forms[to][k] = &form{format: as, kind: k, gvk: gv.WithKind(k.Name)}
		}
	}
}

// EncoderForVersion returns an encoder that uses the cache where it can.
func (s *Serializer) EncoderForVersion(base runtime.Encoder, versioner runtime.GroupVersioner) runtime.Encoder {
	plain := s.NegotiatedSerializer.EncoderForVersion(base, versioner)
	gv, _ := versioner.(schema.GroupVersion)
	forms := s.forms[target{base.Identifier(), gv}]
	if forms == nil {
		return plain
	}
	return &encoder{Encoder: plain, owner: s, forms: forms, isJSON: base.Identifier() == s.json}
}

type encoder struct {
	runtime.Encoder
	owner  *Serializer
	forms  map[*kind.Kind]*form
	isJSON bool
}

func (e *encoder) Encode(obj runtime.Object, w io.Writer) error {
	if event, ok := obj.(*metav1.WatchEvent); ok && e.isJSON {
		return writeJSONEvent(w, event)
	}
	k, gvk := e.owner.scheme.Identify(obj)
	f := e.forms[k]
	if f == nil || gvk.Version != runtime.APIVersionInternal {
		return e.Encoder.Encode(obj, w)
	}
	if hub, single := obj.(kind.Object); single && isMarked(hub) {
		item, err := e.owner.cache.load(f, hub, time.Now(), encodeItem)
		if err != nil {
			return err
		}
		joined := getBuffer()
		defer putBuffer(joined)
		joined.Grow(item.size())
		return f.writeObject(w, f.gvk, item.appendTo(joined.AvailableBuffer()))
	} else if single || meta.LenList(obj) == 0 {
		return e.Encoder.Encode(obj, w)
	}
	return e.owner.encodeList(f, obj, w)
}

func encodeItem(f *form, hub kind.Object) ([]byte, error) {
	// hub shares its parts with the watch cache, and even encoding writes to
	// some: a Quantity remembers its text.
	view, err := f.kind.View(hub.DeepCopyObject().(kind.Object), f.gvk.Version)
	if err != nil {
		return nil, err
	}
	view.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	return f.item(view)
}
