package pki

import (
	"crypto/x509"
	"testing"
	"time"
)

func accepts(authority, leaf *KeyPair, host string, usage x509.ExtKeyUsage) bool {
	roots := x509.NewCertPool()
	roots.AddCert(authority.Cert)
	_, err := leaf.Cert.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, KeyUsages: []x509.ExtKeyUsage{usage}})
	return err == nil
}

func TestACertificateIsGoodOnlyForItsUse(t *testing.T) {
	must := func(pair *KeyPair, err error) *KeyPair {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return pair
	}
	now := time.Now()
	authority := must(NewAuthority("ca", now))
	renewed := must(RenewAuthority(must(Parse(authority.CertPEM, authority.KeyPEM)), now))
	server := must(Issue(authority, Subject{Name: "server", Hosts: []string{"a.example", "127.0.0.1"}}, now))
	client := must(Issue(renewed, Subject{Name: "client", Client: true}, now))
	for name, c := range map[string]struct{ got, want bool }{
		"a server by name":              {accepts(authority, server, "a.example", x509.ExtKeyUsageServerAuth), true},
		"by address, under the renewal": {accepts(renewed, server, "127.0.0.1", x509.ExtKeyUsageServerAuth), true},
		"by another name":               {accepts(authority, server, "b.example", x509.ExtKeyUsageServerAuth), false},
		"a server as a client":          {accepts(authority, server, "", x509.ExtKeyUsageClientAuth), false},
		"a client of the renewal":       {accepts(authority, client, "", x509.ExtKeyUsageClientAuth), true},
		"a client as a server":          {accepts(authority, client, "", x509.ExtKeyUsageServerAuth), false},
		"under a CA of the same name":   {accepts(must(NewAuthority("ca", now)), client, "", x509.ExtKeyUsageClientAuth), false},
	} {
		if c.got != c.want {
			t.Errorf("%s: accepted %v, want %v", name, c.got, c.want)
		}
	}
	if _, err := Issue(authority, Subject{Name: "anyone"}, now); err == nil {
		t.Error("a certificate for every use was issued")
	}
}
