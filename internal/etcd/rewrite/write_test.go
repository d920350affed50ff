package rewrite_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/etcdtest"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/etcd/rewrite"
)

func newWriter(t *testing.T, s etcdtest.Store, options rewrite.Options) *rewrite.Writer {
	w, err := rewrite.NewWriter(t.Context(), s.Live, s.Kind, options)
	etcdtest.Check(t, err)
	return w
}

func creations(n int) (changes []*rewrite.Change) {
	for i := range n {
		changes = append(changes, &rewrite.Change{Key: etcdtest.Key + etcdtest.Name(i), Value: "new"})
	}
	return changes
}

func ignore([]*rewrite.Change) {}

func countRevisions(s etcdtest.Store) int {
	return len(slices.Compact(slices.Sorted(maps.Values(s.Revisions()))))
}

// Each case runs with the objects in the main etcd, and in one of their own.
func TestWrite(t *testing.T) {
	cases := map[string]func(*testing.T, etcdtest.Store){
		"with no server, a batch is one transaction": func(t *testing.T, s etcdtest.Store) {
			etcdtest.Check(t, newWriter(t, s, rewrite.Options{}).Write(t.Context(), creations(250), ignore))
			etcdtest.Same(t, "objects and revisions", []int{len(s.Revisions()), countRevisions(s)}, []int{250, 3})
		},
		"a server that agrees gets a revision for each object, even if it joins late": func(t *testing.T, s etcdtest.Store) {
			w := newWriter(t, s, rewrite.Options{Version: "v1"})
			s.AddServer("latecomer", "v1")
			etcdtest.Check(t, w.Write(t.Context(), creations(250), ignore))
			etcdtest.Same(t, "revisions", countRevisions(s), 250)
		},
		"a server that disagrees stops the next write": func(t *testing.T, s etcdtest.Store) {
			s.AddServer("first", "v1")
			w := newWriter(t, s, rewrite.Options{})
			s.AddServer("latecomer", "v1alpha1")
			etcdtest.Says(t, w.Write(t.Context(), creations(3), ignore), "latecomer writes v1alpha1")
			etcdtest.Same(t, "objects", len(s.Revisions()), 0)
		},
		"a key that has changed is left, and the rest of its batch is written": func(t *testing.T, s etcdtest.Store) {
			s.Put(etcdtest.Name(1), "theirs")
			s.Put("gone", "old")
			changes := append(creations(2), &rewrite.Change{Key: etcdtest.Key + "gone", Revision: s.Revisions()["gone"]})
			etcdtest.Check(t, newWriter(t, s, rewrite.Options{}).Write(t.Context(), changes, ignore))
			etcdtest.Same(t, "the values", []string{s.Raw(etcdtest.Name(0)), s.Raw(etcdtest.Name(1)), s.Raw("gone")}, []string{"new", "theirs", ""})
			etcdtest.Same(t, "the revisions of the writes", []int64{changes[0].WrittenAt, changes[1].WrittenAt}, []int64{s.Revisions()[etcdtest.Name(0)], 0})
		},
		"a value past the limit of etcd or of gRPC is refused alone": func(t *testing.T, s etcdtest.Store) {
			changes := creations(4)
			for i, size := range []int{800 << 10, 1800 << 10, 2400 << 10, 800 << 10} {
				changes[i].Value = strings.Repeat("x", size)
			}
			etcdtest.Check(t, newWriter(t, s, rewrite.Options{}).Write(t.Context(), changes, ignore))
			etcdtest.Says(t, changes[1].Refused, "too large")
			etcdtest.Says(t, changes[2].Refused, "too large")
			etcdtest.Same(t, "the pools", slices.Sorted(maps.Keys(s.Revisions())), []string{etcdtest.Name(0), etcdtest.Name(3)})
		},
		"a rate allows bursts of a tenth of a second": func(t *testing.T, s etcdtest.Store) {
			var sizes []int
			start := time.Now()
			etcdtest.Check(t, newWriter(t, s, rewrite.Options{Rate: 300}).Write(t.Context(), creations(90), func(batch []*rewrite.Change) { sizes = append(sizes, len(batch)) }))
			etcdtest.Same(t, "the batches", sizes, []int{30, 30, 30})
			// The limiter can only be late.
			if took := time.Since(start); took < 190*time.Millisecond {
				t.Errorf("90 objects at a rate of 300 took %v", took)
			}
		},
	}
	one := etcdtest.Start(t)
	two := etcdtest.On(t, etcd.Clients{Main: one.Client, Overrides: map[schema.GroupResource]*clientv3.Client{one.Kind.GroupResource(): etcdtest.StartEtcd(t)}})
	for where, s := range map[string]etcdtest.Store{"one etcd": one, "two etcds": two} {
		for name, run := range cases {
			t.Run(where+"/"+name, func(t *testing.T) { run(t, s.In(t)) })
		}
	}
}

func TestAWriterMustFitTheServers(t *testing.T) {
	store := etcdtest.Start(t)
	otherFiles := func(r *liveservers.Resource) { r.Definition = "other" }
	for name, c := range map[string]struct {
		adjust  func(*liveservers.Resource)
		options rewrite.Options
		want    string
	}{
		"another version":          {func(*liveservers.Resource) {}, rewrite.Options{Version: "v1beta1"}, "--storage-version workerpools=v1beta1"},
		"another key":              {func(r *liveservers.Resource) { r.WriteKey.Name = "aescbc:one" }, rewrite.Options{}, "--encryption-provider-config"},
		"a version that is newer":  {func(r *liveservers.Resource) { r.StorageVersion = "v2" }, rewrite.Options{}, "run the servers' own build"},
		"other files":              {otherFiles, rewrite.Options{}, "another definition"},
		"other files in a dry run": {otherFiles, rewrite.Options{Match: rewrite.AnyDefinition}, "<nil>"},
		"more fields":              {func(r *liveservers.Resource) { r.Fields = "more" }, rewrite.Options{Match: rewrite.SameFields}, "may know fields"},
	} {
		t.Run(name, func(t *testing.T) {
			s := store.In(t)
			s.AddServer("server", "v1", c.adjust)
			_, err := rewrite.NewWriter(t.Context(), s.Live, s.Kind, c.options)
			etcdtest.Says(t, err, c.want)
		})
	}
}
