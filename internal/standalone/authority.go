package standalone

import (
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"

	"github.com/strata/strata/internal/etcd/embedded"
	"github.com/strata/strata/internal/support/pki"
)

const authorityFile = "ca.pem"

// HasServed reports whether a standalone server has run in a data folder.
func HasServed(folder *embedded.Folder) bool { return fileutil.Exist(folder.Path(authorityFile)) }

// fresh reports whether a certificate is valid and in the first half of its life.
func fresh(p *pki.KeyPair, now time.Time) bool {
	return p != nil && !now.Before(p.Cert.NotBefore) && now.Sub(p.Cert.NotBefore) < p.Cert.NotAfter.Sub(now)
}

// loadAuthority returns the folder's CA, made or renewed as need be.
func loadAuthority(folder *embedded.Folder, name string, now time.Time) (*pki.KeyPair, error) {
	content, err := folder.ReadFile(authorityFile)
	if err != nil {
		return nil, err
	}
	var authority *pki.KeyPair
	switch old, damage := pki.Parse(content, content); {
	case content == nil:
		authority, err = pki.NewAuthority(name+"-ca", now)
	case damage != nil:
		return nil, fmt.Errorf("%q is damaged (%w): delete it to get a new CA and kubeconfig, which loses no objects", folder.Path(authorityFile), damage)
	case fresh(old, now):
		return old, nil
	default:
		authority, err = pki.RenewAuthority(old, now)
	}
	if err != nil {
		return nil, err
	}
	return authority, folder.WriteFile(authorityFile, slices.Concat(authority.CertPEM, authority.KeyPEM))
}
