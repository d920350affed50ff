package store

import (
	"context"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc/connectivity"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/store/etcdstore"
)

// Etcd is what the stores of all resources in one etcd cluster share.
type Etcd struct {
	stores *etcdstore.Factory
	reader *etcd.SharedReader
	// makeRoom tells a client what to do when this etcd is full.
	makeRoom string

	probe     func(context.Context) error
	connected func() bool
	probes    singleflight.Group
	// writes counts those that succeeded.
	writes atomic.Uint64
}

// NewEtcd starts to compact an etcd, unless compactionInterval is zero. The client must outlive the result.
func NewEtcd(client *clientv3.Client, prefix layout.Prefix, compactionInterval time.Duration, embedded bool) *Etcd {
	e := &Etcd{
		stores: etcdstore.New(client, compactionInterval), reader: etcd.NewSharedReader(client),
		makeRoom: "delete objects or raise its quota. The bundled etcd then recovers by itself. Any other deletes no object that has finalizers, and must be compacted, defragmented and have its alarm disarmed",
		probe: func(ctx context.Context) error {
			_, err := client.Get(ctx, prefix.Root()+"health")
			return err
		},
		connected: func() bool { return client.ActiveConnection().GetState() == connectivity.Ready },
	}
	if embedded {
		e.makeRoom = "delete objects, free disk space or raise --data-quota, and writes resume by themselves"
	}
	return e
}

// Close stops compacting.
func (e *Etcd) Close() { e.stores.Close() }

// Probe reads a key over the connection that requests use.
func (e *Etcd) Probe(ctx context.Context) error { return e.probe(ctx) }

// silent tells an etcd that is away from one that is busy: it answered neither a probe nor, meanwhile, any write.
// Slow calls share one probe, so as not to add to the load that slows them.
func (e *Etcd) silent() bool {
	_, err, _ := e.probes.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
		defer cancel()
		before := e.writes.Load()
		if err := e.probe(ctx); e.writes.Load() == before {
			return nil, err
		}
		return nil, nil
	})
	return err != nil
}
