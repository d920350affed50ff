package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/strata/strata/internal/etcd/embedded"
)

// laggingStore starts each update from one old copy, as a watch cache that is behind does.
type laggingStore struct {
	storage.Interface
	cached runtime.Object
}

func (s laggingStore) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, _ runtime.Object,
) error {
	return s.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, update, s.cached.DeepCopyObject())
}

func TestAFullEtcdDeletesThroughACacheThatIsBehind(t *testing.T) {
	t.Parallel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	folder, err := embedded.Open(t.TempDir())
	check(err)
	defer func() { check(folder.Close()) }()
	etcd, err := folder.StartEtcd(t.Context(), embedded.MinQuota, slog.New(slog.DiscardHandler))
	check(err)
	defer etcd.Close()
	config := storagebackend.NewDefaultConfig("/registry", scheme.Codecs.LegacyCodec(corev1.SchemeGroupVersion))
	config.Codec = scheme.Codecs.CodecForVersions(config.Codec, scheme.Codecs.UniversalDeserializer(), corev1.SchemeGroupVersion, corev1.SchemeGroupVersion)
	config.Transport.ServerList = []string{etcd.Endpoint()}
	direct, destroy, err := generic.NewRawStorage(config.ForResource(corev1.Resource("configmaps")),
		func() runtime.Object { return &corev1.ConfigMap{} }, func() runtime.Object { return &corev1.ConfigMapList{} }, "/maps")
	check(err)
	defer destroy()

	const key = "/maps/held"
	created := &corev1.ConfigMap{}
	check(direct.Create(t.Context(), key, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "held", Finalizers: []string{"a", "b"}}}, created, 0))
	client, err := clientv3.New(clientv3.Config{Endpoints: config.Transport.ServerList})
	check(err)
	defer func() { check(client.Close()) }()
	const filler = 1 << 20
	for i := range embedded.MinQuota/filler + 4 {
		_, err := client.Put(embedded.ForDeletion(t.Context()), fmt.Sprint("filler", i), string(make([]byte, filler)))
		check(err)
	}
	// This commits the writes, so that the size of the database counts them all.
	_, err = client.Defragment(t.Context(), etcd.Endpoint())
	check(err)

	store, stored := deleteWhenFull(laggingStore{direct, created}), &corev1.ConfigMap{}
	edit := func(change func(*corev1.ConfigMap)) error {
		return store.GuaranteedUpdate(t.Context(), key, stored, false, nil, storage.SimpleUpdate(func(obj runtime.Object) (runtime.Object, error) {
			change(obj.(*corev1.ConfigMap))
			return obj, nil
		}), nil)
	}
	removeFinalizer := func(m *corev1.ConfigMap) { m.Finalizers = m.Finalizers[1:] }
	if err := edit(removeFinalizer); !errors.Is(err, rpctypes.ErrNoSpace) {
		t.Fatalf("an update of an object that stays: got %v, want no space", err)
	}
	check(edit(func(m *corev1.ConfigMap) { m.DeletionTimestamp = new(metav1.Now()) }))
	check(edit(removeFinalizer))
	if stored.DeletionTimestamp == nil || len(stored.Finalizers) != 1 {
		t.Errorf("got %+v, want it marked for deletion with one finalizer", stored.ObjectMeta)
	}
}
