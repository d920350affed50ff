//go:build faults

package faults

import (
	"context"
	"fmt"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

const (
	keyPrefix      = "/registry/" + group + "/workerpools/default/"
	reconnectDelay = 100 * time.Millisecond
)

// position is the revision up to which someone has seen everything.
type position struct{ atomic.Int64 }

func (p *position) await(t *testing.T, who string, revision int64) {
	t.Helper()
	retry(t, func(context.Context) error {
		if at := p.Load(); at < revision {
			return fmt.Errorf("%s is at revision %d, not %d", who, at, revision)
		}
		return nil
	})
}

// recorder writes the journal, from a watch on etcd itself.
type recorder struct {
	position position
	mu       sync.Mutex
	journal  journal
}

func (r *recorder) run(ctx context.Context, t *testing.T, etcd *clientv3.Client) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for response := range etcd.Watch(clientv3.WithRequireLeader(ctx), "/", clientv3.WithPrefix(), clientv3.WithRev(r.position.Load()+1)) {
			if response.CompactRevision != 0 {
				t.Errorf("the journal has a gap before revision %d", response.CompactRevision)
				r.position.Store(response.CompactRevision)
			}
			r.record(response.Events)
		}
	}, reconnectDelay)
}

func (r *recorder) record(events []*clientv3.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range events {
		c := change{revision: e.Kv.ModRevision, name: path.Base(string(e.Kv.Key)), kind: watch.Modified}
		if e.IsCreate() {
			c.kind = watch.Added
		} else if e.Type == clientv3.EventTypeDelete {
			c.kind = watch.Deleted
		}
		if strings.HasPrefix(string(e.Kv.Key), keyPrefix) {
			r.journal = append(r.journal, c)
		}
		r.position.Store(c.revision)
	}
}

func (r *recorder) read() journal {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.journal
}

// watcher follows one version on one server as an informer would: it resumes
// where it was cut off, and lists again only after a 410.
type watcher struct {
	name, version string
	pools         dynamic.ResourceInterface
	position      position

	// These are read when run has returned.
	streams []stream
	expired int
}

func newWatcher(server int, cl client, version string) *watcher {
	return &watcher{name: fmt.Sprintf("the watcher of %s on server %d", version, server), version: version, pools: cl.pools(version)}
}

func (w *watcher) run(ctx context.Context) {
	mustList := true
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		s := stream{watcher: w.name, version: w.version, from: w.position.Load()}
		if mustList && w.list(ctx, &s) != nil {
			return
		}
		err := w.follow(ctx, &s)
		if mustList = apierrors.IsResourceExpired(err) || apierrors.IsGone(err); mustList {
			w.expired++
		}
		w.streams = append(w.streams, s)
	}, reconnectDelay)
}

func (w *watcher) list(ctx context.Context, s *stream) error {
	list, err := w.pools.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	s.from, s.listed = revisionOf(list.GetResourceVersion()), map[string]int64{}
	for _, item := range list.Items {
		s.listed[item.GetName()] = revisionOf(item.GetResourceVersion())
	}
	w.position.Store(s.from)
	return nil
}

func (w *watcher) follow(ctx context.Context, s *stream) error {
	events, err := w.pools.Watch(ctx, metav1.ListOptions{ResourceVersion: fmt.Sprint(s.from)})
	if err != nil {
		return err
	}
	defer events.Stop()
	for e := range events.ResultChan() {
		if e.Type == watch.Error {
			return apierrors.FromObject(e.Object)
		}
		obj := e.Object.(*unstructured.Unstructured)
		revision := revisionOf(obj.GetResourceVersion())
		s.events = append(s.events, event{change{revision, obj.GetName(), e.Type}, decode(obj, w.version)})
		w.position.Store(revision)
	}
	return nil
}
