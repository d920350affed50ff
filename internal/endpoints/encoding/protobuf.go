package encoding

import (
	"encoding/binary"
	"io"
	"iter"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/store/atrest"
)

const (
	protobufMagic = "k8s\x00"
	// itemsTag starts each of a list's items: field 2, length-delimited.
	itemsTag = 2<<3 | 2
)

type message interface{ Marshal() ([]byte, error) }

type protobufFormat struct{}

func (protobufFormat) fits(view, list reflect.Type) bool {
	generated := reflect.TypeFor[message]()
	return reflect.PointerTo(view).Implements(generated) && reflect.PointerTo(list).Implements(generated) &&
		list.NumField() == 3 && strings.HasPrefix(list.Field(2).Tag.Get("protobuf"), "bytes,2,rep,name=items")
}

func (protobufFormat) item(view kind.Object) ([]byte, error) { return view.(message).Marshal() }

func (protobufFormat) writeList(w bigWriter, empty runtime.Object, items iter.Seq[atrest.Bytes]) error {
	shell, err := empty.(message).Marshal()
	if err != nil {
		return err
	}
	scratch := make([]byte, 0, 1+binary.MaxVarintLen64)
	header := func(item atrest.Bytes) []byte {
		return binary.AppendUvarint(append(scratch, itemsTag), uint64(item.Len()))
	}
	size := len(shell)
	for item := range items {
		size += len(header(item)) + item.Len()
	}
	return writeEnvelope(w, empty.GetObjectKind().GroupVersionKind(), size, func(io.Writer) (int, error) {
		if err := writeAll(w, shell); err != nil {
			return 0, err
		}
		for item := range items {
			if err := writeAll(w, item.AppendTo(append(w.room(cap(scratch)+item.Len()), header(item)...))); err != nil {
				return 0, err
			}
		}
		return size, nil
	})
}

func (protobufFormat) writeObject(w io.Writer, gvk schema.GroupVersionKind, item []byte) error {
	return writeEnvelope(w, gvk, len(item), func(w io.Writer) (int, error) { return w.Write(item) })
}

func writeEnvelope(w io.Writer, gvk schema.GroupVersionKind, size int, content func(io.Writer) (int, error)) error {
	if _, err := io.WriteString(w, protobufMagic); err != nil {
		return err
	}
	envelope := runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind}}
	_, err := envelope.MarshalToWriter(w, size, content)
	return err
}
