package migrate_test

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/etcdtest"
	"github.com/strata/strata/internal/ops/migrate"
	"github.com/strata/strata/pkg/apis/workloads"
	"github.com/strata/strata/pkg/apis/workloads/v1beta1"
)

func run(ctx context.Context, t testing.TB, live etcd.Live, options migrate.Options) (migrate.Result, error) {
	migration, err := migrate.Prepare(ctx, live, live.Catalog.Kinds[0], options)
	etcdtest.Check(t, err)
	return migration.Run(ctx)
}

func TestEveryDirectionKeepsTheObject(t *testing.T) {
	s := etcdtest.Start(t)
	s.Put("rich", strings.NewReplacer("v1alpha1", "v1", `"size":1,"image":"worker:1"`,
		`"replicas":0,"template":{"labels":{"a":"b"},"containers":[{"name":"a","image":"a"},{"name":"b","image":"b","command":["<é>"]}]}`).Replace(etcdtest.Value("rich", 1)))
	s.Put("plain", etcdtest.Value("plain", 2))
	var first string
	for _, to := range []string{"v1alpha1", "v1", "v1beta1", "v1alpha1", "v1beta1", "v1", "v1alpha1"} {
		before := s.Revisions()
		planned, err := run(t.Context(), t, s.Live, migrate.Options{To: to, DryRun: true})
		etcdtest.Check(t, err)
		etcdtest.Same(t, "revisions after a dry run", s.Revisions(), before)
		for _, want := range []int{planned.Pending, 0} {
			result, err := run(t.Context(), t, s.Live, migrate.Options{To: to})
			etcdtest.Check(t, errors.Join(err, result.Err()))
			etcdtest.Same(t, "objects migrated to "+to, result.Migrated, want)
		}
		etcdtest.Same(t, "stored versions", s.Versions(), map[string]int{to: 2})
		if first = cmp.Or(first, s.Raw("rich")); to == "v1alpha1" {
			etcdtest.Same(t, "the value after a round trip", s.Raw("rich"), first)
		}
	}
}

func TestMigrationSkipsWhatItWouldDamage(t *testing.T) {
	s := etcdtest.Start(t)
	s.Plant(5)
	skipped := map[string]string{
		"garbage": "\x00junk",
		"newer":   etcdtest.WithUnknownField(etcdtest.Value("newer", 1)),
		// In UTC this is the year 10000, which can be written but not read.
		"late": etcdtest.WithMetadata(etcdtest.Value("late", 1), `"deletionTimestamp":"9999-12-31T23:59:59-01:00"`),
	}
	for name, value := range skipped {
		s.Put(name, value)
	}
	for _, dryRun := range []bool{true, false} {
		result, err := run(t.Context(), t, s.Live, migrate.Options{To: "v1", DryRun: dryRun})
		etcdtest.Check(t, err)
		etcdtest.Says(t, result.Skipped, "garbage: garbage", "newer: ", "spec.priority", "late: it would not read back from v1")
		etcdtest.Says(t, result.Err(), "3 objects of "+etcdtest.Resource+" cannot be migrated")
		etcdtest.Same(t, "objects that were or would be migrated", result.Migrated+result.Pending, 5)
	}
	for name, value := range skipped {
		etcdtest.Same(t, name, s.Raw(name), value)
	}

	lossy := s.Live
	lossy.Catalog = etcdtest.Catalog(t, func(scheme *runtime.Scheme) error {
		return scheme.AddConversionFunc((*workloads.WorkerPool)(nil), (*v1beta1.WorkerPool)(nil), func(in, out any, scope conversion.Scope) error {
			view := out.(*v1beta1.WorkerPool)
			err := v1beta1.Convert_workloads_WorkerPool_To_v1beta1_WorkerPool(in.(*workloads.WorkerPool), view, scope)
			view.Spec.Replicas = nil
			return err
		})
	})
	// Only the pool whose count is the default survives that converter.
	result, err := run(t.Context(), t, lossy, migrate.Options{To: "v1beta1"})
	etcdtest.Check(t, err)
	etcdtest.Says(t, result.Skipped, etcdtest.Name(0)+": it would not read back the same")
	etcdtest.Same(t, "stored versions", s.Versions(), map[string]int{"v1": 4, "v1beta1": 1, "v1alpha1": 2, "": 1})
}

func TestAValueThatGrowsTooLargeIsSkipped(t *testing.T) {
	s := etcdtest.Start(t)
	// A hidden quote needs four bytes in a carrier and two outside one.
	for name, quotes := range map[string]int{"fits": 1 << 10, "grows": 450 << 10} {
		s.Put(name, strings.NewReplacer("v1alpha1", "v1", `"size":1,"image":"worker:1"`,
			`"template":{"containers":[{"name":"a","image":"a"},{"name":"b","image":"b","command":["`+strings.Repeat(`\"`, quotes)+`"]}]}`).Replace(etcdtest.Value(name, 1)))
	}
	result, err := run(t.Context(), t, s.Live, migrate.Options{To: "v1beta1"})
	etcdtest.Check(t, err)
	etcdtest.Says(t, result.Skipped, "grows: too large")
	etcdtest.Same(t, "stored versions", s.Versions(), map[string]int{"v1": 1, "v1beta1": 1})
}

// The pages of a scan hold 32, 128 and 512 keys, and a batch at a rate of 100,000 holds 100.
// So at midPage, the rest of the second page has been read but not yet written.
const planted, midPage = 200, 32 + 100

// migrateAround migrates to v1, and calls meanwhile once, in the middle of a page.
func migrateAround(ctx context.Context, t *testing.T, s etcdtest.Store, meanwhile func()) (migrate.Result, error) {
	called := false
	result, err := run(ctx, t, s.Live, migrate.Options{To: "v1", Rate: 100_000, Progress: func(p migrate.Progress) {
		if p.Migrated == midPage && !called {
			called = true
			meanwhile()
		}
	}})
	if !called {
		t.Fatalf("the migration never paused after %d objects: %v", midPage, err)
	}
	return result, err
}

func TestMigrationInterleaved(t *testing.T) {
	cases := map[string]func(*testing.T, etcdtest.Store){
		"newer writes and deletions win": func(t *testing.T, s etcdtest.Store) {
			newer := strings.NewReplacer("v1alpha1", "v1", `"size":2,"image":"worker:1"`, `"replicas":2`).Replace(etcdtest.Value(etcdtest.Name(141), 2))
			result, err := migrateAround(t.Context(), t, s, func() {
				s.Delete(etcdtest.Name(140))
				s.Delete(etcdtest.Name(141))
				s.Put(etcdtest.Name(141), newer)
				s.Put(etcdtest.Name(142), etcdtest.Value(etcdtest.Name(142), 9999))
				s.Put("added-behind-the-scan", etcdtest.Value("added-behind-the-scan", 1))
			})
			etcdtest.Check(t, errors.Join(err, result.Err()))
			etcdtest.Same(t, "the deleted and the recreated pool", []string{s.Raw(etcdtest.Name(140)), s.Raw(etcdtest.Name(141))}, []string{"", newer})
			etcdtest.Says(t, s.Raw(etcdtest.Name(142)), `"replicas":9999`)
			etcdtest.Same(t, "stored versions", s.Versions(), map[string]int{"v1": planted})
		},
		"compaction": func(t *testing.T, s etcdtest.Store) {
			// The third page is read ahead, so it takes a fourth to meet the compaction.
			const planted = 700
			s.Plant(planted)
			result, err := migrateAround(t.Context(), t, s, func() {
				_, err := s.Client.Compact(t.Context(), slices.Max(slices.Collect(maps.Values(s.Revisions()))))
				etcdtest.Check(t, err)
			})
			etcdtest.Check(t, err)
			etcdtest.Same(t, "migrated", result.Migrated, planted)
		},
		"a server that disagrees stops the next batch": func(t *testing.T, s etcdtest.Store) {
			_, err := migrateAround(t.Context(), t, s, func() { s.AddServer("latecomer", "v1alpha1") })
			etcdtest.Says(t, err, "latecomer writes v1alpha1")
			etcdtest.Same(t, "stored versions", s.Versions(), map[string]int{"v1": midPage, "v1alpha1": planted - midPage})
		},
		"an interrupted run is finished by the next": func(t *testing.T, s etcdtest.Store) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			_, err := migrateAround(ctx, t, s, cancel)
			etcdtest.Says(t, err, "stopped after 132 objects", "interrupted")
			result, err := run(t.Context(), t, s.Live, migrate.Options{To: "v1"})
			etcdtest.Check(t, err)
			etcdtest.Same(t, "migrated by the second run", result.Migrated, planted-midPage)
		},
	}
	store := etcdtest.Start(t)
	for _, servers := range []string{"no server", "a live server"} {
		for name, run := range cases {
			t.Run(servers+"/"+name, func(t *testing.T) {
				s := store.In(t)
				if servers != "no server" {
					s.AddServer("first", "v1")
				}
				s.Plant(planted)
				run(t, s)
			})
		}
	}
}

func TestAnObjectThatKeepsComingBackEndsTheMigration(t *testing.T) {
	s := etcdtest.Start(t)
	s.Plant(1)
	result, err := run(t.Context(), t, s.Live, migrate.Options{To: "v1", Progress: func(migrate.Progress) { s.Plant(1) }})
	etcdtest.Check(t, err)
	etcdtest.Says(t, result.Err(), "1 object of "+etcdtest.Resource+" came back in an old form")
}
