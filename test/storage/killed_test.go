package storage

import (
	"context"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/strata/strata/internal/etcd/etcdtest"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/pkg/generated/clientset/versioned"
	"github.com/strata/strata/test/cluster"
)

// managedValue is oldValue with a field manager at v1alpha1, and an owner at it unless owner is empty.
func managedValue(name, owner string) string {
	value := etcdtest.WithManager(oldValue(name, 0))
	if owner != "" {
		value = etcdtest.WithOwner(value, owner)
	}
	return value
}

// killAfter runs a command as a process, and kills it as soon as it has made some writes that counts picks out.
func (s site) killAfter(writes int, counts func(*clientv3.Event) bool, args ...string) {
	s.t.Helper()
	binary := servertest.Binary(s.t)
	ctx, cancel := context.WithTimeout(s.t.Context(), servertest.WaitTimeout)
	defer cancel()
	events := s.etcd.Watch(ctx, keyOf, clientv3.WithPrefix(), clientv3.WithPrevKV(), clientv3.WithCreatedNotify())
	<-events
	cmd := exec.Command(binary, slices.Concat([]string{"storage"}, args, s.flags)...)
	process := cluster.Background(s.t, cmd)
	for response := range events {
		for _, event := range response.Events {
			if counts(event) {
				writes--
			}
		}
		if writes <= 0 {
			break
		}
	}
	if process.Kill(); writes > 0 || cmd.ProcessState.Exited() {
		s.t.Fatalf("%q was not killed at work: %v", args, cmd.ProcessState)
	}
}

func TestKilledCommandsLoseNothing(t *testing.T) {
	t.Parallel()
	// Each pool but the last few is owned by a later one.
	const n, family = 240, 60
	s := newSite(t)
	for i := range n {
		owner := ""
		if i+family < n {
			owner = poolName(i + family)
		}
		s.put(poolName(i), managedValue(poolName(i), owner))
	}
	from, server := s.backUp(), s.serve()
	pools := versioned.NewForConfigOrDie(server.Config).WorkloadsV1().WorkerPools("default")

	// The writers count up in the even pools, and note each count that was acknowledged.
	want := make([]int32, n)
	var load sync.WaitGroup
	loading, stop := context.WithCancel(t.Context())
	defer load.Wait()
	defer stop()
	for w := range 2 {
		load.Go(func() {
			for i := 2 * w; loading.Err() == nil; i = (i + 4) % n {
				_, err := pools.Patch(t.Context(), poolName(i), types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, want[i]+1), metav1.PatchOptions{})
				if want[i]++; err != nil {
					t.Error(err)
					return
				}
			}
		})
	}

	retired := func(e *clientv3.Event) bool {
		return strings.Contains(string(e.PrevKv.GetValue()), group+"/v1alpha1") && !strings.Contains(string(e.Kv.Value), group+"/v1alpha1")
	}
	for _, writes := range []int{1, 13, 30} {
		s.killAfter(writes, retired, "retire", "wp", v1alpha1, askNobody, "--rate=50")
	}
	s.run("retire", "wp", v1alpha1, askNobody).exits(0)
	count := s.count()
	same(t, "stored and managed", []map[string]int{count.StoredVersions, count.ManagerVersions}, []map[string]int{{v1: n}, {v1: n}})

	for i := 1; i < n; i += 2 {
		server.remove(poolName(i))
	}
	for _, writes := range []int{1, 13, 30} {
		s.killAfter(writes, (*clientv3.Event).IsCreate, "recover", from, "--rate=30")
		present := s.revisions()
		for i := range n - family {
			if present[keyOf+poolName(i)] > 0 && present[keyOf+poolName(i+family)] == 0 {
				t.Fatalf("%s came back before its owner", poolName(i))
			}
		}
	}
	s.run("recover", from).exits(0)
	stop()
	load.Wait()

	list, err := pools.List(t.Context(), metav1.ListOptions{})
	check(t, err)
	var got []int32
	for _, pool := range list.Items {
		got = append(got, *pool.Spec.Replicas)
		same(t, "the UID", string(pool.UID), "uid-"+pool.Name)
		if !slices.ContainsFunc(pool.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == "old" }) {
			t.Errorf("%s has lost its manager", pool.Name)
		}
	}
	same(t, "the acknowledged counts", got, want)
	same(t, "stored versions", slices.Collect(maps.Keys(s.count().StoredVersions)), []string{v1})
}
