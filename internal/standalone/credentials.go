package standalone

import (
	"bytes"
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// adminGroup may do everything. It is not system:masters, to which the limits
// on requests in flight do not apply.
const adminGroup = "strata:admins"

const renewalInterval = time.Minute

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
	folder   *Folder
	identity Identity

	mu                 sync.RWMutex
	authority, serving *keyPair
	roots              *x509.CertPool
	listeners          []dynamiccertificates.Listener
}

var (
	_ dynamiccertificates.CAContentProvider         = (*Credentials)(nil)
	_ dynamiccertificates.SNICertKeyContentProvider = (*Credentials)(nil)
)

// Credentials loads or makes the folder's CA, and brings its kubeconfig up to date.
func (f *Folder) Credentials(identity Identity) (*Credentials, error) {
	c := &Credentials{folder: f, identity: identity}
	return c, c.renew(time.Now())
}

// KeepFresh renews each certificate halfway through its life, until ctx is done.
func (c *Credentials) KeepFresh(ctx context.Context, log *slog.Logger) {
	ticker := time.NewTicker(renewalInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if err := c.renew(time.Now()); err != nil {
				log.Warn("Cannot renew the certificates", "err", err)
			}
		}
	}
}

func (c *Credentials) renew(now time.Time) error {
	// This is the only writer, so it may read without the lock.
	authority, serving := c.authority, c.serving
	var err error
	if !authority.fresh(now) {
		if authority, err = c.folder.loadAuthority(c.identity.Name, now); err != nil {
			return err
		}
	}
	if !serving.fresh(now) || authority != c.authority {
		if serving, err = issue(c.identity.servingTemplate(), nil, authority, now, leafLifetime); err != nil {
			return err
		}
		c.use(authority, serving)
	}
	return c.updateKubeconfig(now)
}

func (c *Credentials) use(authority, serving *keyPair) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.authority, c.serving, c.roots = authority, serving, x509.NewCertPool()
	c.roots.AddCert(authority.cert)
	for _, listener := range c.listeners {
		listener.Enqueue()
	}
}

func (i Identity) servingTemplate() *x509.Certificate {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: i.Name}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	for _, host := range append([]string{i.ServerName}, i.Hosts...) {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if host != "" {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return template
}

// updateKubeconfig changes only what is out of date, and so keeps what a user
// has set with kubectl config, such as a namespace.
func (c *Credentials) updateKubeconfig(now time.Time) error {
	name := c.identity.Name
	// A kubeconfig that is missing or unreadable is made anew.
	before, _ := os.ReadFile(c.folder.KubeconfigPath())
	config, err := clientcmd.Load(before)
	if err != nil {
		config = clientcmdapi.NewConfig()
	}
	config.Clusters[name] = &clientcmdapi.Cluster{
		Server: c.identity.URL, TLSServerName: c.identity.ServerName, CertificateAuthorityData: c.authority.certPEM,
	}
	if !c.stillAdmits(config.AuthInfos[name], now) {
		admin, err := issue(&x509.Certificate{
			Subject:     pkix.Name{CommonName: "admin", Organization: []string{adminGroup}},
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		}, nil, c.authority, now, leafLifetime)
		if err != nil {
			return err
		}
		config.AuthInfos[name] = &clientcmdapi.AuthInfo{ClientCertificateData: admin.certPEM, ClientKeyData: admin.keyPEM}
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
	if err := c.folder.write(kubeconfigFile, after); err != nil {
		return unusable(c.folder.path, err)
	}
	return nil
}

func (c *Credentials) stillAdmits(user *clientcmdapi.AuthInfo, now time.Time) bool {
	if user == nil {
		return false
	}
	pair, err := parseKeyPair(user.ClientCertificateData, user.ClientKeyData)
	return err == nil && pair.fresh(now) && pair.cert.CheckSignatureFrom(c.authority.cert) == nil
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
	return c.serving.certPEM, c.serving.keyPEM
}

// CurrentCABundleContent returns the CA's certificate.
func (c *Credentials) CurrentCABundleContent() []byte {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.authority.certPEM
}

// VerifyOptions accepts the client certificates that the CA has signed.
func (c *Credentials) VerifyOptions() (x509.VerifyOptions, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return x509.VerifyOptions{Roots: c.roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}, true
}
