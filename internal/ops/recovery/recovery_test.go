package recovery_test

import (
	"cmp"
	"strings"
	"sync"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/etcdtest"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/ops/quarantine"
	"github.com/strata/strata/internal/ops/recovery"
)

// sites returns two empty stores for each subtest. The second stands for a snapshot.
func sites(t *testing.T) func(*testing.T) (live, saved etcdtest.Store) {
	live, saved := etcdtest.Start(t), etcdtest.Start(t)
	return func(t *testing.T) (etcdtest.Store, etcdtest.Store) { return live.In(t), saved.In(t) }
}

func run(t *testing.T, live, saved etcdtest.Store, options recovery.Options) (recovery.Report, error) {
	options.Kinds = live.Catalog.Kinds
	if options.Progress == nil {
		options.Progress = func(string, int, int) {}
	}
	return recovery.Run(t.Context(), live.Live, saved.Source, options)
}

func TestWhatBecomesOfOneKey(t *testing.T) {
	const sealed = "k8s:enc:aesgcm:v1:lost:data"
	pool, changed := etcdtest.Value("a", 1), etcdtest.Value("a", 2)
	future := strings.Replace(pool, "v1alpha1", "v2", 1)
	overwrite := recovery.Options{Overwrite: true}
	fresh := sites(t)
	for name, c := range map[string]struct {
		saved, current string
		options        recovery.Options
		// counts are those of created, replaced, deleted and differing objects.
		counts [4]int
		// holds is part of the value afterwards, and says part of what is reported of the key.
		holds, says string
	}{
		"absent":                      {pool, "", recovery.Options{}, [4]int{1, 0, 0, 0}, pool, ""},
		"absent, at another version":  {pool, "", recovery.Options{To: "v1"}, [4]int{1, 0, 0, 0}, `"replicas":1`, ""},
		"absent, in a dry run":        {pool, "", recovery.Options{DryRun: true}, [4]int{1, 0, 0, 0}, "", ""},
		"the same":                    {pool, pool + "\n", overwrite, [4]int{}, pool + "\n", ""},
		"changed":                     {pool, changed, recovery.Options{}, [4]int{0, 0, 0, 1}, changed, ""},
		"overwritten":                 {pool, changed, overwrite, [4]int{0, 1, 0, 0}, `"generation":2`, ""},
		"another object":              {pool, strings.Replace(changed, "uid-", "other-", 1), overwrite, [4]int{0, 1, 0, 0}, pool, ""},
		"created later":               {"", pool, overwrite, [4]int{}, pool, ""},
		"pruned":                      {"", pool, recovery.Options{Prune: true}, [4]int{0, 0, 1, 0}, "", ""},
		"garbage":                     {pool, "junk", recovery.Options{}, [4]int{0, 1, 0, 0}, pool, ""},
		"under a lost key":            {pool, sealed, recovery.Options{}, [4]int{0, 1, 0, 0}, pool, "is now in quarantine"},
		"readable by a live server":   {pool, future, recovery.Options{}, [4]int{}, future, "the server newest has what it takes"},
		"garbage in the snapshot":     {"junk", "", recovery.Options{}, [4]int{}, "", "unreadable in the snapshot: garbage"},
		"repaired since the snapshot": {"junk", pool, recovery.Options{}, [4]int{0, 0, 0, 1}, pool, ""},
		"with an unknown field":       {etcdtest.WithUnknownField(pool), "", recovery.Options{To: "v1"}, [4]int{}, "", "fields that this build does not know"},
		"with an absent owner":        {etcdtest.WithOwner(pool, "b"), "", recovery.Options{}, [4]int{1, 0, 0, 0}, "uid-b", "its owner " + etcdtest.Key + "b is absent"},
	} {
		t.Run(name, func(t *testing.T) {
			live, saved := fresh(t)
			live.AddServer("newest", cmp.Or(c.options.To, "v1alpha1"), func(r *liveservers.Resource) { r.DecodableVersions = append(r.DecodableVersions, "v2") })
			live.Plant(1)
			saved.Plant(1)
			if c.saved != "" {
				saved.Put("a", c.saved)
			}
			if c.current != "" {
				live.Put("a", c.current)
			}
			report, err := run(t, live, saved, c.options)
			etcdtest.Check(t, err)
			r := report.Resources[0]
			etcdtest.Same(t, "created, replaced, deleted and differing", [4]int{r.Created, r.Replaced, r.Deleted, r.Differing}, c.counts)
			etcdtest.Says(t, live.Raw("a"), c.holds)
			etcdtest.Says(t, append(r.Skipped, r.Warnings...), c.says)
			etcdtest.Same(t, "whether the key is absent, and whether nothing is reported", []bool{live.Raw("a") == "", len(r.Skipped)+len(r.Warnings) == 0}, []bool{c.holds == "", c.says == ""})
		})
	}

	t.Run("under a lost key, with another value in quarantine", func(t *testing.T) {
		live, saved := fresh(t)
		live.AddServer("server", "v1")
		saved.Put("a", pool)
		for _, value := range []string{sealed, sealed + "2"} {
			live.Put("a", value)
			report, err := run(t, live, saved, recovery.Options{})
			if etcdtest.Check(t, err); value != sealed {
				etcdtest.Says(t, report.Err(), "an earlier value of "+etcdtest.Key+"a is in quarantine")
			}
		}
		etcdtest.Same(t, "the later value", live.Raw("a"), sealed+"2")
		live.Delete("a")
		_, err := quarantine.Release(t.Context(), live.Live, etcdtest.Key+"a")
		etcdtest.Check(t, err)
		etcdtest.Same(t, "the earlier value", live.Raw("a"), sealed)
	})
}

func TestEveryOwnerIsWrittenFirst(t *testing.T) {
	live, saved := sites(t)(t)
	lineage := []string{"e", "b", "d", "a", "c"}
	saved.Put(lineage[0], etcdtest.Value(lineage[0], 1))
	for i, name := range lineage[1:] {
		saved.Put(name, etcdtest.WithOwner(etcdtest.Value(name, 1), lineage[i]))
	}
	_, err := run(t, live, saved, recovery.Options{})
	etcdtest.Check(t, err)
	revisions := live.Revisions()
	for i, name := range lineage[1:] {
		if owner := revisions[lineage[i]]; owner == 0 || revisions[name] <= owner {
			t.Errorf("%s did not come back after its owner: %v", name, revisions)
		}
	}
}

func TestRecoveryAroundWriters(t *testing.T) {
	live, saved := sites(t)(t)
	saved.Plant(300)
	saved.Put("x", etcdtest.WithOwner(etcdtest.Value("x", 1), "y"))
	saved.Put("y", etcdtest.WithOwner(etcdtest.Value("y", 1), "x"))
	live.Put("extra", etcdtest.Value("extra", 1))
	meanwhile := sync.OnceFunc(func() {
		live.Put(etcdtest.Name(200), etcdtest.Value(etcdtest.Name(200), 9999))
		live.Put("meanwhile", etcdtest.Value("meanwhile", 1))
	})
	report, err := run(t, live, saved, recovery.Options{Prune: true, Progress: func(step string, _, _ int) {
		if step == "Recovering" {
			meanwhile()
		}
	}})
	etcdtest.Check(t, err)
	r := report.Resources[0]
	etcdtest.Same(t, "created, deleted and differing", []int{r.Created, r.Deleted, r.Differing}, []int{301, 1, 1})
	etcdtest.Same(t, "what was written meanwhile", []string{live.Raw(etcdtest.Name(200)), live.Raw("meanwhile")}, []string{etcdtest.Value(etcdtest.Name(200), 9999), etcdtest.Value("meanwhile", 1)})
}

func TestASnapshotFromHalfAnAdoptionNeedsForce(t *testing.T) {
	fresh := sites(t)
	for phase, partial := range map[string]bool{"copying": true, "returned": true, "switching": false} {
		live, saved := fresh(t)
		live.Plant(3)
		saved.Plant(1)
		saved.PutKey("/registry/_strata/"+etcdtest.Group+"/adoption/state/record", `{"phase":"`+phase+`"}`)
		_, err := run(t, live, saved, recovery.Options{Prune: true})
		if partial {
			etcdtest.Says(t, err, "nothing was written", "may lack objects", "--force")
			etcdtest.Same(t, "pools after the refusal", len(live.Revisions()), 3)
			_, err = run(t, live, saved, recovery.Options{Prune: true, Force: true})
		}
		etcdtest.Check(t, err)
		etcdtest.Same(t, "pools after a recovery from the phase "+phase, len(live.Revisions()), 1)
	}
}

func TestAMoveLeavesNoLaterWriteBehind(t *testing.T) {
	main, saved := sites(t)(t)
	split := etcdtest.On(t, etcd.Clients{Main: main.Client, Overrides: map[schema.GroupResource]*clientv3.Client{main.Kind.GroupResource(): etcdtest.StartEtcd(t)}})
	saved.Plant(2)
	for _, later := range []string{"created", etcdtest.Name(1)} {
		split.In(t)
		main.Plant(2)
		main.Put(later, etcdtest.Value(later, 9))
		_, err := run(t, split, saved, recovery.Options{NewEtcd: true})
		etcdtest.Says(t, err, "nothing was written", "after the snapshot", etcdtest.Key+later)
		etcdtest.Same(t, "pools in the new etcd after the refusal", len(split.Revisions()), 0)
		_, err = run(t, split, saved, recovery.Options{NewEtcd: true, Overwrite: true, Prune: true})
		etcdtest.Check(t, err)
		etcdtest.Same(t, "pools in the new etcd", len(split.Revisions()), 2)
	}

	split.In(t)
	main.Plant(2)
	_, err := run(t, split, saved, recovery.Options{NewEtcd: true})
	etcdtest.Check(t, err)
	etcdtest.Same(t, "pools that a current snapshot has moved", len(split.Revisions()), 2)
}
