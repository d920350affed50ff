package storage

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/strata/strata/internal/servertest"
	workloadsv1 "github.com/strata/strata/pkg/apis/workloads/v1"
	"github.com/strata/strata/pkg/generated/clientset/versioned"
)

func TestMigrationMovesOnlyResourceVersion(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := s.serve(storing(v1alpha1))
	n := server.populate("") + 1
	server.create(v1, "large", `{template: {containers: [{name: a, image: a}, {name: b, image: b, command: [`+strings.Repeat("x", 300<<10)+`]}]}}`)
	views := func() map[string]map[string]*unstructured.Unstructured {
		return map[string]map[string]*unstructured.Unstructured{v1: server.view(v1), v1beta1: server.view(v1beta1), v1alpha1: server.view(v1alpha1)}
	}
	before := views()

	// The tests of internal/ops/migrate take all six directions.
	from := v1alpha1
	for _, to := range []string{v1, v1beta1, v1alpha1} {
		server.Stop()
		server = s.serve(storing(to))
		unmigrated := s.revisions()
		s.run("migrate", "--dry-run").exits(0, fmt.Sprintf("would migrate %d of %d objects to %s", n, n, to))
		same(t, "revisions after a dry run", s.revisions(), unmigrated)
		same(t, "stored versions before", s.count().StoredVersions, map[string]int{from: n})

		s.run("migrate").exits(0, fmt.Sprintf("migrated %d of %d objects to %s", n, n, to), "0 left", "Migrating: ")
		same(t, "stored versions after", s.count().StoredVersions, map[string]int{to: n})
		same(t, "what clients see after "+from+" to "+to, views(), before)

		migrated := s.revisions()
		s.run("migrate", "wp", "--to", to, "-o", "json").exits(0, `"migrated": 0`, `"skipped": []`)
		server.send(http.StatusOK, http.MethodPut, path(v1, "/full"), "", server.get(path(v1, "/full")))
		same(t, "revisions after a second run and an unchanged PUT", s.revisions(), migrated)
		from = to
	}

	pools := server.view(v1)
	for name, want := range map[string]string{"minimal-v1": "RollingUpdate", "minimal-v1beta1": "RollingUpdate", "minimal-v1alpha1": "Recreate"} {
		got, _, _ := unstructured.NestedString(pools[name].Object, "spec", "strategy")
		same(t, "the default strategy of "+name, got, want)
	}
	contains(t, server.get(path(v1, "/ending")), `"spec":{"replicas":0`)
}

func TestMigrationUnderLoad(t *testing.T) {
	t.Parallel()
	const n, writers = 600, 4
	s := newSite(t)
	s.plant(n)
	server := s.serve()
	pools := versioned.NewForConfigOrDie(server.Config).WorkloadsV1().WorkerPools("default")
	ctx, cancel := context.WithTimeout(t.Context(), servertest.WaitTimeout)
	defer cancel()
	start, err := pools.List(ctx, metav1.ListOptions{Limit: 1})
	check(t, err)
	events, err := watchtools.NewRetryWatcherWithContext(ctx, start.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: pools.Watch})
	check(t, err)
	defer events.Stop()
	seen := make(chan []string)
	go func() {
		var resourceVersions []string
		for event := range events.ResultChan() {
			pool, ok := event.Object.(*workloadsv1.WorkerPool)
			if !ok || pool.Name == "last" {
				break
			}
			resourceVersions = append(resourceVersions, pool.ResourceVersion)
		}
		seen <- resourceVersions
	}()

	// Each writer has pools of its own, so it knows what they must hold: a count, or -1 if deleted.
	want := make([]int32, n)
	for i := range want {
		want[i] = int32(i)
	}
	var load sync.WaitGroup
	for w := range writers {
		load.Go(func() {
			for i := n - 1 - w; i >= 0; i -= 5 * writers {
				var err error
				switch name := poolName(i); i % 3 {
				case 0:
					want[i] += 1000
					_, err = pools.Patch(ctx, name, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, want[i]), metav1.PatchOptions{})
				case 1:
					want[i], err = -1, pools.Delete(ctx, name, metav1.DeleteOptions{})
				default:
					if want[i], err = 1, pools.Delete(ctx, name, metav1.DeleteOptions{}); err == nil {
						_, err = pools.Patch(ctx, name, types.ApplyPatchType, []byte(manifest(v1, name, minimalSpec[v1])), metav1.PatchOptions{FieldManager: "test"})
					}
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	s.run("migrate", "--rate", "500").exits(0)
	load.Wait()

	for i, replicas := range want {
		pool, err := pools.Get(ctx, poolName(i), metav1.GetOptions{})
		if replicas < 0 && !apierrors.IsNotFound(err) || replicas >= 0 && (err != nil || *pool.Spec.Replicas != replicas) {
			t.Errorf("%s: want %d replicas, got %v, %v", poolName(i), replicas, pool, err)
		}
	}
	same(t, "stored versions", slices.Collect(maps.Keys(s.count().StoredVersions)), []string{v1})

	server.create(v1, "last", minimalSpec[v1])
	resourceVersions := <-seen
	if len(resourceVersions) < n {
		t.Errorf("the watch got %d events for %d rewritten pools", len(resourceVersions), n)
	}
	if len(slices.Compact(slices.Clone(resourceVersions))) != len(resourceVersions) {
		t.Error("events share a resourceVersion, so a watch that resumed between them would miss some")
	}
}

func TestMigrationRefusals(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run("migrate", "--to", v1).exits(1, "etcd is empty, or --etcd-prefix is wrong")
	s.plant(3)
	planted := s.revisions()
	s.run("migrate").exits(1, "no server", "--to v1")
	s.with("--etcd-prefix=/elsewhere").run("migrate", "--to", v1).exits(1, "/elsewhere/", "--etcd-prefix is wrong")
	s.run("migrate", "--to", "v9").exits(2, "use one of v1, v1beta1, v1alpha1")
	s.run("migrate", "pods").exits(2, "unknown resource")
	s.run("migrate", "--rate", "-1").exits(2, "--rate")
	s.run("migrate", "--rate", "NaN").exits(2, "--rate")

	one, two := s.serve(), s.serve(storing(v1beta1))
	for _, args := range [][]string{{"migrate"}, {"migrate", "--to", v1}, {"migrate", "--dry-run"}} {
		s.run(args...).exits(1, "disagree", one.id()+" writes v1 ", two.id()+" writes v1beta1 ")
	}
	s.run("status").exits(0, "Finish the rollout", one.id(), two.id())
	two.Stop()
	s.run("migrate", "--to", v1beta1).exits(1, one.id()+" writes v1 ", "--storage-version workerpools=v1beta1")
	s.with(keyFile(t, "aescbc:one", "identity")).run("migrate").exits(1, one.id(), "--encryption-provider-config")
	same(t, "revisions", s.revisions(), planted)

	s.put("garbage", "junk")
	s.run("migrate").exits(1, "migrated 3 of 4 objects", "1 left", keyOf+"garbage: garbage")
}

func TestAutoMigrate(t *testing.T) {
	const n = 250
	s := newSite(t)
	s.plant(n)
	old := s.serve(storing(v1alpha1))
	one, two := s.serve("--auto-migrate"), s.serve("--auto-migrate")
	awaitLog := func(line string, servers ...server) {
		t.Helper()
		servertest.Eventually(t, func() error {
			if slices.ContainsFunc(servers, func(s server) bool { return strings.Contains(s.Log(), line) }) {
				return nil
			}
			return fmt.Errorf("%q is not in the log:\n%s", line, servers[0].Log())
		})
	}
	awaitLog("Waiting to migrate", one)
	awaitLog("Waiting to migrate", two)
	same(t, "stored versions while servers disagree", s.count().StoredVersions, map[string]int{v1alpha1: n})
	awaitMetrics(two, `migration_pending_objects{resource="`+resource+`"} 250`, `objects{resource="`+resource+`",version="v1alpha1"} 250`)

	old.Stop()
	awaitLog(fmt.Sprint("objects=", n), one, two)
	same(t, "stored versions", s.count().StoredVersions, map[string]int{v1: n})
	same(t, "servers that migrated", strings.Count(one.Log()+two.Log(), `"Migrating"`), 1)

	// The servers of one process share their metrics, so only the worker stays.
	worker, other := one, two
	if strings.Contains(two.Log(), `"Migrating"`) {
		worker, other = two, one
	}
	other.Stop()
	awaitMetrics(worker, `migration_pending_objects{resource="`+resource+`"} 0`, `migration_objects_total{resource="`+resource+`"} 250`)
}

// awaitMetrics waits for lines of /metrics. A test that uses it cannot be parallel.
func awaitMetrics(s server, lines ...string) {
	s.t.Helper()
	servertest.Eventually(s.t, func() error {
		metrics := s.get("/metrics")
		for _, line := range lines {
			if !strings.Contains(metrics, "\nstrata_storage_"+line+"\n") {
				return fmt.Errorf("/metrics lacks strata_storage_%s", line)
			}
		}
		return nil
	})
}
