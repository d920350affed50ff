package endpoints

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/kind"
)

// viewSerializer decodes a body at its own version, with that version's defaults.
type viewSerializer struct {
	runtime.NegotiatedSerializer
	scheme     *kind.Scheme
	mediaTypes []runtime.SerializerInfo
}

// newViewSerializer offers protobuf only if all the kinds have it: a client that
// was offered it and then gets a 406 does not fall back to JSON.
func newViewSerializer(base runtime.NegotiatedSerializer, scheme *kind.Scheme, kinds []*kind.Kind, version string) viewSerializer {
	hasProtobuf := !slices.ContainsFunc(kinds, func(k *kind.Kind) bool {
		_, ok := k.NewView(version).(runtime.ProtobufMarshaller)
		return !ok
	})
	s := viewSerializer{NegotiatedSerializer: base, scheme: scheme}
	for _, info := range base.SupportedMediaTypes() {
		if info.EncodesAsText {
			isYAML := info.MediaType == runtime.ContentTypeYAML
			info.Serializer = textSerializer{Serializer: info.Serializer, scheme: scheme, yaml: isYAML}
			info.StrictSerializer = textSerializer{Serializer: info.StrictSerializer, scheme: scheme, yaml: isYAML, strict: true}
		} else if !hasProtobuf {
			continue
		}
		s.mediaTypes = append(s.mediaTypes, info)
	}
	return s
}

func (s viewSerializer) SupportedMediaTypes() []runtime.SerializerInfo { return s.mediaTypes }

func (s viewSerializer) EncoderForVersion(encoder runtime.Encoder, target runtime.GroupVersioner) runtime.Encoder {
	if text, ok := encoder.(textSerializer); ok {
		encoder = text.Serializer
	}
	return s.NegotiatedSerializer.EncoderForVersion(encoder, target)
}

func (s viewSerializer) DecoderToVersion(decoder runtime.Decoder, target runtime.GroupVersioner) runtime.Decoder {
	if gv, ok := target.(schema.GroupVersion); ok && gv.Version == runtime.APIVersionInternal {
		return viewDecoder{decoder: decoder, defaulter: s.scheme}
	}
	return s.NegotiatedSerializer.DecoderToVersion(decoder, target)
}

type viewDecoder struct {
	decoder   runtime.Decoder
	defaulter runtime.ObjectDefaulter
}

func (d viewDecoder) Decode(data []byte, wanted *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	// A strict decoding error comes with the object.
	obj, found, err := d.decoder.Decode(data, wanted, into)
	if obj == nil || found == nil {
		return nil, found, err
	}
	if into != nil && obj != into {
		return nil, found, wrongKind(*found)
	}
	obj.GetObjectKind().SetGroupVersionKind(*found)
	d.defaulter.Default(obj)
	return obj, found, err
}

func wrongKind(found schema.GroupVersionKind) error {
	return fmt.Errorf("apiVersion %q and kind %q are not those of this URL", found.GroupVersion(), found.Kind)
}

// checkKind refuses a body of another kind that the decoder has let through.
func (c *call) checkKind(sent kind.Object) error {
	claimed, wanted := sent.GetObjectKind().GroupVersionKind().Kind, c.bodyKind().Kind
	if claimed == "" || claimed == wanted {
		return nil
	}
	return apierrors.NewInvalid(c.kind.GroupKind(), sent.GetName(), field.ErrorList{field.Invalid(field.NewPath("kind"), claimed, "must be "+wanted)})
}

// textSerializer leaves the reading of a view's JSON or YAML to its kind's Model.
type textSerializer struct {
	runtime.Serializer
	scheme       *kind.Scheme
	yaml, strict bool
}

func (s textSerializer) Decode(data []byte, wanted *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	var problems []error
	text := data
	if s.yaml {
		var err error
		if text, err = yaml.YAMLToJSONStrict(data); err != nil {
			problems = append(problems, err)
			if text, err = yaml.YAMLToJSON(data); err != nil {
				return nil, nil, err
			}
		}
	}
	k, gvk := s.scheme.Identify(into)
	if k == nil {
		// The plain serializer would read whichever kind the body claims to be.
		if claimed, err := json.DefaultMetaFactory.Interpret(text); err == nil && s.scheme.IsKind(*claimed) {
			return nil, claimed, wrongKind(*claimed)
		}
		return s.Serializer.Decode(data, wanted, into)
	}
	view, ignored, err := k.Decode(text, gvk.Version)
	claimed := &schema.GroupVersionKind{}
	if err == nil {
		*claimed = view.GetObjectKind().GroupVersionKind()
	} else if claimed, _ = json.DefaultMetaFactory.Interpret(text); claimed == nil {
		return nil, nil, err
	}
	if k.RequiresTypeMeta {
		// As in kube-apiserver, a body must say what it is, and another kind of this version is a 422: see checkKind.
		if claimed.Kind == "" || claimed.Version == "" {
			return nil, claimed, fmt.Errorf("apiVersion and kind are required: this URL takes %s %s", gvk.GroupVersion(), gvk.Kind)
		}
		gvk.Kind = claimed.Kind
	}
	if claimed.Kind != "" && claimed.Kind != gvk.Kind || !claimed.GroupVersion().Empty() && claimed.GroupVersion() != gvk.GroupVersion() {
		return nil, claimed, wrongKind(*claimed)
	}
	if err != nil {
		return nil, &gvk, err
	}
	kind.Assign(into.(kind.Object), view)
	if problems = append(problems, ignored...); s.strict && len(problems) > 0 {
		return into, &gvk, runtime.NewStrictDecodingError(problems)
	}
	return into, &gvk, nil
}
