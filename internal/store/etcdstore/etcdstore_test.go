package etcdstore_test

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/value/encrypt/identity"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/strata/strata/internal/servertest"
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
		config := storagebackend.NewDefaultConfig("/registry", scheme.Codecs.CodecForVersions(
			scheme.Codecs.LegacyCodec(corev1.SchemeGroupVersion), scheme.Codecs.UniversalDeserializer(), corev1.SchemeGroupVersion, corev1.SchemeGroupVersion))
		config.Transformer = identity.NewEncryptCheckTransformer()
		store, destroy, err := stores.Open(config.ForResource(corev1.Resource("configmaps")), "/maps", nil,
			func() runtime.Object { return &corev1.ConfigMap{} }, func() runtime.Object { return &corev1.ConfigMapList{} }, nil, nil, nil)
		check(t, err)
		return store, destroy
	}
	_, destroyOther := open()
	store, destroy := open()
	defer destroy()
	events, err := store.Watch(t.Context(), "/maps", storage.ListOptions{Recursive: true, Predicate: storage.Everything})
	check(t, err)
	defer events.Stop()

	destroyOther()
	check(t, store.Create(t.Context(), "/maps/a", &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, nil, 0))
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
