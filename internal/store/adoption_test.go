package store_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/adoption"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/internal/store"
	workloadsv1 "github.com/strata/strata/pkg/apis/workloads/v1"
	"github.com/strata/strata/pkg/generated/clientset/versioned"
)

const group = "workloads.strata.dev"

func liveOn(client *clientv3.Client) etcd.Live {
	return etcd.Live{Store: etcd.Store{Prefix: layout.DefaultPrefix}, Clients: etcd.Clients{Main: client}}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAServerObeysEachPhase(t *testing.T) {
	ctx := t.Context()
	server := servertest.Start(t, pooltest.API())
	etcd := server.Etcd()
	lock, err := adoption.NewJournal(liveOn(etcd), group).AcquireLock(ctx, func() { t.Error("nobody else has the lock") })
	check(t, err)
	defer lock.Release()
	servers, _, err := liveservers.New(etcd, layout.DefaultPrefix, []string{group}).List(ctx)
	check(t, err)

	client := versioned.NewForConfigOrDie(server.Config).WorkloadsV1()
	pools := client.WorkerPools("default")
	create := func(name string) error {
		pool := &workloadsv1.WorkerPool{ObjectMeta: metav1.ObjectMeta{Name: name}}
		pool.Spec.Template.Containers = []workloadsv1.Container{{Name: "worker", Image: "worker:1"}}
		return client.RESTClient().Post().Namespace("default").Resource("workerpools").MaxRetries(0).Body(pool).Do(ctx).Error()
	}
	enter := func(phase adoption.Phase, reads, writes bool) {
		t.Helper()
		check(t, lock.Enter(ctx, phase, nil))
		servertest.Eventually(t, func() error {
			if lagging, err := lock.Lagging(ctx, servers); err != nil || len(lagging) > 0 {
				return fmt.Errorf("%v lag: %w", lagging, err)
			}
			return nil
		})
		readErr := client.RESTClient().Get().Resource("workerpools").MaxRetries(0).Do(ctx).Error()
		for what, got := range map[string]struct {
			allowed bool
			err     error
		}{"read": {reads, readErr}, "write": {writes, create(fmt.Sprint(phase, "-", lock.Record.Revision))}} {
			if got.allowed != (got.err == nil) || (got.err != nil && !strings.Contains(got.err.Error(), "adopt "+group)) {
				t.Errorf("a %s in the phase %s gives %v", what, phase, got.err)
			}
		}
	}
	watchFrom := func(resourceVersion string) <-chan watch.Event {
		w, err := pools.Watch(ctx, metav1.ListOptions{ResourceVersion: resourceVersion})
		check(t, err)
		t.Cleanup(w.Stop)
		return w.ResultChan()
	}
	wantExpired := func(what string, events <-chan watch.Event) {
		t.Helper()
		if event := <-events; event.Type != watch.Error || !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
			t.Errorf("%s gets %v", what, event)
		}
	}

	check(t, errors.Join(create("a"), create("b")))
	early, err := pools.List(ctx, metav1.ListOptions{Limit: 1})
	check(t, err)
	unrecorded := watchFrom(early.ResourceVersion)
	enter(adoption.Copying, false, false)
	wantExpired("a watch from when the group had no record", unrecorded)
	enter(adoption.Copied, true, false)
	enter(adoption.Switching, true, false)
	// The cluster's resourceVersion may be above the floor so far.
	held := watchFrom(strconv.FormatInt(lock.Record.Revision, 10))
	enter(adoption.Adopted, true, true)
	wantExpired("a watch from the switch", held)
	wantExpired("a watch from below the floor", watchFrom(early.ResourceVersion))
	for _, options := range []metav1.ListOptions{{Continue: early.Continue}, {ResourceVersion: early.ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchExact}} {
		if _, err := pools.List(ctx, options); !apierrors.IsResourceExpired(err) {
			t.Errorf("a list with %+v gives %v", options, err)
		}
	}

	// A reflector lists again from its last resourceVersion, and must then be able to watch.
	again, err := pools.List(ctx, metav1.ListOptions{ResourceVersion: early.ResourceVersion, Limit: 500})
	check(t, err)
	live := watchFrom(again.ResourceVersion)
	check(t, create("c"))
	if event := <-live; len(again.Items) != 3 || event.Type != watch.Added {
		t.Errorf("after a list of %d, the watch gets %v", len(again.Items), event)
	}

	// A late write to a CRD can give a watcher a resourceVersion of the cluster's that is above the floor so far.
	check(t, lock.Enter(ctx, adoption.Adopted, map[string]adoption.Copy{"unsearched": {}}))
	takenOver, late := lock.Record.TakenOver, strconv.FormatInt(lock.Record.Revision, 10)
	misled := watchFrom(late)
	enter(adoption.Adopted, true, true)
	for event := range misled {
		if event.Type == watch.Error {
			misled = nil
			break
		}
	}
	if misled != nil || lock.Record.TakenOver != takenOver {
		t.Errorf("a watch from before the search for late writes ended with no error, or the takeover moved to %d", lock.Record.TakenOver)
	}
	wantExpired("a new watch from before that search", watchFrom(late))
	again, err = pools.List(ctx, metav1.ListOptions{ResourceVersion: late})
	check(t, err)
	live = watchFrom(again.ResourceVersion)
	enter(adoption.Returning, true, false)
	enter(adoption.Releasing, true, false)
	enter(adoption.Returned, false, false)
	wantExpired("a watch that outlives the undo", live)
}

func TestAServerThatSleptThroughAnUndoServesNothing(t *testing.T) {
	etcd := servertest.Connect(t, servertest.StartEtcd(t).Endpoint)
	lock, err := adoption.NewJournal(liveOn(etcd), group).AcquireLock(t.Context(), nil)
	check(t, err)
	defer lock.Release()
	store.CheckStalledGate(t, lock)
}
