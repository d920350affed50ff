package encoding

import (
	"io"
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"

	"github.com/strata/strata/internal/store/atrest"
)

// encodeAhead bounds the memory of the part of a list that is encoded before any is sent,
// so that a failure there can still be told as one. The rest is encoded as it is sent.
const encodeAhead = 32 << 20

func (e *encoder) encodeList(list *atrest.List, w io.Writer) error {
	f := e.forms[list.Kind]
	if f == nil || len(list.Items) == 0 || !list.Items[0].IsAsStored() {
		return e.encodeDecoded(list, w)
	}
	f.items.Use()
	ahead := make([]atrest.Bytes, 0, len(list.Items))
	for size := 0; size < encodeAhead && len(ahead) < len(list.Items); {
		item, err := list.Items[len(ahead)].Encoded(f.items)
		if err != nil {
			return err
		}
		ahead, size = append(ahead, item), size+item.Size()
	}
	items := func(yield func(atrest.Bytes) bool) {
		for _, item := range ahead {
			if !yield(item) {
				return
			}
		}
		for i := len(ahead); i < len(list.Items); i++ {
			item, err := list.Items[i].Encoded(f.items)
			if err != nil {
				// A list that merely stopped could pass for a whole one.
				klog.ErrorS(err, "Breaking off a list", "object", klog.KObj(&list.Items[i]))
				panic(http.ErrAbortHandler)
			}
			if !yield(item) {
				return
			}
		}
	}
	out := newBigWriter(w)
	defer out.release()
	if err := f.writeList(out, list.Kind.WithListMeta(list.Kind.NewViewList(f.gvk.Version), list, f.gvk.Version), items); err != nil {
		return err
	}
	return out.Flush()
}

// encodeDecoded leaves a list to the plain serializer, which needs all its hub objects at once.
func (e *encoder) encodeDecoded(list *atrest.List, w io.Writer) (err error) {
	hubs := make([]runtime.Object, len(list.Items))
	for i := range list.Items {
		if hubs[i], err = list.Items[i].Hub(); err != nil {
			return err
		}
	}
	decoded := list.Kind.WithListMeta(list.Kind.NewList(), list, runtime.APIVersionInternal)
	if err := meta.SetList(decoded, hubs); err != nil {
		return err
	}
	return e.Encoder.Encode(decoded, w)
}
