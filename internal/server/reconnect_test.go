package server_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
)

// etcdRelay passes connections on to an etcd, and notes when it could not.
type etcdRelay struct {
	mu       sync.Mutex
	open     int
	refusals []time.Time
}

func (r *etcdRelay) serve(listener net.Listener, socket string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go r.pass(client, socket)
	}
}

func (r *etcdRelay) pass(client net.Conn, socket string) {
	defer func() { _ = client.Close() }()
	etcd, err := net.Dial("unix", socket)
	if err != nil {
		r.locked(func() { r.refusals = append(r.refusals, time.Now()) })
		return
	}
	r.locked(func() { r.open++ })
	defer r.locked(func() { r.open-- })
	go func() {
		_, _ = io.Copy(etcd, client)
		_ = etcd.Close()
	}()
	_, _ = io.Copy(client, etcd)
}

func (r *etcdRelay) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func TestWritesResumeAsSoonAsEtcdIsBack(t *testing.T) {
	t.Parallel()
	etcd, relay := servertest.StartEtcd(t), &etcdRelay{}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go relay.serve(listener, strings.TrimPrefix(etcd.Endpoint, "unix://"))
	s := servertest.Start(t, pooltest.API(), "--etcd-servers=http://"+listener.Addr().String())
	expect(t, s, create("before", "image"), http.StatusCreated)
	// Readiness speaks for the requests only if they all share its connection.
	servertest.Eventually(t, func() (err error) {
		relay.locked(func() {
			if relay.open != 1 {
				err = fmt.Errorf("the server has %d connections to etcd", relay.open)
			}
		})
		return err
	})

	etcd.Stop()
	// With gRPC's own backoff the pause before this attempt would be at least 8 s, and grow from there.
	const attempt = 8
	var pause time.Duration
	servertest.Eventually(t, func() (err error) {
		relay.locked(func() {
			if len(relay.refusals) < attempt {
				err = fmt.Errorf("the server has tried to connect %d times", len(relay.refusals))
				return
			}
			pause = relay.refusals[attempt-1].Sub(relay.refusals[attempt-2])
		})
		return err
	})
	if pause > 5*time.Second {
		t.Errorf("the server paused for %s between attempts to connect", pause)
	}
	expect(t, s, get("/readyz"), http.StatusInternalServerError)

	etcd.Start()
	await(t, s, get("/readyz"), http.StatusOK)
	expect(t, s, create("after", "image"), http.StatusCreated)
}
