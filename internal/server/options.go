// Package server assembles and runs the API server of a catalog.
//
// Options holds the flags. Run builds an instance from them step by step, each
// step in the file of its subject, and serves until its context is done.
package server

import (
	"net"
	"time"

	"k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/compatibility"

	"github.com/strata/strata/internal/cluster/aggregation"
	"github.com/strata/strata/internal/etcd/embedded"
	"github.com/strata/strata/internal/etcd/overrides"
	"github.com/strata/strata/internal/kind"
)

// Options are the settings of one run of a server.
type Options struct {
	// catalog is set by Complete, as flags may decide it.
	catalog *kind.Catalog
	flags   cliflag.NamedFlagSets

	dataDir         string
	quota           byteSize
	encodingCache   byteSize
	storageVersions storageVersions
	runtimeConfig   runtimeConfig
	overrides       overrides.Servers
	autoMigrate     bool
	verbosity       uint8
	profiling       bool

	generic *options.ServerRunOptions
	serving *options.SecureServingOptions
	etcd    *options.EtcdOptions
	audit   *options.AuditOptions
	tracing *options.TracingOptions
	cluster *aggregation.Options
}

// NewOptions returns the defaults for the binary of that name.
func NewOptions(name string) *Options {
	o := &Options{
		dataDir:       "." + name,
		quota:         embedded.DefaultQuota,
		encodingCache: 512 << 20,
		// An empty registry of its own keeps a run away from the process's feature gates.
		generic: options.NewServerRunOptionsForComponent(name, compatibility.NewComponentGlobalsRegistry()),
		serving: options.NewSecureServingOptions(),
		etcd:    options.NewEtcdOptions(storagebackend.NewDefaultConfig("/registry", nil)),
		audit:   options.NewAuditOptions(),
		tracing: options.NewTracingOptions(),
		cluster: aggregation.NewOptions(),
	}
	o.generic.ShutdownWatchTerminationGracePeriod = 5 * time.Second
	o.generic.StorageInitializationTimeout = 10 * time.Second
	o.serving.BindAddress, o.serving.BindPort = net.IPv4(127, 0, 0, 1), 8443
	o.serving.HTTP2MaxStreamsPerConnection = 1000
	o.addFlags()
	return o
}

// Flags returns the flags that set the options, by group.
func (o *Options) Flags() cliflag.NamedFlagSets { return o.flags }

// aggregated reports whether the server runs behind a cluster.
func (o *Options) aggregated() bool { return o.cluster.Enabled() }

// embedsEtcd reports whether the server runs an etcd of its own.
func (o *Options) embedsEtcd() bool { return !o.given("etcd-servers") }

// usesDataDir reports whether the server keeps anything in a data folder.
func (o *Options) usesDataDir() bool { return o.embedsEtcd() || !o.aggregated() }
