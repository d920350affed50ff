package endpoints

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/quantity"
)

// The generic handlers would convert a request's object to the hub and track its
// fields before any of our code sees it. Both need the stored object's hidden
// fields, so the types here make the handlers pass the object through as sent.

// viewSerializer decodes a body at its own version, with that version's defaults.
type viewSerializer struct {
	runtime.NegotiatedSerializer
	defaulter  runtime.ObjectDefaulter
	mediaTypes []runtime.SerializerInfo
}

// newViewSerializer offers protobuf only if all the kinds have it: a client that
// was offered it and then gets a 406 does not fall back to JSON.
func newViewSerializer(base runtime.NegotiatedSerializer, defaulter runtime.ObjectDefaulter, kinds []*kind.Kind, version string) viewSerializer {
	lacksProtobuf := slices.ContainsFunc(kinds, func(k *kind.Kind) bool {
		_, ok := k.NewView(version).(runtime.ProtobufMarshaller)
		return !ok
	})
	mediaTypes := slices.DeleteFunc(slices.Clone(base.SupportedMediaTypes()), func(info runtime.SerializerInfo) bool {
		return lacksProtobuf && info.MediaType == runtime.ContentTypeProtobuf
	})
	return viewSerializer{NegotiatedSerializer: base, defaulter: defaulter, mediaTypes: mediaTypes}
}

func (s viewSerializer) SupportedMediaTypes() []runtime.SerializerInfo { return s.mediaTypes }

func (s viewSerializer) DecoderToVersion(decoder runtime.Decoder, target runtime.GroupVersioner) runtime.Decoder {
	if gv, ok := target.(schema.GroupVersion); ok && gv.Version == runtime.APIVersionInternal {
		return viewDecoder{decoder: decoder, defaulter: s.defaulter}
	}
	return s.NegotiatedSerializer.DecoderToVersion(decoder, target)
}

type viewDecoder struct {
	decoder   runtime.Decoder
	defaulter runtime.ObjectDefaulter
}

func (d viewDecoder) Decode(data []byte, wanted *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	// Bodies have been checked, but what a JSON patch puts where shows only now.
	if utilyaml.IsJSONBuffer(data) {
		err := quantity.CheckJSON(data, func(probe []byte) error {
			_, _, err := d.decoder.Decode(probe, wanted, nil)
			return err
		})
		if err != nil {
			return nil, nil, err
		}
	}
	// A strict decoding error comes with the object.
	obj, found, err := d.decoder.Decode(data, wanted, into)
	if obj == nil || found == nil {
		return nil, found, err
	}
	if into != nil && obj != into {
		return nil, found, fmt.Errorf("apiVersion %q and kind %q are not those of this URL", found.GroupVersion(), found.Kind)
	}
	obj.GetObjectKind().SetGroupVersionKind(*found)
	d.defaulter.Default(obj)
	return obj, found, err
}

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
