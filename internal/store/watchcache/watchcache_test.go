package watchcache_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/store/watchcache"
)

// tap counts the decoding that a get from etcd needs, and can hold back that of watch events.
type tap struct {
	runtime.Codec
	reads atomic.Int64
	hold  sync.RWMutex
}

func (c *tap) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if into == nil {
		c.hold.RLock()
		defer c.hold.RUnlock()
	} else {
		c.reads.Add(1)
	}
	return c.Codec.Decode(data, defaults, into)
}

type fixture struct {
	*testing.T
	store storage.Interface
	etcd  *clientv3.Client
	codec *tap
}

func start(t *testing.T, wrap func(clientv3.KV) clientv3.KV) fixture {
	etcd := servertest.StartEtcd(t)
	f := fixture{T: t, etcd: etcd.Client, codec: &tap{Codec: scheme.Codecs.CodecForVersions(
		scheme.Codecs.LegacyCodec(corev1.SchemeGroupVersion), scheme.Codecs.UniversalDeserializer(), corev1.SchemeGroupVersion, corev1.SchemeGroupVersion)}}
	config := storagebackend.NewDefaultConfig("/registry", f.codec)
	config.Transport.ServerList = []string{etcd.Endpoint}
	store, destroy, err := watchcache.Decorator(generic.UndecoratedStorage, wrap(etcd.Client))(config.ForResource(corev1.Resource("configmaps")), "/maps",
		func(obj runtime.Object) (string, error) { return "/maps/" + obj.(*corev1.ConfigMap).Name, nil },
		func() runtime.Object { return &corev1.ConfigMap{} }, func() runtime.Object { return &corev1.ConfigMapList{} }, storage.DefaultClusterScopedAttr, nil, nil)
	f.check(err)
	t.Cleanup(destroy)
	f.store = store
	servertest.Eventually(t, store.ReadinessCheck)
	return f
}

func unchanged(kv clientv3.KV) clientv3.KV { return kv }

func (f fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// put writes as another server would, and returns the revision.
func (f fixture) put(name, value string) string {
	data, err := runtime.Encode(f.codec, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"value": value}})
	f.check(err)
	written, err := f.etcd.Put(f.Context(), "/registry/maps/"+name, string(data))
	f.check(err)
	return fmt.Sprint(written.Header.Revision)
}

func (f fixture) get(name, revision string) (string, error) {
	var got corev1.ConfigMap
	err := f.store.Get(f.Context(), "/maps/"+name, storage.GetOptions{ResourceVersion: revision}, &got)
	return got.Data["value"], err
}

func (f fixture) awaitCache(name, revision string) {
	servertest.Eventually(f.T, func() error {
		_, err := f.get(name, revision)
		return err
	})
}

func TestCurrentObjectsComeFromTheCache(t *testing.T) {
	f := start(t, unchanged)
	const objects = 200
	for i := range objects {
		f.awaitCache(fmt.Sprint(i), f.put(fmt.Sprint(i), fmt.Sprint(i)))
	}
	// On a starved machine a shared read can time out, and gets then go to etcd for a while.
	servertest.Eventually(t, func() error {
		before := f.codec.reads.Load()
		var all sync.WaitGroup
		for i := range objects {
			all.Go(func() {
				if got, err := f.get(fmt.Sprint(i), ""); err != nil || got != fmt.Sprint(i) {
					t.Errorf("object %d is %q, %v", i, got, err)
				}
			})
		}
		all.Wait()
		if decoded := f.codec.reads.Load() - before; decoded > 0 {
			return fmt.Errorf("%d gets decoded etcd's value", decoded)
		}
		return nil
	})
}

func TestAGetIsNeverAsStaleAsTheCache(t *testing.T) {
	f := start(t, unchanged)
	f.put("changed", "old")
	f.awaitCache("deleted", f.put("deleted", "old"))
	f.codec.hold.Lock()
	defer f.codec.hold.Unlock()
	f.put("changed", "new")
	f.put("created", "new")
	_, err := f.etcd.Delete(t.Context(), "/registry/maps/deleted")
	f.check(err)

	if got, _ := f.get("changed", "0"); got != "old" {
		t.Fatalf("the cache was not held back: it has %q", got)
	}
	for _, name := range []string{"changed", "created"} {
		if got, err := f.get(name, ""); got != "new" {
			t.Errorf("%s is %q, %v", name, got, err)
		}
	}
	if got, err := f.get("deleted", ""); !storage.IsNotFound(err) {
		t.Errorf("deleted is %q, %v", got, err)
	}
}

// noTransactions fails each one, and counts them.
type noTransactions struct {
	clientv3.KV
	tried *atomic.Int64
}

func (n noTransactions) Txn(ctx context.Context) clientv3.Txn {
	n.tried.Add(1)
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	return n.KV.Txn(ctx)
}

func TestAStoreWithoutTransactionsStillAnswers(t *testing.T) {
	var tried atomic.Int64
	f := start(t, func(kv clientv3.KV) clientv3.KV { return noTransactions{kv, &tried} })
	f.awaitCache("a", f.put("a", "1"))
	const gets = 20
	for range gets {
		if got, err := f.get("a", ""); got != "1" {
			t.Fatalf("got %q, %v", got, err)
		}
	}
	if tried.Load() == 0 || tried.Load() == gets {
		t.Errorf("%d gets tried %d transactions", gets, tried.Load())
	}
}

func TestEqualManagedFieldsAreHeldOnce(t *testing.T) {
	f := start(t, unchanged)
	var held []*metav1.FieldsV1
	for i, fields := range []string{`{"f:a":{}}`, `{"f:a":{}}`, `{"f:b":{}}`} {
		key, got := fmt.Sprint("/maps/", i), &corev1.ConfigMap{}
		f.check(f.store.Create(t.Context(), key, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprint(i), ManagedFields: []metav1.ManagedFieldsEntry{{FieldsV1: metav1.NewFieldsV1(fields)}}}}, got, 0))
		f.awaitCache(fmt.Sprint(i), got.ResourceVersion)
		f.check(f.store.Get(t.Context(), key, storage.GetOptions{ResourceVersion: "0"}, got))
		if held = append(held, got.ManagedFields[0].FieldsV1); held[i].GetRawString() != fields {
			t.Errorf("object %d has the fields %s", i, held[i])
		}
	}
	if held[0] != held[1] {
		t.Error("equal fields are held twice")
	}
}
