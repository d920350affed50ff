package adopt

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/adoption"
	"github.com/strata/strata/internal/etcd/embedded"
	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/kind"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newMove returns a run on a real etcd, and the one CRD of a cluster that takes no writes.
func newMove(t *testing.T) (*move, *crd) {
	folder, err := embedded.Open(t.TempDir())
	check(t, err)
	t.Cleanup(func() { _ = folder.Close() })
	running, err := folder.StartEtcd(t.Context(), embedded.DefaultQuota, slog.New(slog.DiscardHandler))
	check(t, err)
	t.Cleanup(running.Close)
	client, err := etcd.Dial(t.Context(), storagebackend.TransportConfig{ServerList: []string{running.Endpoint()}}, layout.DefaultPrefix)
	check(t, err)
	t.Cleanup(func() { _ = client.Close() })

	k := widgetKind(t)
	widgets := &crd{ObjectMeta: metav1.ObjectMeta{Name: k.GroupResource().String(), UID: "1"}}
	cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("the cluster got %s %s", r.Method, r.URL.Path)
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"items": [{"metadata": {"name": %q, "uid": %q}}]}`, widgets.Name, widgets.UID)
	}))
	t.Cleanup(cluster.Close)

	catalog := kind.Collect("strata", []*kind.Kind{k})
	live := etcd.NewLive(client, catalog, layout.DefaultPrefix, encryption.Config{})
	m := &move{Options: Options{Catalog: catalog, Group: k.Group, Live: &live}, kinds: catalog.Kinds}
	m.host, err = connect(&rest.Config{Host: cluster.URL}, catalog.Name, k.Group)
	check(t, err)
	return m, widgets
}

func TestWhatChangesDuringAMove(t *testing.T) {
	ctx := t.Context()
	m, widgets := newMove(t)
	refuses := func(err error, text string) {
		t.Helper()
		if !strings.Contains(fmt.Sprint(err), text) {
			t.Errorf("got %v, want %q", err, text)
		}
	}

	check(t, m.checkNoNewCRD(ctx, []*crd{widgets}))
	refuses(m.checkNoNewCRD(ctx, nil), widgets.Name+" was created during the copy")
	refuses(m.checkNoNewCRD(ctx, []*crd{{ObjectMeta: metav1.ObjectMeta{Name: widgets.Name, UID: "earlier"}}}), "was created during the copy")

	check(t, m.checkNoneLeftBehind(ctx, nil))
	_, err := m.Live.Client.Put(ctx, m.Live.Resource(m.kinds[0]).Objects+"default/late", "{}")
	check(t, err)
	check(t, m.checkNoneLeftBehind(ctx, []*crd{widgets}))
	refuses(m.checkNoneLeftBehind(ctx, nil), "lacks the CRD "+widgets.Name)

	m.lock, err = m.journal().AcquireLock(ctx, func() {})
	check(t, err)
	defer m.lock.Release()
	_, err = m.Live.Client.Delete(ctx, m.journal().Prefix()+"lock", clientv3.WithPrefix())
	check(t, err)
	if err := m.freeze(ctx, nil); !errors.Is(err, adoption.ErrLockLost) {
		t.Errorf("a run that has lost its lock freezes the CRDs: %v", err)
	}
}
