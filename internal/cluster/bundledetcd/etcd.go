// Package bundledetcd is the etcd that the manifests include when they are given
// none. It is a standalone data folder's etcd, which listens only on a private
// socket, behind a port that admits only holders of a certificate from a Secret.
// It makes that certificate itself, so the manifests hold no key.
package bundledetcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/strata/strata/internal/cluster/certsecret"
	"github.com/strata/strata/internal/storage/embedded"
)

const handshakeTimeout = 10 * time.Second

// Config says where the etcd keeps its data and certificate, and where it listens.
type Config struct {
	DataDir string
	Quota   int64
	Address string
	Keeper  certsecret.Keeper
	Log     *slog.Logger
}

// Run serves until ctx is done.
func Run(ctx context.Context, c Config) error {
	bundle, err := c.Keeper.Ensure(ctx)
	if err != nil {
		return err
	}
	gate := &gate{log: c.Log}
	if err := gate.trust(bundle); err != nil {
		return err
	}
	folder, err := embedded.Open(c.DataDir)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	etcd, err := folder.StartEtcd(ctx, c.Quota, c.Log)
	if err != nil {
		return err
	}
	defer etcd.Close()
	gate.socket = strings.TrimPrefix(etcd.Endpoint(), "unix://")

	listener, err := net.Listen("tcp", c.Address)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go c.Keeper.Run(ctx, func(bundle certsecret.Bundle) {
		if err := gate.trust(bundle); err != nil {
			c.Log.Error("Cannot use the new certificate", "err", err)
		}
	})
	go gate.serve(ctx, listener)
	c.Log.Info("Ready", "address", listener.Addr().String())

	select {
	case <-ctx.Done():
		return nil
	case <-etcd.Stopped():
		return fmt.Errorf("etcd has stopped: check the disk under %q", c.DataDir)
	}
}

// gate passes connections that have proved themselves on to etcd's socket.
type gate struct {
	socket string
	log    *slog.Logger
	tls    atomic.Pointer[tls.Config]
}

func (g *gate) trust(bundle certsecret.Bundle) error {
	pair, err := tls.X509KeyPair(bundle.Cert, bundle.Key)
	if err != nil {
		return err
	}
	pool, err := cert.NewPoolFromBytes(bundle.CACert)
	if err != nil {
		return err
	}
	g.tls.Store(&tls.Config{
		Certificates: []tls.Certificate{pair},
		ClientCAs:    pool,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		MinVersion:   tls.VersionTLS13,
		NextProtos:   []string{"h2"},
	})
	return nil
}

func (g *gate) serve(ctx context.Context, listener net.Listener) {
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
		go g.forward(ctx, tls.Server(conn, g.tls.Load()))
	}
}

func (g *gate) forward(ctx context.Context, client *tls.Conn) {
	defer func() { _ = client.Close() }()
	handshake, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if client.HandshakeContext(handshake) != nil {
		return
	}
	etcd, err := net.Dial("unix", g.socket)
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
