// Package pki makes certificate authorities and the certificates that they sign.
// Where they are kept, and when they are renewed, is up to its callers.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	leafLifetime      = 365 * 24 * time.Hour
	authorityLifetime = 10 * leafLifetime

	// ClockSkew is how far behind the clock of a verifier may be.
	ClockSkew = time.Hour
)

// KeyPair is a certificate with its key.
type KeyPair struct {
	Cert            *x509.Certificate
	CertPEM, KeyPEM []byte

	key crypto.Signer
}

// Parse reads the first certificate and its key, and checks that they match.
func Parse(certPEM, keyPEM []byte) (*KeyPair, error) {
	parsed, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, err
	}
	pair := &KeyPair{Cert: parsed.Leaf, key: parsed.PrivateKey.(crypto.Signer)}
	key, err := x509.MarshalPKCS8PrivateKey(pair.key)
	if err != nil {
		return nil, err
	}
	// One file may hold both, and the key must not travel with the certificate.
	pair.KeyPEM = pem.EncodeToMemory(&pem.Block{Type: keyutil.PrivateKeyBlockType, Bytes: key})
	pair.CertPEM, err = certutil.EncodeCertificates(pair.Cert)
	return pair, err
}

// NewAuthority makes a CA that is good for ten years.
func NewAuthority(name string, now time.Time) (*KeyPair, error) {
	ca, err := newKey()
	if err != nil {
		return nil, err
	}
	return selfSign(&x509.Certificate{Subject: pkix.Name{CommonName: name}}, ca, now)
}

// RenewAuthority signs a CA again with the same name and key, so that the old
// and the new one each accept the other's certificates.
func RenewAuthority(old *KeyPair, now time.Time) (*KeyPair, error) {
	return selfSign(&x509.Certificate{RawSubject: old.Cert.RawSubject, SubjectKeyId: old.Cert.SubjectKeyId}, *old, now)
}

func selfSign(template *x509.Certificate, ca KeyPair, now time.Time) (*KeyPair, error) {
	template.KeyUsage = x509.KeyUsageCertSign
	template.IsCA, template.BasicConstraintsValid, template.MaxPathLenZero = true, true, true
	return sign(template, ca, &KeyPair{Cert: template, key: ca.key}, now, authorityLifetime)
}

// Subject is whom a certificate identifies.
type Subject struct {
	Name string
	// Hosts are a server's names and addresses. Only a subject that has some may serve.
	Hosts []string
	// Client lets the subject log in, as Name and a member of Groups.
	Client bool
	Groups []string
	// Lasting makes the certificate as long-lived as an authority. It is for a key that is never written down.
	Lasting bool
}

// Issue makes a key, and a certificate for it that is good for a year.
func Issue(authority *KeyPair, subject Subject, now time.Time) (*KeyPair, error) {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: subject.Name, Organization: subject.Groups}}
	for _, host := range subject.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if host != "" {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	if len(subject.Hosts) > 0 {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	if subject.Client {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	}
	if len(template.ExtKeyUsage) == 0 {
		// A certificate that names no use is good for every use.
		return nil, errors.New("a certificate must be for a server or a client")
	}
	leaf, err := newKey()
	if err != nil {
		return nil, err
	}
	if subject.Lasting {
		return sign(template, leaf, authority, now, authorityLifetime)
	}
	return sign(template, leaf, authority, now, leafLifetime)
}

// newKey returns a pair that has no certificate yet.
func newKey() (KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return KeyPair{key: key, KeyPEM: keyPEM}, err
}

// sign returns pair with a new certificate for its key.
func sign(template *x509.Certificate, pair KeyPair, issuer *KeyPair, now time.Time, lifetime time.Duration) (*KeyPair, error) {
	template.NotBefore, template.NotAfter = now.Add(-ClockSkew), now.Add(lifetime)
	template.KeyUsage |= x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Cert, pair.key.Public(), issuer.key)
	if err != nil {
		return nil, err
	}
	if pair.Cert, err = x509.ParseCertificate(der); err != nil {
		return nil, err
	}
	pair.CertPEM, err = certutil.EncodeCertificates(pair.Cert)
	return &pair, err
}
