// Package watches closes the watches whose client has stopped reading.
package watches

import (
	"context"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/endpoints/responsewriter"
)

const (
	sweepInterval = 250 * time.Millisecond
	// writeTimeout is how long one write may take while the watcher's queue is full.
	// The cache does not say when it drops a watcher, but it drops only those.
	writeTimeout = 10 * time.Second
	// writeTimeoutAtShutdown holds for every watcher.
	writeTimeoutAtShutdown = 500 * time.Millisecond
	// resetTime is how long an HTTP/2 stream gets to end alone, before its whole
	// connection counts as stalled.
	resetTime = 1500 * time.Millisecond
)

// Closer closes the requests of watchers that have stopped reading. Their
// handlers are stuck in a write, and notice neither the end of the watch nor a shutdown.
type Closer struct {
	// watchers has a *watcher as each key.
	watchers sync.Map
}

type watcherKey struct{}

// watcher is one watch request.
type watcher struct {
	// progress rises as each write begins and ends, so it is odd during one.
	progress atomic.Uint64
	queue    atomic.Pointer[<-chan watch.Event]

	shuttingDown <-chan struct{}
	conn         net.Conn
	// stream is nil unless the connection is shared, and once the handler has returned.
	stream *http.ResponseController
	mu     sync.Mutex

	// The rest is the sweep's own.
	seen         uint64
	since, reset time.Time
}

// Filter puts watches under the Closer. It needs a server that uses Listener.
func (c *Closer) Filter(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		ctx := req.Context()
		info, ok := request.RequestInfoFrom(ctx)
		local, known := ctx.Value(http.LocalAddrContextKey).(connAddr)
		if !ok || !known || info.Verb != "watch" {
			next.ServeHTTP(w, req)
			return
		}
		this := &watcher{conn: local.conn}
		if signal := request.ServerShutdownSignalFrom(ctx); signal != nil {
			this.shuttingDown = signal.ShuttingDown()
		}
		if req.ProtoMajor > 1 {
			this.stream = http.NewResponseController(responsewriter.GetOriginal(w))
		}
		c.watchers.Store(this, nil)
		defer func() {
			c.watchers.Delete(this)
			this.mu.Lock()
			defer this.mu.Unlock()
			this.stream, this.conn = nil, nil
		}()
		out := &observedWriter{ResponseWriter: w, watcher: this}
		next.ServeHTTP(responsewriter.WrapForHTTP1Or2(out), req.WithContext(context.WithValue(ctx, watcherKey{}, this)))
		// The server would send the rest where nobody watches.
		out.Flush()
	})
}

// Run closes stalled watchers until ctx is done.
func (c *Closer) Run(ctx context.Context) {
	wait.Until(func() {
		for w := range c.watchers.Range {
			if w := w.(*watcher); w.stalled(time.Now()) {
				w.close(time.Now())
			}
		}
	}, sweepInterval, ctx.Done())
}

// NoteQueue shows the Closer how far a request is behind its events.
func NoteQueue(ctx context.Context, events watch.Interface) {
	if w, ok := ctx.Value(watcherKey{}).(*watcher); ok {
		w.queue.Store(new(events.ResultChan()))
	}
}

func (w *watcher) stalled(now time.Time) bool {
	if progress := w.progress.Load(); progress != w.seen || progress%2 == 0 {
		w.seen, w.since = progress, now
		return false
	}
	select {
	case <-w.shuttingDown:
		return now.Sub(w.since) >= writeTimeoutAtShutdown
	default:
		queue := w.queue.Load()
		return queue != nil && len(*queue) == cap(*queue) && now.Sub(w.since) >= writeTimeout
	}
}

func (w *watcher) close(now time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.stream != nil && w.reset.IsZero():
		w.reset = now
		_ = w.stream.SetWriteDeadline(now.Add(-time.Second))
	case w.conn != nil && now.Sub(w.reset) >= resetTime:
		// Closing TLS would wait for the client to read the farewell.
		_ = w.conn.Close()
	}
}
