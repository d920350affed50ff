package watchcache_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/storage"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/store/atrest"
	"github.com/strata/strata/internal/store/atrest/atresttest"
	"github.com/strata/strata/internal/store/etcdstore"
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

func start(t *testing.T) fixture {
	client, notes := servertest.StartEtcd(t).Client, atresttest.Resource()
	f := fixture{T: t, etcd: client, codec: &tap{Codec: notes.Codec}}
	notes.Codec = f.codec
	store, closeStore, err := watchcache.Open(etcdstore.New(client, 0), notes, etcd.NewSharedReader(client))
	f.check(err)
	t.Cleanup(closeStore)
	f.store = store
	servertest.Eventually(t, store.ReadinessCheck)
	return f
}

func (f fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// put writes as another server would, and returns the revision.
func (f fixture) put(name, value string) string {
	note := atresttest.Note{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"last": name[len(name)-1:]}}, Text: value}
	written, err := f.etcd.Put(f.Context(), atresttest.EtcdPath+"/"+name, string(note.JSON()))
	f.check(err)
	return fmt.Sprint(written.Header.Revision)
}

func (f fixture) get(name, revision string) (string, error) {
	var got atrest.Object
	if err := f.store.Get(f.Context(), atresttest.Path+"/"+name, storage.GetOptions{ResourceVersion: revision}, &got); err != nil {
		return "", err
	}
	return atresttest.Read(&got).Text, nil
}

func (f fixture) awaitCache(name, revision string) {
	servertest.Eventually(f.T, func() error {
		_, err := f.get(name, revision)
		return err
	})
}

func TestCurrentObjectsComeFromTheCache(t *testing.T) {
	f := start(t)
	const objects = 200
	for i := range objects {
		f.awaitCache(fmt.Sprint(i), f.put(fmt.Sprint(i), fmt.Sprint(i)))
	}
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
	f := start(t)
	f.put("changed", "old")
	f.awaitCache("deleted", f.put("deleted", "old"))
	f.codec.hold.Lock()
	defer f.codec.hold.Unlock()
	f.put("changed", "new")
	f.put("created", "new")
	_, err := f.etcd.Delete(t.Context(), atresttest.EtcdPath+"/deleted")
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
