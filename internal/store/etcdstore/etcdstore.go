// Package etcdstore opens the stores of k8s.io/apiserver on a connection that the server has
// already. That module's own factory dials once for each resource and for each health check. After
// an outage each of those connections comes back at a time of its own, up to two minutes late.
package etcdstore

import (
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/etcd3"
	"k8s.io/apiserver/pkg/storage/feature"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
)

// Factory opens stores, and compacts their etcd until it is closed.
type Factory struct {
	connection *clientv3.Client
	// compactor is nil if compaction is left to others.
	compactor      etcd3.Compactor
	stopCompacting func()
}

// New returns a factory that uses the connection of a client, which must outlive it.
// A compactionInterval of zero leaves compaction to others.
func New(connection *clientv3.Client, compactionInterval time.Duration) *Factory {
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

// Open is a generic.StorageDecorator, for a store with no cache. config must have a transformer.
func (f *Factory) Open(config *storagebackend.ConfigForResource, prefix string, _ func(runtime.Object) (string, error),
	newObject, newList func() runtime.Object, _ storage.AttrFunc, _ storage.IndexerFuncs, _ *cache.Indexers,
) (storage.Interface, factory.DestroyFunc, error) {
	client := &kubernetes.Client{Client: f.newClient()}
	client.Kubernetes = client
	versioner := storage.APIObjectVersioner{}
	// With these, the error for an unreadable value names its key.
	transformer := etcd3.WithCorruptObjErrorHandlingTransformer(config.Transformer)
	decoder := etcd3.WithCorruptObjErrorHandlingDecoder(etcd3.NewDefaultDecoder(config.Codec, versioner))
	store, err := etcd3.New(client, f.compactor, config.Codec, newObject, newList, config.Prefix, prefix, config.GroupResource,
		transformer, config.LeaseManagerConfig, decoder, versioner)
	if err != nil {
		_ = client.Close()
		return nil, nil, err
	}
	return etcd3.NewStoreWithUnsafeCorruptObjectDeletion(store, config.GroupResource), sync.OnceFunc(func() {
		store.Close()
		_ = client.Close()
	}), nil
}
