package storage

import (
	"context"
	"log/slog"
	"maps"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apistorage "k8s.io/apiserver/pkg/storage"

	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/store"
	"github.com/strata/strata/internal/store/atrest"
	"github.com/strata/strata/internal/store/membership"
)

// clusterRecord stands in for the ConfigMap. test/e2e has the real one.
type clusterRecord map[string]string

func (c clusterRecord) Stores(context.Context) (map[string]string, error) { return maps.Clone(c), nil }

func (c clusterRecord) Record(_ context.Context, group, id string) error {
	c[group] = id
	return nil
}

// guard returns the guard of a server of the cluster that starts on a site.
func (c clusterRecord) guard(s site) (*store.IdentityGuard, *store.Etcd) {
	s.t.Helper()
	main := store.NewEtcd(s.etcd, layout.DefaultPrefix, 0, false)
	s.t.Cleanup(main.Close)
	guard, err := store.NewIdentityGuard(s.t.Context(), s.live(), main, c, slog.New(slog.DiscardHandler))
	check(s.t, err)
	return guard, main
}

// knows expects the verdict of a server of a cluster that starts on a site.
func (c clusterRecord) knows(s site, want bool, what string) {
	s.t.Helper()
	guard, _ := c.guard(s)
	same(s.t, "whether the cluster knows "+what, guard.Err() == nil, want)
}

func (s site) wipe() {
	s.t.Helper()
	_, err := s.etcd.Delete(s.t.Context(), "/", clientv3.WithPrefix())
	check(s.t, err)
}

func TestNoListEndsInTheWrongStore(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.plant(3)
	// The guard does not run, so only the requests can notice.
	guard, main := clusterRecord{}.guard(s)
	live := s.live()
	member, err := membership.Join(t.Context(), live, membership.Settings{
		ID: "server", StorageVersion: func(*kind.Kind) string { return v1 }, Served: func(*kind.Kind, string) bool { return true }, Log: slog.New(slog.DiscardHandler),
	})
	check(t, err)
	defer member.Leave()
	gates, err := store.NewAdoptionGates(t.Context(), live, "server", true)
	check(t, err)
	pools, err := store.Open(store.Config{Resource: member.Resource(live.Catalog.Kinds[0]), Etcd: main, Adoption: gates[group], Identity: guard})
	check(t, err)
	defer pools.Close()
	options := apistorage.ListOptions{Recursive: true, Predicate: apistorage.Everything}
	options.Predicate.Limit = 2
	page := pools.NewList().(*atrest.List)
	check(t, pools.GetList(t.Context(), pools.Path(), options, page))
	s.wipe()
	options.Predicate.Continue = page.Continue
	if err := pools.GetList(t.Context(), pools.Path(), options, pools.NewList()); !apierrors.IsServiceUnavailable(err) {
		t.Errorf("the last page gave %v", err)
	}
}

func TestWhichStoreIsTheSame(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.plant(2)
	fromBeforeTheRecord := s.backUp()
	other := clusterRecord{}
	other.knows(s, true, "the store that it had before there was a record")
	foreign := s.backUp()

	s.wipe()
	ours := clusterRecord{}
	ours.knows(s, true, "its first store")
	s.plant(3)
	from := s.backUp()
	s.put("broken", "junk")
	withDamage := s.backUp()
	s.run("recover", foreign).exits(1, "nothing was written", "another installation", "--force")
	other.knows(s, false, "another's store")
	ours.knows(s, true, "its store after a stranger has looked at it")

	s.wipe()
	ours.knows(s, false, "an empty store")
	s.run("status").exits(0, "The servers refuse this store")
	s.run("snapshot", strings.TrimPrefix(from, "--from=")).exits(1, "nothing was saved", "--force")
	same(t, "the bytes that are piped", len(s.run("snapshot", "-").exits(1).stdout), 0)
	s.run("snapshot", "-", "--force").exits(0)
	s.run("recover", foreign).exits(1, "another installation")
	s.run("recover", from, "--dry-run").exits(0)
	s.run("recover", from, "-n", "default").exits(0, "still refuse")
	s.run("recover", withDamage).exits(1, "still refuse")
	ours.knows(s, false, "a store that is recovered in part")
	s.run("status").exits(0, "The servers refuse this store").lacks("retire")
	s.run("retire", "wp", v1beta1, askNobody, "--to", v1).exits(1, "the servers refuse this store", "No stored object was changed")
	s.run("recover", from).exits(0).lacks("still refuse")
	ours.knows(s, true, "a recovered store")

	s.wipe()
	s.run("recover", from).exits(0)
	ours.knows(s, true, "a store that was recovered while no server ran")

	restored := servertest.New(t, s.api)
	local(t).run("restore", strings.TrimPrefix(from, "--from="), "--data-dir", restored.DataDir).exits(0)
	restored.Restart()
	ours.knows(site{t: t, etcd: restored.Etcd()}, true, "a restored store")

	for _, takeOver := range [][]string{{"accept"}, {"recover", fromBeforeTheRecord}, {"recover", foreign, "--force"}} {
		s.wipe()
		ours.knows(s, false, "an empty store")
		s.run(takeOver...).exits(0)
		ours.knows(s, true, "its store after "+strings.Join(takeOver, " "))
		other.knows(s, false, "a store that another has taken")
		if takeOver[0] == "accept" {
			ours.knows(site{t: t, etcd: restored.Etcd()}, false, "the store from before")
			s.plant(1)
			s.recovers([4]int{2, 0, 0, 0}, from)
		}
	}

	// After the loss of a whole cluster, a new installation takes the old one's snapshot, in any number of runs.
	s.wipe()
	fresh := clusterRecord{}
	fresh.knows(s, true, "its first store")
	s.recovers([4]int{1, 0, 0, 0}, from, "wp", poolName(0))
	s.recovers([4]int{2, 0, 0, 0}, from)
	fresh.knows(s, true, "its store after a recovery")
}
