package encoding

import "github.com/strata/strata/internal/store/atrest"

// LoadMetadata fills in all of an object's metadata, without decoding the object again for each request.
func (s *Serializer) LoadMetadata(obj *atrest.Object) error {
	form := s.metadata[obj.Kind()]
	if form == nil || !obj.IsAsStored() {
		return obj.LoadMetadata()
	}
	encoded, err := obj.Encoded(form.Use())
	if err != nil {
		return err
	}
	obj.Reset()
	return obj.Unmarshal(encoded.AppendTo(nil))
}

// encodeMetadata uses protobuf, which is the quickest to decode.
func encodeMetadata(obj *atrest.Object) ([]byte, error) {
	if err := obj.LoadMetadata(); err != nil {
		return nil, err
	}
	return obj.Marshal()
}
