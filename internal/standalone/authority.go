package standalone

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	leafLifetime      = 365 * 24 * time.Hour
	authorityLifetime = 10 * leafLifetime
	// backdating allows for clocks that differ.
	backdating = time.Hour
)

// keyPair is a certificate with its key, parsed and as PEM.
type keyPair struct {
	cert            *x509.Certificate
	key             crypto.Signer
	certPEM, keyPEM []byte
}

func parseKeyPair(certPEM, keyPEM []byte) (*keyPair, error) {
	parsed, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, err
	}
	return newKeyPair(parsed.Leaf, parsed.PrivateKey.(crypto.Signer))
}

func newKeyPair(cert *x509.Certificate, key crypto.Signer) (*keyPair, error) {
	certPEM, certErr := certutil.EncodeCertificates(cert)
	keyPEM, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	return &keyPair{cert: cert, key: key, certPEM: certPEM, keyPEM: keyPEM}, errors.Join(certErr, keyErr)
}

// fresh reports whether a certificate is valid and in the first half of its life.
func (p *keyPair) fresh(now time.Time) bool {
	return p != nil && !now.Before(p.cert.NotBefore) && now.Sub(p.cert.NotBefore) < p.cert.NotAfter.Sub(now)
}

// loadAuthority returns the folder's CA, made or renewed as need be. Renewal
// keeps the name and key, so certificates and kubeconfigs from before still work.
func (f *Folder) loadAuthority(name string, now time.Time) (*keyPair, error) {
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: name + "-ca"},
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	var key crypto.Signer
	switch content, err := os.ReadFile(f.join(authorityFile)); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, unusable(f.path, err)
	default:
		old, err := parseKeyPair(content, content)
		if err != nil {
			return nil, fmt.Errorf("%q is damaged (%w): delete it to get a new CA and kubeconfig, which loses no objects", f.join(authorityFile), err)
		}
		if old.fresh(now) {
			return old, nil
		}
		template.Subject, key = old.cert.Subject, old.key
	}
	authority, err := issue(template, key, nil, now, authorityLifetime)
	if err != nil {
		return nil, err
	}
	if err := f.write(authorityFile, fmt.Appendf(nil, "%s%s", authority.certPEM, authority.keyPEM)); err != nil {
		return nil, unusable(f.path, err)
	}
	return authority, nil
}

// issue signs a certificate: for a new key if key is nil, and by itself if issuer is.
func issue(template *x509.Certificate, key crypto.Signer, issuer *keyPair, now time.Time, lifetime time.Duration) (*keyPair, error) {
	if key == nil {
		var err error
		if key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
			return nil, err
		}
	}
	if issuer == nil {
		issuer = &keyPair{cert: template, key: key}
	}
	template.NotBefore, template.NotAfter = now.Add(-backdating), now.Add(lifetime)
	template.KeyUsage |= x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.cert, key.Public(), issuer.key)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	return newKeyPair(cert, key)
}
