package storage

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/ops/migrate"
	"github.com/strata/strata/internal/servertest/pooltest"
)

func newCatalog(t testing.TB) *kind.Catalog {
	api := pooltest.API()
	catalog, err := kind.NewCatalog(api.Name, api.AddToScheme, api.OpenAPI, []kind.Declaration{api.Resources[0]})
	check(t, err)
	return catalog
}

func (s site) live() etcd.Live {
	return etcd.NewLive(s.etcd, newCatalog(s.t), layout.DefaultPrefix, encryption.Config{})
}

// record adds a live server that writes a version, and lets adjust change its record.
func (s site) record(id, version string, adjust func(*liveservers.Resource)) (leave func()) {
	live := s.live()
	server := liveservers.Describe(id, live.Catalog, func(*kind.Kind) string { return version }, func(*kind.Kind, string) bool { return true })
	if entry := server.Resources[resource]; adjust != nil {
		adjust(&entry)
		server.Resources[resource] = entry
	}
	leave, err := live.Servers.Register(s.t.Context(), server)
	check(s.t, err)
	s.t.Cleanup(leave)
	return leave
}

// The pages of a scan hold 32, 128 and 512 keys, and a batch at most 100. So at
// this point the rest of the third page has been read but not yet written.
const plantedPools, midPage = 700, 32 + 128 + 100

// migrateAround migrates to v1, and calls meanwhile once, in the middle of a page.
func (s site) migrateAround(ctx context.Context, meanwhile func()) (migrate.Result, error) {
	live := s.live()
	called := false
	meanwhile = sync.OnceFunc(meanwhile)
	migration, err := migrate.Prepare(ctx, live, live.Catalog.Kinds[0], migrate.Options{To: v1, Progress: func(p migrate.Progress) {
		if p.Migrated == midPage {
			called = true
			meanwhile()
		}
	}})
	check(s.t, err)
	result, err := migration.Run(ctx)
	if !called {
		s.t.Fatalf("the migration never paused after %d objects: %v", midPage, err)
	}
	return result, err
}

func TestMigrationInterleaved(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*testing.T, site){
		"newer writes and deletions win": func(t *testing.T, s site) {
			newer := strings.NewReplacer(v1alpha1, v1, `"size":2,"image":"worker:1"`, `"replicas":2`).Replace(oldValue(poolName(401), 2))
			result, err := s.migrateAround(t.Context(), func() {
				for _, i := range []int{400, 401} {
					_, err := s.etcd.Delete(t.Context(), keyOf+poolName(i))
					check(t, err)
				}
				s.put(poolName(401), newer)
				s.put(poolName(402), oldValue(poolName(402), 9999))
				s.put("added-behind-the-scan", oldValue("added-behind-the-scan", 1))
			})
			check(t, err)
			check(t, result.Err())
			same(t, "the deleted pool", s.raw(poolName(400)), "")
			same(t, "the recreated pool", s.raw(poolName(401)), newer)
			contains(t, s.raw(poolName(402)), `"replicas":9999`)
			same(t, "stored versions", s.count().StoredVersions, map[string]int{v1: plantedPools})
		},
		"compaction": func(t *testing.T, s site) {
			result, err := s.migrateAround(t.Context(), func() {
				_, err := s.etcd.Compact(t.Context(), slices.Max(slices.Collect(maps.Values(s.revisions()))))
				check(t, err)
			})
			check(t, err)
			same(t, "migrated", result.Migrated, plantedPools)
		},
		"a server that disagrees stops the next batch": func(t *testing.T, s site) {
			_, err := s.migrateAround(t.Context(), func() { s.record("latecomer", v1alpha1, nil) })
			if err == nil {
				t.Fatal("the migration went on")
			}
			contains(t, err.Error(), "latecomer writes v1alpha1")
			same(t, "stored versions", s.count().StoredVersions, map[string]int{v1: midPage, v1alpha1: plantedPools - midPage})
		},
		"a server that agrees gets a revision for each object": func(t *testing.T, s site) {
			_, err := s.migrateAround(t.Context(), func() { s.record("latecomer", v1, nil) })
			check(t, err)
			revisions := s.revisions()
			for i := midPage; i < plantedPools; i++ {
				if revisions[keyOf+poolName(i)] == revisions[keyOf+poolName(i-1)] {
					t.Fatalf("%s shares its revision", poolName(i))
				}
			}
		},
		"an interrupted run is finished by the next": func(t *testing.T, s site) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if _, err := s.migrateAround(ctx, cancel); err == nil || !strings.Contains(err.Error(), "stopped after 260 objects") {
				t.Fatalf("got %v", err)
			}
			s.run("migrate", "--to", v1).exits(0, "migrated 440 of 700")
		},
	}
	for _, servers := range []string{"no server", "a live server"} {
		s := newSite(t)
		if servers != "no server" {
			s.record("first", v1, nil)
		}
		for name, run := range cases {
			t.Run(servers+"/"+name, func(t *testing.T) {
				s := s
				s.t = t
				s.clear()
				s.plant(plantedPools)
				run(t, s)
			})
		}
	}
}

func TestMigrationBatches(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.plant(300)
	s.run("migrate", "--to", v1).exits(0)
	if transactions := len(slices.Compact(slices.Sorted(maps.Values(s.revisions())))); transactions > 10 {
		t.Errorf("300 objects took %d transactions with no server live", transactions)
	}

	// The limiter allows one burst of a tenth of a second, and can only be late.
	start := time.Now()
	s.run("migrate", "--to", v1beta1, "--rate", "300").exits(0)
	if took := time.Since(start); took < 850*time.Millisecond {
		t.Errorf("300 objects at --rate 300 took %v", took)
	}

	// A hidden quote needs four bytes in a carrier and two outside one.
	s.clear()
	pool := func(name string, quotes int) string {
		return strings.NewReplacer(v1alpha1, v1, `"size":1,"image":"worker:1"`,
			`"template":{"containers":[{"name":"a","image":"a"},{"name":"b","image":"b","command":["`+strings.Repeat(`\"`, quotes)+`"]}]}`).Replace(oldValue(name, 1))
	}
	for name, quotes := range map[string]int{"a": 200 << 10, "b": 200 << 10, "past-etcds-limit": 450 << 10, "past-grpcs-limit": 600 << 10} {
		s.put(name, pool(name, quotes))
	}
	s.run("migrate", "--to", v1beta1).exits(1, "migrated 2 of 4", "past-etcds-limit: too large", "past-grpcs-limit: too large")
}
