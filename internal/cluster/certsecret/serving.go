package certsecret

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/util/cert"
)

// CABundle returns what the cluster must trust, at this moment, to accept a server's certificate.
type CABundle func() ([]byte, error)

// ServingCertificate returns the certificate of a server behind the Service of k.DNSName. That is the
// given one, from --tls-cert-file, or if that is nil the Secret's, which is renewed while the server runs.
// caFile is --service-ca-file.
func (k Keeper) ServingCertificate(ctx context.Context, given dynamiccertificates.CertKeyContentProvider, caFile string) (dynamiccertificates.CertKeyContentProvider, CABundle, error) {
	if given != nil {
		caBundle := func() ([]byte, error) { return givenCABundle(given, caFile, k.DNSName) }
		_, err := caBundle()
		return given, caBundle, err
	}
	bundle, err := k.Ensure(ctx)
	shared := &sharedCertificate{keeper: k, bundle: bundle}
	return shared, shared.caBundle, err
}

// SelfSigned returns a certificate for a server that has no Service and was given none. It lasts for this run only.
func SelfSigned(address string, log *slog.Logger) (dynamiccertificates.CertKeyContentProvider, error) {
	log.Warn("Serving a temporary, self-signed certificate that no client can verify: give --service or --tls-cert-file")
	certPEM, keyPEM, err := cert.GenerateSelfSignedCertKey(address, nil, []string{"localhost"})
	if err != nil {
		return nil, err
	}
	return dynamiccertificates.NewStaticCertKeyContent("self-signed", certPEM, keyPEM)
}

// sharedCertificate serves the certificate that all replicas share in a Secret.
type sharedCertificate struct {
	keeper Keeper

	mu        sync.Mutex
	bundle    Bundle
	listeners []dynamiccertificates.Listener
}

var (
	_ dynamiccertificates.CertKeyContentProvider = (*sharedCertificate)(nil)
	_ dynamiccertificates.ControllerRunner       = (*sharedCertificate)(nil)
)

func (s *sharedCertificate) Name() string { return "secret::" + s.keeper.Name }

func (s *sharedCertificate) CurrentCertKeyContent() (certPEM, keyPEM []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bundle.Cert, s.bundle.Key
}

func (s *sharedCertificate) caBundle() ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bundle.CACert, nil
}

func (s *sharedCertificate) AddListener(listener dynamiccertificates.Listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, listener)
}

// RunOnce has nothing to do: the first bundle is loaded before the server starts.
func (*sharedCertificate) RunOnce(context.Context) error { return nil }

func (s *sharedCertificate) Run(ctx context.Context, _ int) {
	s.keeper.Run(ctx, func(bundle Bundle) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if bytes.Equal(bundle.Cert, s.bundle.Cert) && bytes.Equal(bundle.CACert, s.bundle.CACert) {
			return
		}
		s.bundle = bundle
		for _, listener := range s.listeners {
			listener.Enqueue()
		}
	})
}

// givenCABundle returns what the cluster must trust to accept a certificate from
// --tls-cert-file: the CA file if there is one, or else the end of its chain.
func givenCABundle(serving dynamiccertificates.CertKeyContentProvider, caFile, dnsName string) ([]byte, error) {
	chain, _ := serving.CurrentCertKeyContent()
	var roots []byte
	if caFile != "" {
		var err error
		if roots, err = os.ReadFile(caFile); err != nil {
			return nil, fmt.Errorf("--service-ca-file: %w", err)
		}
	} else {
		roots = chain
	}
	// Parsing and encoding again keeps a key in the same file out of the caBundle.
	certs, err := cert.ParseCertsPEM(roots)
	if err != nil {
		return nil, fmt.Errorf("--service-ca-file: %w", err)
	}
	if caFile == "" {
		certs = certs[len(certs)-1:]
	}
	if roots, err = cert.EncodeCertificates(certs...); err != nil {
		return nil, err
	}
	if _, err := Verify(chain, roots, dnsName, time.Now()); err != nil {
		return nil, fmt.Errorf("the cluster would refuse the certificate in --tls-cert-file (%w): give a valid one for %s", err, dnsName)
	}
	return roots, nil
}
