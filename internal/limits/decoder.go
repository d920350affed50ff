package limits

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/strata/strata/internal/quantity"
)

// CheckPatched makes a serializer's decoders refuse absurd quantities in JSON.
// What a JSON patch puts where is known only once it has been applied.
func CheckPatched(serializer runtime.NegotiatedSerializer) runtime.NegotiatedSerializer {
	return checkingSerializer{serializer}
}

type checkingSerializer struct{ runtime.NegotiatedSerializer }

func (s checkingSerializer) DecoderToVersion(decoder runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return s.NegotiatedSerializer.DecoderToVersion(checkingDecoder{decoder}, version)
}

type checkingDecoder struct{ runtime.Decoder }

func (d checkingDecoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if utilyaml.IsJSONBuffer(data) {
		err := quantity.CheckJSON(data, func(probe []byte) error {
			_, _, err := d.Decoder.Decode(probe, defaults, nil)
			return err
		})
		if err != nil {
			return nil, nil, err
		}
	}
	return d.Decoder.Decode(data, defaults, into)
}
