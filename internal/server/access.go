package server

import (
	"context"
	"net"
	"os"

	"github.com/strata/strata/internal/etcd/embedded"
	"github.com/strata/strata/internal/standalone"
)

func (s *instance) openFolder(context.Context) (err error) {
	if !s.usesDataDir() {
		return nil
	}
	if s.folder, err = embedded.Open(s.dataDir); err != nil {
		return err
	}
	s.onExit(func() { _ = s.folder.Close() })
	return nil
}

// configureAccess sets the serving certificate, authentication, authorization
// and admission.
func (s *instance) configureAccess(ctx context.Context) error {
	if s.aggregated() {
		return s.configureAggregated(ctx)
	}
	return s.configureStandalone()
}

func (s *instance) configureStandalone() error {
	identity := standalone.Identity{Name: s.catalog.Name, URL: s.localURL(), Hosts: s.hosts()}
	if s.config.SecureServing.Cert != nil || s.given("tls-sni-cert-key") {
		// The kubeconfig trusts only the folder's CA, so it asks for that
		// certificate by a name that no other has.
		identity.ServerName = "standalone.invalid"
	}
	credentials, err := standalone.LoadCredentials(s.folder, identity)
	if err != nil {
		return err
	}
	credentials.ApplyTo(&s.config.Config)
	s.background(func(ctx context.Context) { credentials.KeepFresh(ctx, s.log) })
	// No collector runs here to remove the finalizers of a foreground or orphaning deletion.
	s.etcd.EnableGarbageCollection = false
	return nil
}

// hosts lists the names and addresses by which clients may reach the server.
func (s *instance) hosts() []string {
	hosts := []string{"localhost", s.localHost(), s.generic.ExternalHost}
	if host, _, err := net.SplitHostPort(s.generic.ExternalHost); err == nil {
		hosts[2] = host
	}
	if !s.serving.BindAddress.IsUnspecified() {
		return hosts
	}
	if name, err := os.Hostname(); err == nil {
		hosts = append(hosts, name)
	}
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok {
			hosts = append(hosts, network.IP.String())
		}
	}
	return hosts
}
