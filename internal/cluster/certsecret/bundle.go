package certsecret

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	caCertKey = corev1.ServiceAccountRootCAKey
	caKeyKey  = "ca.key"

	caLife   = 10 * 365 * 24 * time.Hour
	leafLife = 365 * 24 * time.Hour
	// clockSkew is how far behind the clock of a verifier may be.
	clockSkew = time.Hour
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

// fresh reports whether the bundle works for dnsName, and is not due for renewal.
func (b Bundle) fresh(dnsName string, now time.Time) bool {
	if _, err := tls.X509KeyPair(b.Cert, b.Key); err != nil {
		return false
	}
	// Looking ahead keeps a replica whose clock is behind from replacing what another just made.
	path, err := Verify(b.Cert, b.CACert, dnsName, now)
	if err != nil {
		path, err = Verify(b.Cert, b.CACert, dnsName, now.Add(24*time.Hour))
	}
	return err == nil && !due(path[0], now) && !due(path[len(path)-1], now)
}

// due reports whether two thirds of a certificate's life are over.
func due(c *x509.Certificate, now time.Time) bool {
	return now.After(c.NotAfter.Add(-c.NotAfter.Sub(c.NotBefore) / 3))
}

// renew issues a new certificate. A CA that is due is signed again with the same
// name and key, so the old and the new one each accept the other's certificates
// and no order of updates can break a connection.
func (b Bundle) renew(dnsName string, now time.Time) (Bundle, error) {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "CA for " + dnsName},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(caLife),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	ca, err := tls.X509KeyPair(b.CACert, b.caKey)
	switch {
	case err != nil || !ca.Leaf.IsCA || now.Add(clockSkew).Before(ca.Leaf.NotBefore):
		var key crypto.Signer
		if key, b.caKey, err = newKey(); err == nil {
			b.CACert, err = sign(template, template, key.Public(), key)
		}
	case due(ca.Leaf, now):
		template.RawSubject, template.SubjectKeyId = ca.Leaf.RawSubject, ca.Leaf.SubjectKeyId
		b.CACert, err = sign(template, template, ca.Leaf.PublicKey, ca.PrivateKey)
	}
	if err != nil {
		return Bundle{}, err
	}
	if ca, err = tls.X509KeyPair(b.CACert, b.caKey); err != nil {
		return Bundle{}, err
	}

	key, keyPEM, err := newKey()
	if err != nil {
		return Bundle{}, err
	}
	b.Key = keyPEM
	b.Cert, err = sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: dnsName},
		DNSNames:    []string{dnsName, "localhost"}, // for kubectl port-forward
		NotBefore:   now.Add(-clockSkew),
		NotAfter:    now.Add(leafLife),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, ca.Leaf, key.Public(), ca.PrivateKey)
	if err == nil && !b.fresh(dnsName, now) {
		// Storing it would have every replica renew it again, for ever.
		err = errors.New("its CA cannot sign a certificate for " + dnsName + ": delete the Secret to get a new CA")
	}
	return b, err
}

func newKey() (crypto.Signer, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	pem, err := keyutil.MarshalPrivateKeyToPEM(key)
	return key, pem, err
}

func sign(template, parent *x509.Certificate, public crypto.PublicKey, signer crypto.PrivateKey) ([]byte, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, parent, public, signer)
	if err != nil {
		return nil, err
	}
	return cert.EncodeCertificates(&x509.Certificate{Raw: der})
}
