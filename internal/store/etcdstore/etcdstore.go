// Package etcdstore opens the stores of k8s.io/apiserver on a connection that the server has
// already. That module's own factory dials once for each resource and for each health check. After
// an outage each of those connections comes back at a time of its own, up to two minutes late.
package etcdstore

import (
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/features"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/etcd3"
	"k8s.io/apiserver/pkg/storage/feature"
	"k8s.io/apiserver/pkg/storage/value"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/utils/clock"

	"github.com/strata/strata/internal/etcd/layout"
)

// Factory opens stores, and compacts their etcd until it is closed.
type Factory struct {
	connection *clientv3.Client
	// compactor is nil if compaction is left to others.
	compactor      etcd3.Compactor
	stopCompacting func()
}

// decodeInOneGoroutine is for the whole process. k8s.io/apiserver would start a goroutine
// for each event of a watch, which costs more than taking in a value without decoding it.
var decodeInOneGoroutine = sync.OnceFunc(func() {
	utilruntime.Must(utilfeature.DefaultMutableFeatureGate.SetFromMap(map[string]bool{string(features.ConcurrentWatchObjectDecode): false}))
})

// New returns a factory that uses the connection of a client, which must outlive it.
// A compactionInterval of zero leaves compaction to others.
func New(connection *clientv3.Client, compactionInterval time.Duration) *Factory {
	decodeInOneGoroutine()
	feature.DefaultFeatureSupportChecker.CheckClient(connection.Ctx(), connection, storage.RequestWatchProgress)
	f := &Factory{connection: connection, stopCompacting: func() {}}
	if compactionInterval > 0 {
		client := f.newClient()
		compactor := etcd3.NewCompactor(client, compactionInterval, clock.RealClock{}, func() { _ = client.Close() })
		f.compactor, f.stopCompacting = compactor, compactor.Stop
	}
	return f
}

// Close stops compacting.
func (f *Factory) Close() { f.stopCompacting() }

// newClient returns a client that can be closed without the connection. It is not adapted to kine, which
// takes a store's requests as they are. Its watches have a stream of their own, as etcd answers a request
// for progress only once every watch of a stream has caught up.
func (f *Factory) newClient() *clientv3.Client {
	client := clientv3.NewCtxClient(f.connection.Ctx())
	client.KV = etcd3.NewETCDLatencyTracker(clientv3.NewKV(f.connection))
	client.Watcher, client.Lease = clientv3.NewWatcher(f.connection), clientv3.NewLease(f.connection)
	return client
}

// Resource says where a resource's objects lie, and how they are read and written.
type Resource struct {
	GroupResource schema.GroupResource
	Prefix        layout.Prefix
	New, NewList  func() runtime.Object
	Codec         runtime.Codec
	Transformer   value.Transformer
}

// Path returns the start of the store's keys, which leave out the prefix.
func (r Resource) Path() string { return "/" + r.GroupResource.Group + "/" + r.GroupResource.Resource }

// Key returns the store's key for an object.
func (r Resource) Key(obj metav1.Object) string {
	if obj.GetNamespace() == "" {
		return r.Path() + "/" + obj.GetName()
	}
	return r.Path() + "/" + obj.GetNamespace() + "/" + obj.GetName()
}

// EtcdKey puts the prefix before one of the store's keys.
func (r Resource) EtcdKey(key string) string { return r.Prefix.Root() + strings.TrimPrefix(key, "/") }

// Open returns a store with no cache. It decodes the events of watches with a codec of their own.
func (f *Factory) Open(r Resource, forEvents runtime.Codec) (_ storage.Interface, closeStore func(), _ error) {
	client := &kubernetes.Client{Client: f.newClient()}
	client.Kubernetes = client
	versioner := storage.APIObjectVersioner{}
	store, err := etcd3.New(client, f.compactor, forEvents, r.New, r.NewList, string(r.Prefix), r.Path(), r.GroupResource,
		r.Transformer, etcd3.NewDefaultLeaseManagerConfig(), etcd3.NewDefaultDecoder(r.Codec, versioner), versioner)
	if err != nil {
		_ = client.Close()
		return nil, nil, err
	}
	return store, sync.OnceFunc(func() {
		store.Close()
		_ = client.Close()
	}), nil
}
