package encoding

import (
	"bytes"
	"net/http"
	"sync"
	"time"

	"k8s.io/apiserver/pkg/endpoints/responsewriter"
)

// flushInterval is the least time between two flushes of one watch, and so the
// most that an event is held back. An event on a quiet watch goes out at once.
const flushInterval = 20 * time.Millisecond

// serveWatch does not compress: that is work for each watcher, and would go on
// for every event after the initial ones.
func serveWatch(next http.Handler, b *batcher, req *http.Request) {
	defer b.finish()
	next.ServeHTTP(responsewriter.WrapForHTTP1Or2(b), uncompressed(req))
}

// batcher sends the events of a busy watch in batches. A flush for each event
// and watcher costs more than the write itself.
type batcher struct {
	http.ResponseWriter
	flusher http.Flusher

	// mu is held while writing, so a client that does not read still stops its handler.
	mu sync.Mutex
	// pending is nil when empty: an idle watch holds no buffer.
	pending *bytes.Buffer
	err     error
	// next is the earliest time for a flush, and timer is set while one waits for it.
	next  time.Time
	timer *time.Timer
	// unflushed is set from a write until the flush that follows it.
	unflushed, finished bool
}

func (b *batcher) Unwrap() http.ResponseWriter { return b.ResponseWriter }

func (b *batcher) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.pending == nil {
		b.pending = getBuffer()
	}
	b.pending.Write(p)
	b.unflushed = true
	if b.pending.Len() >= bigWrite {
		b.send()
	}
	if b.err != nil {
		return 0, b.err
	}
	return len(p), nil
}

func (b *batcher) Flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.timer != nil {
		return
	}
	if wait := time.Until(b.next); wait > 0 {
		b.timer = time.AfterFunc(wait, b.flushLate)
		return
	}
	b.flush()
}

func (b *batcher) flushLate() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.timer = nil
	if !b.finished {
		b.flush()
	}
}

func (b *batcher) flush() {
	b.send()
	b.flusher.Flush()
	// Flushing the headers must not delay the first event.
	if b.unflushed {
		b.next, b.unflushed = time.Now().Add(flushInterval), false
	}
}

func (b *batcher) send() {
	if b.pending == nil {
		return
	}
	if b.err == nil {
		_, b.err = b.ResponseWriter.Write(b.pending.Bytes())
	}
	putBuffer(b.pending)
	b.pending = nil
}

// finish sends what is left. The writer may not be touched once its handler has returned.
func (b *batcher) finish() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.finished = true
	b.send()
}
