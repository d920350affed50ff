package server

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/embedded"
	"github.com/strata/strata/internal/etcd/overrides"
	"github.com/strata/strata/internal/kind"
)

// Complete gives parsed flags the catalog to serve, and reports what is wrong
// with them, without touching a file or the network.
func (o *Options) Complete(catalog *kind.Catalog) error {
	o.catalog = catalog
	if err := o.storageVersions.resolve(catalog); err != nil {
		return fmt.Errorf("--storage-version: %w", err)
	}
	if err := o.runtimeConfig.resolve(catalog); err != nil {
		return fmt.Errorf("--runtime-config: %w", err)
	}
	for _, check := range []func() error{o.parseOverrides, o.checkPrerequisites, o.checkValues, o.checkEtcdServers, o.cluster.Validate} {
		if err := check(); err != nil {
			return err
		}
	}
	return utilerrors.NewAggregate(slices.Concat(o.generic.Validate(), o.audit.Validate(), o.tracing.Validate()))
}

// prerequisite says what some flags need in order to have an effect.
type prerequisite struct {
	flags []string
	met   bool
	// otherwise completes the sentence "--FLAG has no effect".
	otherwise string
}

func (o *Options) prerequisites() []prerequisite {
	certKey, auditLog, auditHook := o.serving.ServerCert.CertKey, o.audit.LogOptions, o.audit.WebhookOptions
	transport := o.etcd.StorageConfig.Transport
	etcdURLs := slices.Concat(append(slices.Collect(maps.Values(o.overrides)), transport.ServerList)...)
	return []prerequisite{
		{[]string{"data-dir"}, o.usesDataDir(), "behind a cluster with --etcd-servers"},
		{[]string{"data-quota"}, o.embedsEtcd(), "with --etcd-servers, which have a quota of their own"},
		{[]string{"etcd-cafile", "etcd-certfile", "etcd-keyfile"}, slices.ContainsFunc(etcdURLs, usesTLS), "without an https:// URL in --etcd-servers"},
		{[]string{"etcd-certfile"}, transport.KeyFile != "", "without --etcd-keyfile"},
		{[]string{"etcd-keyfile"}, transport.CertFile != "", "without --etcd-certfile"},
		{[]string{"storage-initialization-timeout"}, o.etcd.EnableWatchCache, "with --watch-cache=false"},
		{[]string{"tls-cert-file"}, certKey.KeyFile != "", "without --tls-private-key-file"},
		{[]string{"tls-private-key-file"}, certKey.CertFile != "", "without --tls-cert-file"},
		{[]string{"tls-cipher-suites"}, o.serving.MinTLSVersion != "VersionTLS13", "with --tls-min-version VersionTLS13"},
		{[]string{"goaway-chance", "http2-*"}, !o.serving.DisableHTTP2Serving, "with --disable-http2-serving"},
		{[]string{"audit-log-*", "audit-webhook-*"}, o.audit.PolicyFile != "", "without --audit-policy-file"},
		{[]string{"audit-log-*"}, auditLog.Path != "", "without --audit-log-path"},
		{[]string{"audit-log-max*", "audit-log-compress"}, auditLog.Path != "-", "when the audit log goes to standard output"},
		{[]string{"audit-log-batch-*"}, auditLog.BatchOptions.Mode == "batch", "without --audit-log-mode batch"},
		{[]string{"audit-log-truncate-max-*"}, auditLog.TruncateOptions.Enabled, "without --audit-log-truncate-enabled"},
		{[]string{"audit-webhook-*"}, auditHook.ConfigFile != "", "without --audit-webhook-config-file"},
		{[]string{"audit-webhook-batch-*"}, auditHook.BatchOptions.Mode == "batch", "without --audit-webhook-mode batch"},
		{[]string{"audit-webhook-truncate-max-*"}, auditHook.TruncateOptions.Enabled, "without --audit-webhook-truncate-enabled"},
		{[]string{"audit-policy-file"}, auditLog.Path != "" || auditHook.ConfigFile != "", "without --audit-log-path or --audit-webhook-config-file"},
	}
}

func (o *Options) checkPrerequisites() error {
	for _, p := range slices.Concat(o.clusterPrerequisites(), o.prerequisites()) {
		if name := o.firstGiven(p.flags...); name != "" && !p.met {
			return fmt.Errorf("--%s has no effect %s", name, p.otherwise)
		}
	}
	return nil
}

func (o *Options) checkValues() error {
	etcd := o.etcd.StorageConfig
	switch {
	case !slices.ContainsFunc(o.catalog.Kinds, func(k *kind.Kind) bool { return len(o.servedVersions(k)) > 0 }):
		return errors.New("every version is switched off, by --runtime-config or by its CRD: leave at least one on")
	case o.dataDir == "":
		return errors.New("--data-dir is empty: name a folder")
	case o.quota < embedded.MinQuota || o.quota > embedded.MaxQuota:
		return fmt.Errorf("--data-quota %s is out of range: give a size from 16Mi to 8Gi", &o.quota)
	case o.serving.BindPort < 0 || o.serving.BindPort > 65535:
		return fmt.Errorf("--secure-port %d is out of range: give a port up to 65535, or 0 for any free one", o.serving.BindPort)
	case o.generic.RequestTimeout == 0:
		return errors.New("--request-timeout 0 would fail every request: give a duration such as 60s")
	case o.etcd.DeleteCollectionWorkers < 1:
		return errors.New("--delete-collection-workers must be at least 1")
	case min(etcd.CompactionInterval, etcd.CountMetricPollPeriod, etcd.HealthcheckTimeout, etcd.ReadycheckTimeout) < 0:
		return errors.New("the intervals and timeouts of the --etcd-* flags cannot be negative")
	}
	return nil
}

func (o *Options) parseOverrides() (err error) {
	if o.overrides, err = overrides.Parse(o.etcd.EtcdServersOverrides); err != nil {
		return err
	}
	return o.overrides.CheckResources(o.catalog)
}

func (o *Options) checkEtcdServers() error {
	if o.embedsEtcd() {
		return nil
	}
	return etcd.CheckServers("etcd-servers", o.etcd.StorageConfig.Transport.ServerList)
}

// usesTLS reports whether etcd's client would use TLS files with an endpoint.
func usesTLS(endpoint string) bool { return !strings.HasPrefix(endpoint, "http://") }
