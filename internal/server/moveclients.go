package server

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	genericapiserver "k8s.io/apiserver/pkg/server"
)

const (
	// lullLength is how long no request must have arrived for a moment to count as quiet.
	lullLength = 250 * time.Millisecond
	// lullTimeout is the longest that a request waits for such a moment.
	lullTimeout = time.Second
)

// moveClientsAtStop uses the second half of the shutdown delay to move clients.
// The first half is for the Service to drop this server.
func (s *instance) moveClientsAtStop(stop context.Context) {
	delay, buildChain := s.config.ShutdownDelayDuration, s.config.BuildHandlerChainFunc
	if delay == 0 {
		return
	}
	// Behind the filters, a request that is held counts as under way, and the shutdown waits for it.
	s.config.BuildHandlerChainFunc = func(handler http.Handler, config *genericapiserver.Config) http.Handler {
		mover := &clientMover{next: handler}
		context.AfterFunc(stop, func() { time.AfterFunc(delay/2, func() { mover.moving.Store(true) }) })
		return buildChain(mover, config)
	}
}

// clientMover sends the clients of a server that is stopping to the other servers.
//
// An HTTP/2 server ends a connection with a GOAWAY frame, and drops a request that
// crosses that frame on the wire. The proxy in kube-apiserver cannot repeat one that
// has a body, and answers 503. So each request is held until no more arrive, when every
// busy client is waiting for an answer, and the frame goes out ahead of that answer.
type clientMover struct {
	next http.Handler
	// moving is set once the Service leads new connections elsewhere.
	moving   atomic.Bool
	arrivals atomic.Uint64
}

func (m *clientMover) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if m.moving.Load() && r.ProtoMajor == 2 {
		m.awaitLull()
		w.Header().Set("Connection", "close")
	}
	m.next.ServeHTTP(w, r)
}

func (m *clientMover) awaitLull() {
	seen := m.arrivals.Add(1)
	for range lullTimeout / lullLength {
		time.Sleep(lullLength)
		now := m.arrivals.Load()
		if now == seen {
			return
		}
		seen = now
	}
}
