package kind

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/versioning"
)

// Codecs returns the serializers of a server.
func (s *Scheme) Codecs() Codecs {
	return Codecs{scheme: s, CodecFactory: serializer.NewCodecFactory(s.Scheme,
		serializer.WithStreamingCollectionEncodingToJSON(), serializer.WithStreamingCollectionEncodingToProtobuf())}
}

// Codecs is a CodecFactory that also encodes the objects of kinds without Go types.
type Codecs struct {
	serializer.CodecFactory
	scheme *Scheme
}

// EncoderForVersion returns an encoder that shows hub objects and lists at a version.
func (c Codecs) EncoderForVersion(encoder runtime.Encoder, target runtime.GroupVersioner) runtime.Encoder {
	return versioning.NewCodec(encoder, nil, c.scheme, c.scheme, c.scheme, c.scheme, target, nil, c.scheme.Name())
}
