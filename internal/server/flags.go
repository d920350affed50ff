package server

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/strata/strata/internal/etcd/overrides"
)

// addFlags defines every flag. Those of k8s.io/apiserver are taken by name, so
// that one which would have no effect here is refused as unknown.
func (o *Options) addFlags() {
	fs := o.flags.FlagSet("API")
	fs.Var(&o.storageVersions, "storage-version", "The version in which a resource is written to etcd. Repeatable. Objects at other versions stay readable.")
	fs.Var(&o.runtimeConfig, "runtime-config", "Whether to serve a version; by default, all but those that their CRD does not serve. Repeatable. "+
		"In place of GROUP/VERSION, api/all, api/ga, api/beta and api/alpha name several, and GROUP/VERSION/PLURAL names one kind.")
	fs.BoolVar(&o.autoMigrate, "auto-migrate", false, "Rewrite stored objects in the background once all live servers agree on the storage version and the encryption key.")

	fs = o.flags.FlagSet("standalone")
	fs.StringVar(&o.dataDir, "data-dir", o.dataDir, "The folder that holds the embedded etcd, the CA and the admin kubeconfig.")
	fs.Var(&o.quota, "data-quota", "The size that the embedded etcd may reach, from 16Mi to 8Gi.")

	o.cluster.AddFlags(&o.flags)

	fs = o.flags.FlagSet("etcd")
	adopt(fs, o.etcd.AddFlags, "etcd-servers", overrides.FlagName, "etcd-prefix", "etcd-cafile", "etcd-certfile", "etcd-keyfile",
		"etcd-compaction-interval", "etcd-count-metric-poll-period", "etcd-healthcheck-timeout", "etcd-readycheck-timeout",
		"encryption-provider-config", "watch-cache", "delete-collection-workers")
	adopt(fs, o.generic.AddUniversalFlags, "storage-initialization-timeout")
	describe(fs, "etcd-servers", "The URLs of an external etcd cluster to use in place of the embedded one, separated by commas.")
	describe(fs, overrides.FlagName, overrides.FlagUsage)
	describe(fs, "encryption-provider-config", "An EncryptionConfiguration file that says how objects are encrypted in etcd.")
	describe(fs, "storage-initialization-timeout", "How long readiness waits for the watch caches to fill.")

	fs = o.flags.FlagSet("serving")
	adopt(fs, o.serving.AddFlags, "bind-address", "secure-port", "tls-*", "http2-max-streams-per-connection",
		"disable-http2-serving", "permit-port-sharing")
	adopt(fs, o.generic.AddUniversalFlags, "external-hostname", "cors-allowed-origins", "strict-transport-security-directives", "goaway-chance")
	describe(fs, "bind-address", "The IP address to listen on. 0.0.0.0 and :: mean every interface.")
	describe(fs, "secure-port", "The port to serve HTTPS on. 0 picks a free one.")
	describe(fs, "tls-cert-file", "A serving certificate, followed by its chain, to use in place of the server's own. It is reloaded when it changes.")
	describe(fs, "tls-cipher-suites", "The cipher suites allowed below TLS 1.3, by their IANA names and separated by commas. The default is Go's.")
	describe(fs, "external-hostname", "The name by which other machines reach this one. A standalone server puts it in its certificate.")

	adopt(o.flags.FlagSet("request"), o.generic.AddUniversalFlags, "max-requests-inflight", "max-mutating-requests-inflight",
		"request-timeout", "min-request-timeout", "livez-grace-period", "shutdown-*")
	o.flags.FlagSet("request").Var(&o.encodingCache, "encoding-cache-size",
		"The most memory that encoded objects may take, which make lists and the start of watches cheap. 0 keeps none.")
	adopt(o.flags.FlagSet("audit"), o.audit.AddFlags, "audit-*")

	fs = o.flags.FlagSet("diagnostic")
	fs.Uint8VarP(&o.verbosity, "v", "v", 0, "How much the Kubernetes libraries log. At 0 they log only warnings and errors; 3 shows each request.")
	fs.BoolVar(&o.profiling, "profiling", false, "Serve /debug/pprof to those who are authorized.")
	adopt(fs, o.tracing.AddFlags, "tracing-config-file")
}

// adopt adds to fs some of the flags that define makes: those with one of the
// names, or with what precedes a name's final * as a prefix.
func adopt(fs *pflag.FlagSet, define func(*pflag.FlagSet), names ...string) {
	offered := pflag.NewFlagSet("", pflag.ContinueOnError)
	define(offered)
	offered.VisitAll(func(flag *pflag.Flag) {
		if flag.Deprecated == "" && matches(flag.Name, names...) {
			fs.AddFlag(flag)
		}
	})
}

func matches(name string, patterns ...string) bool {
	for _, pattern := range patterns {
		prefix, open := strings.CutSuffix(pattern, "*")
		if name == pattern || open && strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

// describe replaces help that is written for kube-apiserver.
func describe(fs *pflag.FlagSet, name, usage string) { fs.Lookup(name).Usage = usage }

// firstGiven returns the first flag on the command line that matches a pattern, or "".
func (o *Options) firstGiven(patterns ...string) string {
	var first string
	for _, group := range o.flags.Order {
		o.flags.FlagSets[group].VisitAll(func(flag *pflag.Flag) {
			if first == "" && flag.Changed && matches(flag.Name, patterns...) {
				first = flag.Name
			}
		})
	}
	return first
}

func (o *Options) given(patterns ...string) bool { return o.firstGiven(patterns...) != "" }
