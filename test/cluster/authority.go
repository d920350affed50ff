package cluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"os"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// Authority is a throwaway certificate authority.
type Authority struct {
	// PEM is its certificate.
	PEM []byte
	// Addresses are where the servers that get its certificates can be reached.
	Addresses []net.IP

	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// KeyPair is a certificate and its key, as PEM.
type KeyPair struct {
	Cert, Key []byte
}

// NewAuthority makes a certificate authority.
func NewAuthority(name string) (*Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	certificate, err := cert.NewSelfSignedCACert(cert.Config{CommonName: name, NotBefore: time.Now().Add(-time.Hour)}, key)
	if err != nil {
		return nil, err
	}
	pem, err := cert.EncodeCertificates(certificate)
	return &Authority{PEM: pem, Addresses: []net.IP{net.IPv4(127, 0, 0, 1)}, cert: certificate, key: key}, err
}

// Issue makes a certificate that identifies a client as name in the given
// groups, and a server as name, as localhost or by one of the Addresses.
func (a *Authority) Issue(name string, groups ...string) (KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     pkix.Name{CommonName: name, Organization: groups},
		DNSNames:    []string{name, "localhost"},
		IPAddresses: a.Addresses,
		NotBefore:   a.cert.NotBefore,
		NotAfter:    a.cert.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}, a.cert, key.Public(), a.key)
	if err != nil {
		return KeyPair{}, err
	}
	certPEM, certErr := cert.EncodeCertificates(&x509.Certificate{Raw: der})
	keyPEM, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	return KeyPair{Cert: certPEM, Key: keyPEM}, errors.Join(certErr, keyErr)
}

// IssueFiles writes a new certificate for name to BASE.crt, its key to
// BASE.key and the authority's certificate to BASE-ca.crt.
func (a *Authority) IssueFiles(base, name string) error {
	pair, err := a.Issue(name)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(base+"-ca.crt", a.PEM, 0o600),
		os.WriteFile(base+".key", pair.Key, 0o600),
		os.WriteFile(base+".crt", pair.Cert, 0o600),
	)
}
