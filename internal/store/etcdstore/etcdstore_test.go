package etcdstore_test

import (
	"errors"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/store/atrest/atresttest"
	"github.com/strata/strata/internal/store/etcdstore"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAStoreOutlivesAnotherAndIsCompacted(t *testing.T) {
	stores := etcdstore.New(servertest.StartEtcd(t).Client, 100*time.Millisecond)
	defer stores.Close()
	open := func() (storage.Interface, func()) {
		notes := atresttest.Resource()
		store, destroy, err := stores.Open(notes, notes.Codec)
		check(t, err)
		return store, destroy
	}
	_, destroyOther := open()
	store, destroy := open()
	defer destroy()
	events, err := store.Watch(t.Context(), atresttest.Path, storage.ListOptions{Recursive: true, Predicate: storage.Everything})
	check(t, err)
	defer events.Stop()

	destroyOther()
	check(t, store.Create(t.Context(), atresttest.Path+"/a", atresttest.Note{ObjectMeta: metav1.ObjectMeta{Name: "a"}}.Object(), nil, 0))
	if event := <-events.ResultChan(); event.Type != watch.Added {
		t.Errorf("the watch gave %v", event)
	}
	servertest.Eventually(t, func() error {
		if store.CompactRevision() == 0 {
			return errors.New("etcd is not compacted")
		}
		return nil
	})
}
