package watchcache_test

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"weak"

	clientv3 "go.etcd.io/etcd/client/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/store/atrest"
	"github.com/strata/strata/internal/store/atrest/atresttest"
	"github.com/strata/strata/internal/store/watchcache"
	"github.com/strata/strata/internal/upstream"
)

// write changes some objects many times, all in one revision each time. It returns the revision of every event.
func (f fixture) write(objects, times, size int) (revisions []string) {
	for range times {
		var puts []clientv3.Op
		for i := range objects {
			note := atresttest.Note{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}, Text: strings.Repeat("x", size)}
			puts = append(puts, clientv3.OpPut(atresttest.EtcdPath+"/"+note.Name, string(note.JSON())))
		}
		written, err := f.etcd.Txn(f.Context()).Then(puts...).Commit()
		f.check(err)
		revision := fmt.Sprint(written.Header.Revision)
		revisions = append(revisions, slices.Repeat([]string{revision}, objects)...)
		f.awaitCache("0", revision)
	}
	// A get waits only for the first event of a revision.
	last := f.put("last", "")
	f.awaitCache("last", last)
	return append(revisions, last)
}

// replays returns the revisions of the events from after one up to the last, or nil if that is too long ago.
func (f fixture) replays(after, last string) (revisions []string) {
	events, err := f.store.Watch(f.Context(), atresttest.Path, storage.ListOptions{ResourceVersion: after, Recursive: true, Predicate: storage.Everything})
	f.check(err)
	defer events.Stop()
	for event := range events.ResultChan() {
		if event.Type == watch.Error {
			if err := apierrors.FromObject(event.Object); !apierrors.IsResourceExpired(err) {
				f.Fatal(err)
			}
			return nil
		}
		if revisions = append(revisions, event.Object.(metav1.Object).GetResourceVersion()); revisions[len(revisions)-1] == last {
			return revisions
		}
	}
	f.Fatal("the watch ended early")
	return nil
}

func TestHistoryIsBoundedInBytes(t *testing.T) {
	for name, c := range map[string]struct {
		smallBefore, objects, times, size int
		// The history holds between so many events.
		least, most int
	}{
		"small objects":            {0, 1, 150, 10, 151, 151},
		"large objects":            {0, 1, 150, 900 << 10, 100, 110},
		"large ones after small":   {420, 1, 150, 900 << 10, 100, 110},
		"several in each revision": {420, 7, 60, 200 << 10, 280, 340},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			// These make the cache double its room for events, which then stands half empty.
			before := f.write(1, c.smallBefore, 10)
			revisions := append(before[len(before)-1:], f.write(c.objects, c.times, c.size)...)
			last := revisions[len(revisions)-1]
			for i, after := range revisions[:len(revisions)-1] {
				want := revisions[i+1:]
				if want[0] == after {
					continue
				}
				if got := f.replays(after, last); got != nil {
					if !slices.Equal(got, want) {
						t.Errorf("a watch from %s got %v, not %v", after, got, want)
					}
					if len(got) < c.least || len(got) > c.most {
						t.Errorf("the history has %d events, not %d to %d", len(got), c.least, c.most)
					}
					return
				}
			}
			t.Error("no watch could start")
		})
	}
}

func TestHistoryIsNeverCutInsideARevision(t *testing.T) {
	f := start(t)
	revisions := f.write(3, 4, 10)
	last := revisions[len(revisions)-1]
	f.check(watchcache.DropEvents(f.store, 7))
	if got := f.replays(revisions[3], last); !slices.Equal(got, revisions[6:]) {
		t.Errorf("a watch from the second revision got %v, not %v", got, revisions[6:])
	}
	if got := f.replays(revisions[0], last); got != nil {
		t.Errorf("a watch from the first revision, whose next is gone, got %v", got)
	}
}

func TestAListAtADroppedRevisionIsAsItWas(t *testing.T) {
	f := start(t)
	revisions := f.write(3, 4, 10)
	f.check(watchcache.DropEvents(f.store, 9))
	for _, revision := range slices.Compact(revisions[:12]) {
		var list atrest.List
		f.check(f.store.GetList(t.Context(), atresttest.Path, storage.ListOptions{
			ResourceVersion: revision, ResourceVersionMatch: metav1.ResourceVersionMatchExact, Recursive: true, Predicate: storage.Everything}, &list))
		if len(list.Items) != 3 || slices.ContainsFunc(list.Items, func(item atrest.Object) bool { return item.ResourceVersion != revision }) {
			t.Errorf("the list at %s has %v", revision, list.Items)
		}
	}
}

func TestWhatLeavesTheHistoryIsFreed(t *testing.T) {
	f := start(t)
	f.write(1, 420, 10)
	f.awaitCache("old", f.put("old", "first"))
	var held atrest.Object
	f.check(f.store.Get(t.Context(), atresttest.Path+"/old", storage.GetOptions{ResourceVersion: "0"}, &held))
	_, attributes, err := atrest.Attributes(&held)
	f.check(err)
	part := weak.Make(upstream.Attachment[byte](attributes))
	f.awaitCache("old", f.put("old", "replaced"))
	if runtime.GC(); part.Value() == nil {
		t.Fatal("the history does not hold the old state")
	}
	f.write(1, 120, 900<<10)
	servertest.Eventually(t, func() error {
		if runtime.GC(); part.Value() != nil {
			return errors.New("the old state is still held")
		}
		return nil
	})
}
