package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"

	"github.com/strata/strata/internal/etcd/embedded"
	"github.com/strata/strata/internal/store/atrest/atresttest"
	"github.com/strata/strata/internal/store/etcdstore"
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
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{etcd.Endpoint()}})
	check(err)
	defer func() { check(client.Close()) }()
	notes := atresttest.Resource()
	direct, destroy, err := etcdstore.New(client, 0).Open(notes, notes.Codec)
	check(err)
	defer destroy()

	const key = atresttest.Path + "/held"
	created := notes.New()
	check(direct.Create(t.Context(), key, atresttest.Note{ObjectMeta: metav1.ObjectMeta{Name: "held", Finalizers: []string{"a", "b"}}}.Object(), created, 0))
	const filler = 1 << 20
	for i := range embedded.MinQuota/filler + 4 {
		_, err := client.Put(embedded.ForDeletion(t.Context()), fmt.Sprint("filler", i), string(make([]byte, filler)))
		check(err)
	}
	// This commits the writes, so that the size of the database counts them all.
	_, err = client.Defragment(t.Context(), etcd.Endpoint())
	check(err)

	store, out := deletingStore{laggingStore{direct, created}}, notes.New()
	edit := func(change func(*atresttest.Note)) error {
		return store.GuaranteedUpdate(t.Context(), key, out, false, nil, storage.SimpleUpdate(func(obj runtime.Object) (runtime.Object, error) {
			note := atresttest.Read(obj)
			change(&note)
			return note.Object(), nil
		}), nil)
	}
	removeFinalizer := func(m *atresttest.Note) { m.Finalizers = m.Finalizers[1:] }
	if err := edit(removeFinalizer); !errors.Is(err, rpctypes.ErrNoSpace) {
		t.Fatalf("an update of an object that stays: got %v, want no space", err)
	}
	check(edit(func(m *atresttest.Note) { m.DeletionTimestamp = new(metav1.Now()) }))
	check(edit(removeFinalizer))
	if stored := atresttest.Read(out); stored.DeletionTimestamp == nil || len(stored.Finalizers) != 1 {
		t.Errorf("got %+v, want it marked for deletion with one finalizer", stored.ObjectMeta)
	}
}
