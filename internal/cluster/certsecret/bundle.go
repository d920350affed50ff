package certsecret

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/strata/strata/internal/support/pki"
)

const (
	caCertKey = corev1.ServiceAccountRootCAKey
	caKeyKey  = "ca.key"
)

// Bundle is a CA and a certificate that it signed, as PEM.
type Bundle struct {
	CACert, Cert, Key []byte

	caKey []byte
}

func fromData(data map[string][]byte) Bundle {
	return Bundle{CACert: data[caCertKey], caKey: data[caKeyKey], Cert: data[corev1.TLSCertKey], Key: data[corev1.TLSPrivateKeyKey]}
}

func (b Bundle) data() map[string][]byte {
	return map[string][]byte{caCertKey: b.CACert, caKeyKey: b.caKey, corev1.TLSCertKey: b.Cert, corev1.TLSPrivateKeyKey: b.Key}
}

// Verify checks that a PEM chain is good for a server's name under the PEM
// roots at a time, and returns the path from its first certificate to a root.
func Verify(chain, roots []byte, dnsName string, now time.Time) ([]*x509.Certificate, error) {
	certs, err := cert.ParseCertsPEM(chain)
	if err != nil {
		return nil, err
	}
	options := x509.VerifyOptions{DNSName: dnsName, CurrentTime: now, Intermediates: x509.NewCertPool()}
	if options.Roots, err = cert.NewPoolFromBytes(roots); err != nil {
		return nil, err
	}
	for _, intermediate := range certs[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	paths, err := certs[0].Verify(options)
	if err != nil {
		return nil, err
	}
	return paths[0], nil
}

// fresh reports whether the bundle works for dnsName and its aliases, and is not due for renewal.
func (b Bundle) fresh(dnsName string, now time.Time, aliases ...string) bool {
	if _, err := tls.X509KeyPair(b.Cert, b.Key); err != nil {
		return false
	}
	// Looking ahead keeps a replica whose clock is behind from replacing what another just made.
	path, err := Verify(b.Cert, b.CACert, dnsName, now)
	if err != nil {
		path, err = Verify(b.Cert, b.CACert, dnsName, now.Add(24*time.Hour))
	}
	if err != nil || slices.ContainsFunc(aliases, func(alias string) bool { return path[0].VerifyHostname(alias) != nil }) {
		return false
	}
	return !due(path[0], now) && !due(path[len(path)-1], now)
}

// due reports whether two thirds of a certificate's life are over.
func due(c *x509.Certificate, now time.Time) bool {
	return now.After(c.NotAfter.Add(-c.NotAfter.Sub(c.NotBefore) / 3))
}

// renew issues a new certificate. A CA that is due keeps its name and key, so no
// order of updates can break a connection.
func (b Bundle) renew(dnsName string, now time.Time, aliases ...string) (Bundle, error) {
	kept, err := pki.Parse(b.CACert, b.caKey)
	ca := kept
	switch {
	case err != nil || !kept.Cert.IsCA || now.Add(pki.ClockSkew).Before(kept.Cert.NotBefore):
		ca, err = pki.NewAuthority("CA for "+dnsName, now)
	case due(kept.Cert, now):
		ca, err = pki.RenewAuthority(kept, now)
	}
	if err != nil {
		return Bundle{}, err
	}
	// A CA that stays keeps its bytes, which may be a chain that a user supplied.
	if ca != kept {
		b.CACert, b.caKey = ca.CertPEM, ca.KeyPEM
	}

	// localhost is for kubectl port-forward.
	leaf, err := pki.Issue(ca, pki.Subject{Name: dnsName, Hosts: append([]string{dnsName, "localhost"}, aliases...), Client: true}, now)
	if err != nil {
		return Bundle{}, err
	}
	b.Cert, b.Key = leaf.CertPEM, leaf.KeyPEM
	if !b.fresh(dnsName, now, aliases...) {
		// Storing it would have every replica renew it again, for ever.
		return Bundle{}, errors.New("its CA cannot sign a certificate for " + dnsName + ": delete the Secret to get a new CA")
	}
	return b, nil
}
