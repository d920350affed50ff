package watchcache

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/upstream"
)

const (
	// A history holds about historyBytes as stored, but never fewer than minEvents.
	historyBytes = 64 << 20
	minEvents    = 100
	// A history is cut in so many steps, as each takes the cache's lock.
	historySteps = 8
)

// history bounds the events that a watch cache keeps. The cache itself counts
// them, whatever they weigh, and drops none while it has room for more.
type history struct {
	mu sync.Mutex
	// events is nil until the cache is made, and if it cannot be reached.
	events *upstream.EventRing
	// bytes have arrived since the last step.
	bytes int
	// ends are where the events ended at the latest steps, the oldest first.
	ends []int
}

func (h *history) bound(events *upstream.EventRing) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.events = events
}

// add is for an event that is on its way to the cache.
func (h *history) add(bytes int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.bytes += bytes; h.bytes < historyBytes/historySteps || h.events == nil {
		return
	}
	h.events.Lock()
	defer h.events.Unlock()
	end := h.events.End()
	if h.bytes, h.ends = 0, append(h.ends, end); len(h.ends) == historySteps {
		h.events.DropBefore(min(h.ends[0], end-minEvents))
		h.ends = h.ends[1:]
	}
}

// countingCodec decodes the events of etcd's watch, and tells the history of each.
type countingCodec struct {
	runtime.Codec
	history *history
}

func (c countingCodec) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	c.history.add(len(data))
	return c.Codec.Decode(data, defaults, into)
}
