package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"

	"github.com/strata/strata/internal/endpoints/watches"
	"github.com/strata/strata/internal/support/pki"
)

// listen opens the port itself, because k8s.io/apiserver takes port 0 to mean
// none and hides why a port cannot be opened.
func (s *instance) listen(ctx context.Context) error {
	address := net.JoinHostPort(s.serving.BindAddress.String(), strconv.Itoa(s.serving.BindPort))
	listener, err := (&net.ListenConfig{Control: s.sharePort}).Listen(ctx, "tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("the address %s is already in use: stop the program that listens there, or choose another port with --secure-port", address)
	}
	if err != nil {
		return fmt.Errorf("cannot listen on %s (%w): choose another --bind-address or --secure-port", address, errors.Unwrap(err))
	}
	s.onExit(func() { _ = listener.Close() })
	s.serving.Listener = watches.Listener(listener)
	s.background(s.stalledWatches.Run)
	if err := s.serving.ApplyTo(&s.config.SecureServing); err != nil {
		return fmt.Errorf("cannot set up TLS (%w): check the --tls-* flags", err)
	}
	if s.config.ExternalAddress == "" {
		s.config.ExternalAddress = s.localHost()
	}
	return s.configureLoopback()
}

// configureLoopback lets the server call itself. k8s.io/apiserver would make
// two RSA keys for that, which takes longer than all the rest of a start.
func (s *instance) configureLoopback() error {
	const name = genericapiserver.LoopbackClientServerNameOverride
	authority, err := pki.NewAuthority(name, time.Now())
	if err != nil {
		return err
	}
	pair, err := pki.Issue(authority, pki.Subject{Hosts: []string{name}, Lasting: true}, time.Now())
	if err != nil {
		return err
	}
	certificate, err := dynamiccertificates.NewStaticSNICertKeyContent("loopback", pair.CertPEM, pair.KeyPEM, name)
	if err != nil {
		return err
	}
	serving := s.config.SecureServing
	// The first of several certificates for a name is the one that is served.
	serving.SNICerts = slices.Insert(serving.SNICerts, 0, certificate)
	s.config.LoopbackClientConfig, err = serving.NewLoopbackClientConfig(rand.Text(), authority.CertPEM)
	return err
}

func (s *instance) sharePort(_, _ string, conn syscall.RawConn) (err error) {
	if !s.serving.PermitPortSharing {
		return nil
	}
	return errors.Join(conn.Control(func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1)
	}), err)
}

// localHost is the address at which this machine reaches the server.
func (s *instance) localHost() string {
	if s.serving.BindAddress.IsUnspecified() {
		return "127.0.0.1"
	}
	return s.serving.BindAddress.String()
}

func (s *instance) localURL() string {
	return "https://" + net.JoinHostPort(s.localHost(), strconv.Itoa(s.serving.BindPort))
}
