package bundledetcd

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/strata/strata/internal/etcd/embedded"
)

const (
	handshakeTimeout = 10 * time.Second
	// leaderTimeout outlasts an ordinary election.
	leaderTimeout      = 5 * time.Second
	leaderPollInterval = 100 * time.Millisecond
)

// clientProxy passes the connections of clients that have a valid certificate on to etcd's socket.
type clientProxy struct {
	etcd        *embedded.Etcd
	credentials *credentials
	log         *slog.Logger
}

// run keeps the port open only while this member is part of a quorum. A closed port sends its clients to the
// other members, and fails the pod's readiness probe. The port closes for good when ctx ends, and the
// connections that are open then last until the context connections ends.
func (g clientProxy) run(ctx, connections context.Context, address string) error {
	for {
		err := wait.PollUntilContextCancel(ctx, leaderPollInterval, true, func(context.Context) (bool, error) { return g.etcd.HasLeader(), nil })
		if err != nil {
			return err
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		open, shut := context.WithCancel(connections)
		go g.serve(open, listener)
		g.log.Info("Ready", "address", listener.Addr().String())
		err = g.awaitLostQuorum(ctx)
		_ = listener.Close()
		if err != nil {
			context.AfterFunc(connections, shut)
			return err
		}
		shut()
		g.log.Warn("Not ready: this member reaches neither of the others")
	}
}

func (g clientProxy) awaitLostQuorum(ctx context.Context) error {
	lastLed := time.Now()
	return wait.PollUntilContextCancel(ctx, leaderPollInterval, false, func(context.Context) (bool, error) {
		if g.etcd.HasLeader() {
			lastLed = time.Now()
		}
		return time.Since(lastLed) > leaderTimeout, nil
	})
}

func (g clientProxy) serve(ctx context.Context, listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			g.log.Warn("Cannot accept a connection", "err", err)
			time.Sleep(time.Second)
			continue
		}
		go g.forward(ctx, tls.Server(conn, g.credentials.tls("h2")))
	}
}

func (g clientProxy) forward(ctx context.Context, client *tls.Conn) {
	defer func() { _ = client.Close() }()
	handshake, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if client.HandshakeContext(handshake) != nil {
		return
	}
	etcd, err := net.Dial("unix", strings.TrimPrefix(g.etcd.Endpoint(), "unix://"))
	if err != nil {
		g.log.Warn("Cannot reach etcd's socket", "err", err)
		return
	}
	// Open watches would otherwise hold up a shutdown.
	defer context.AfterFunc(ctx, func() { _ = etcd.Close() })()
	go func() {
		_, _ = io.Copy(etcd, client)
		_ = etcd.Close()
	}()
	_, _ = io.Copy(client, etcd)
}
