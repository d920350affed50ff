package bundledetcd

import (
	"crypto/tls"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"k8s.io/client-go/util/cert"

	"github.com/strata/strata/internal/cluster/certsecret"
	"github.com/strata/strata/internal/support/pki"
)

var errNewAuthority = errors.New("the Secret has a new CA, which this member takes up when it starts again")

// credentials is the certificate with which a member serves, and calls the others.
type credentials struct {
	config atomic.Pointer[tls.Config]

	// etcd reads its peers' CA from a file once, and its own certificate at each
	// handshake.
	dir     string
	firstCA []byte
	dnsName string
}

func newCredentials(bundle certsecret.Bundle, config Config) (c *credentials, err error) {
	c = &credentials{firstCA: bundle.CACert, dnsName: config.Keeper.DNSName}
	if c.dir, err = os.MkdirTemp("", "strata-etcd"); err != nil {
		return nil, err
	}
	err = os.WriteFile(c.files().TrustedCAFile, bundle.CACert, 0o600)
	if err = errors.Join(err, c.use(bundle)); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *credentials) close() { _ = os.RemoveAll(c.dir) }

func (c *credentials) use(bundle certsecret.Bundle) error {
	pair, err := tls.X509KeyPair(bundle.Cert, bundle.Key)
	if err != nil {
		return err
	}
	pool, err := cert.NewPoolFromBytes(bundle.CACert)
	if err != nil {
		return err
	}
	c.config.Store(&tls.Config{
		Certificates: []tls.Certificate{pair},
		RootCAs:      pool,
		ClientCAs:    pool,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		MinVersion:   tls.VersionTLS13,
	})
	if _, err := certsecret.Verify(bundle.Cert, c.firstCA, c.dnsName, time.Now().Add(pki.ClockSkew)); err != nil {
		return errNewAuthority
	}
	file := c.files().CertFile
	if err := os.WriteFile(file+".new", slices.Concat(bundle.Cert, []byte("\n"), bundle.Key), 0o600); err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}

// tls returns the present configuration, for either end of a connection.
func (c *credentials) tls(protocols ...string) *tls.Config {
	config := c.config.Load().Clone()
	config.NextProtos = protocols
	return config
}

func (c *credentials) files() transport.TLSInfo {
	pair := filepath.Join(c.dir, "pair.pem")
	return transport.TLSInfo{
		CertFile: pair, KeyFile: pair, TrustedCAFile: filepath.Join(c.dir, "ca.crt"),
		ClientCertAuth: true, MinVersion: tls.VersionTLS13,
		// The certificate names Services, and a member calls from its pod's address.
		SkipClientSANVerify: true,
	}
}
