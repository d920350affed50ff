package encoding

import (
	"io"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"

	"github.com/strata/strata/internal/kind"
)

// encodeAhead is how much of a list is encoded before any is sent, so that a
// failure there can still be told as one. The rest is encoded as it is sent.
const encodeAhead = 32 << 20

func (s *Serializer) encodeList(f *form, list runtime.Object, w io.Writer) error {
	hubs, err := meta.ExtractList(list)
	if err != nil {
		return err
	}
	now := time.Now()
	var ahead []encoded
	for size := 0; size < encodeAhead && len(ahead) < len(hubs); {
		item, err := s.cache.load(f, hubs[len(ahead)].(kind.Object), now, encodeItem)
		if err != nil {
			return err
		}
		ahead, size = append(ahead, item), size+item.size()
	}
	items := func(yield func([]byte) bool) {
		var joined []byte
		for _, item := range ahead {
			if joined = item.appendTo(joined[:0]); !yield(joined) {
				return
			}
		}
		for _, hub := range hubs[len(ahead):] {
			item, err := s.cache.load(f, hub.(kind.Object), now, encodeItem)
			if err != nil {
				// A list that merely stopped could pass for a whole one.
				klog.ErrorS(err, "Breaking off a list", "object", klog.KObj(hub.(kind.Object)))
				panic(http.ErrAbortHandler)
			}
			if joined = item.appendTo(joined[:0]); !yield(joined) {
				return
			}
		}
	}
	out := newBigWriter(w)
	defer out.release()
	if err := f.writeList(out, f.kind.EmptyViewList(list, f.gvk.Version), items); err != nil {
		return err
	}
	return out.Flush()
}
