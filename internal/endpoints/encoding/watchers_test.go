package encoding_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
)

func createPool(c client, namespace string, padding int) {
	c.send(http.MethodPost, poolsAt("v1alpha1", namespace), asJSON, fmt.Appendf(nil,
		`{"apiVersion": "workloads.strata.dev/v1alpha1", "kind": "WorkerPool", "metadata": {"name": "pool", "annotations": {"step": "0", "padding": %q}}, "spec": {"image": "a"}}`,
		strings.Repeat("x", padding)))
}

func writeStep(c client, namespace string, step int) {
	c.send(http.MethodPatch, poolsAt("v1", namespace)+"/pool", asJSON, fmt.Appendf(nil, `{"metadata": {"annotations": {"step": "%d"}}}`, step))
}

type watcher struct {
	*bufio.Reader
	body    io.Closer
	version string
}

func startWatcher(t *testing.T, c client, version, namespace string) watcher {
	// Only the wait for each event is bounded: the whole watch lasts as long as its test.
	c.http = &http.Client{Transport: c.http.Transport}
	body := c.open(http.MethodGet, poolsAt(version, namespace)+"?watch=true", asJSON, nil).Body
	t.Cleanup(func() { _ = body.Close() })
	return watcher{bufio.NewReader(body), body, version}
}

// next returns an error if the watch has ended, and fails on any event but the given step.
func (w watcher) next(t *testing.T, step int) error {
	t.Helper()
	defer time.AfterFunc(servertest.WaitTimeout, func() { _ = w.body.Close() }).Stop()
	event, err := w.ReadBytes('\n')
	if err == nil && (!bytes.Contains(event, fmt.Appendf(nil, `"step":"%d"`, step)) ||
		!bytes.Contains(event, []byte(`{"kind":"WorkerPool","apiVersion":"workloads.strata.dev/`+w.version+`"`))) {
		t.Fatalf("want step %d at %s, got %.300s", step, w.version, event)
	}
	return err
}

func TestWatchers(t *testing.T) {
	server := servertest.Start(t, pooltest.API())

	t.Run("a thousand each get every event in order", func(t *testing.T) {
		c := newClient(t, server.Config)
		createPool(c, "many", 0)
		var watchers []watcher
		for i := range 1000 {
			watchers = append(watchers, startWatcher(t, c, versions[i%len(versions)], "many"))
		}
		const steps = 10
		for step := 1; step <= steps; step++ {
			writeStep(c, "many", step)
		}
		for i, w := range watchers {
			for step := range steps + 1 {
				if err := w.next(t, step); err != nil {
					t.Fatalf("watcher %d, step %d: %v", i, step, err)
				}
			}
		}
	})

	t.Run("one that does not read holds up nobody, and misses nothing until it is cut off", func(t *testing.T) {
		c := newClient(t, server.Config)
		createPool(c, "slow", 100<<10)
		// HTTP/1.1 and a small socket buffer make the server's writes block early.
		config := rest.CopyConfig(server.Config)
		config.NextProtos = []string{"http/1.1"}
		config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := (&net.Dialer{}).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return conn, conn.(*net.TCPConn).SetReadBuffer(128 << 10)
		}
		slow, quick := startWatcher(t, newClient(t, config), "v1", "slow"), startWatcher(t, c, "v1beta1", "slow")
		const steps = 160
		for step := range steps {
			if err := quick.next(t, step); err != nil {
				t.Fatalf("step %d: %v", step, err)
			}
			writeStep(c, "slow", step+1)
		}
		for step := range steps {
			if err := slow.next(t, step); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
				return
			} else if err != nil {
				t.Fatal(err)
			}
		}
		t.Error("the server kept every event for a watcher that did not read")
	})
}
