// Package standalone is what a server needs to run with no cluster around it: a
// certificate authority and an admin kubeconfig in its data folder, and answers
// about namespaces.
package standalone

import (
	"bytes"
	"context"
	"crypto/x509"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/strata/strata/internal/etcd/embedded"
	"github.com/strata/strata/internal/support/pki"
)

// adminGroup may do everything. It is not system:masters, to which the limits
// on requests in flight do not apply.
const adminGroup = "strata:admins"

const (
	kubeconfigFile  = "kubeconfig"
	renewalInterval = time.Minute
)

// KubeconfigPath returns the absolute path of a folder's admin kubeconfig.
func KubeconfigPath(folder *embedded.Folder) string { return folder.Path(kubeconfigFile) }

// Identity says who the server is to its clients.
type Identity struct {
	// Name is the binary's, and names the kubeconfig's cluster, user and context.
	Name string
	// URL is where the kubeconfig points, and ServerName what it asks for there,
	// if that is not the URL's host.
	URL, ServerName string
	// Hosts are the names and addresses in the serving certificate.
	Hosts []string
}

// Credentials are a folder's CA and the certificates that it signs: the
// server's, and the admin's in the kubeconfig.
type Credentials struct {
	folder   *embedded.Folder
	identity Identity

	mu                 sync.RWMutex
	authority, serving *pki.KeyPair
	roots              *x509.CertPool
	listeners          []dynamiccertificates.Listener
}

var (
	_ dynamiccertificates.CAContentProvider         = (*Credentials)(nil)
	_ dynamiccertificates.SNICertKeyContentProvider = (*Credentials)(nil)
)

// LoadCredentials loads or makes the folder's CA, and brings its kubeconfig up to date.
func LoadCredentials(folder *embedded.Folder, identity Identity) (*Credentials, error) {
	c := &Credentials{folder: folder, identity: identity}
	return c, c.renew(time.Now())
}

// KeepFresh renews each certificate halfway through its life, until ctx is done.
func (c *Credentials) KeepFresh(ctx context.Context, log *slog.Logger) {
	// The poll ends only with ctx, which is no error.
	_ = wait.PollUntilContextCancel(ctx, renewalInterval, false, func(context.Context) (bool, error) {
		if err := c.renew(time.Now()); err != nil {
			log.Warn("Cannot renew the certificates", "err", err)
		}
		return false, nil
	})
}

func (c *Credentials) renew(now time.Time) error {
	// This is the only writer, so it may read without the lock.
	authority, serving := c.authority, c.serving
	var err error
	if !fresh(authority, now) {
		if authority, err = loadAuthority(c.folder, c.identity.Name, now); err != nil {
			return err
		}
	}
	if !fresh(serving, now) || authority != c.authority {
		if serving, err = pki.Issue(authority, c.identity.subject(), now); err != nil {
			return err
		}
		c.use(authority, serving)
	}
	return c.updateKubeconfig(now)
}

func (c *Credentials) use(authority, serving *pki.KeyPair) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.authority, c.serving, c.roots = authority, serving, x509.NewCertPool()
	c.roots.AddCert(authority.Cert)
	for _, listener := range c.listeners {
		listener.Enqueue()
	}
}

func (i Identity) subject() pki.Subject {
	return pki.Subject{Name: i.Name, Hosts: append([]string{i.ServerName}, i.Hosts...)}
}

// updateKubeconfig changes only what is out of date, and so keeps what a user
// has set with kubectl config, such as a namespace.
func (c *Credentials) updateKubeconfig(now time.Time) error {
	name := c.identity.Name
	// A kubeconfig that is missing or unreadable is made anew.
	before, _ := c.folder.ReadFile(kubeconfigFile)
	config, err := clientcmd.Load(before)
	if err != nil {
		config = clientcmdapi.NewConfig()
	}
	config.Clusters[name] = &clientcmdapi.Cluster{
		Server: c.identity.URL, TLSServerName: c.identity.ServerName, CertificateAuthorityData: c.authority.CertPEM,
	}
	if !c.stillAdmits(config.AuthInfos[name], now) {
		admin, err := pki.Issue(c.authority, pki.Subject{Name: "admin", Client: true, Groups: []string{adminGroup}}, now)
		if err != nil {
			return err
		}
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{ClientCertificateData: admin.CertPEM, ClientKeyData: admin.KeyPEM}
	}
	if config.Contexts[name] == nil {
		config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	}
	if config.CurrentContext == "" {
		config.CurrentContext = name
	}
	after, err := clientcmd.Write(*config)
	if err != nil || bytes.Equal(before, after) {
		return err
	}
	return c.folder.WriteFile(kubeconfigFile, after)
}

func (c *Credentials) stillAdmits(user *clientcmdapi.AuthInfo, now time.Time) bool {
	if user == nil {
		return false
	}
	pair, err := pki.Parse(user.ClientCertificateData, user.ClientKeyData)
	return err == nil && fresh(pair, now) && pair.Cert.CheckSignatureFrom(c.authority.Cert) == nil
}

// Name identifies the certificates in the log.
func (c *Credentials) Name() string { return "standalone" }

// SNINames is the name by which the kubeconfig asks for the serving certificate.
func (c *Credentials) SNINames() []string { return []string{c.identity.ServerName} }

// AddListener registers a listener to be told of renewals.
func (c *Credentials) AddListener(listener dynamiccertificates.Listener) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners = append(c.listeners, listener)
}

// CurrentCertKeyContent returns the serving certificate and its key.
func (c *Credentials) CurrentCertKeyContent() (cert, key []byte) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.serving.CertPEM, c.serving.KeyPEM
}

// CurrentCABundleContent returns the CA's certificate.
func (c *Credentials) CurrentCABundleContent() []byte {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.authority.CertPEM
}

// VerifyOptions accepts the client certificates that the CA has signed.
func (c *Credentials) VerifyOptions() (x509.VerifyOptions, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return x509.VerifyOptions{Roots: c.roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}, true
}
