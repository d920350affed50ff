//go:build faults

package faults

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/strata/strata/internal/servertest"
)

var (
	faultCount = flag.Int("faults", len(injectors), "how many faults to inject in each system")
	systems    = flag.Int("systems", 2, "how many systems to run, with a Go kind and a CRD kind by turns, each on the next seed")
	seed       = flag.Uint64("seed", 1, "decides the faults, their order, victims and lengths")
)

// Settled pools are written once. They give every migration work to do, and
// must come through all of them unchanged.
const (
	settledPrefix = "settled-"
	settledPools  = 60
)

func settledName(i int) string { return fmt.Sprint(settledPrefix, i) }

// system is two servers with different storage versions on one etcd cluster.
type system struct {
	t       *testing.T
	binary  string
	etcd    *etcdCluster
	servers [2]*servertest.Process
	// Each server has its own routes to etcd, its storage version, and its release of the files.
	routes, stores [2]string
	release        [2]int
	// releases has the paths of the files of a CRD kind.
	releases []string
	// settledAt is the version in which etcd holds the settled pools.
	settledAt string
	// interrupted counts, by command, the runs that were killed with work left.
	interrupted map[string]int
	heldChunks  int64

	workload *workload
	recorder *recorder
	watchers []*watcher
}

func startSystem(t *testing.T, crdKind bool) *system {
	s := &system{t: t, binary: servertest.Binary(t), etcd: startEtcdCluster(t), recorder: &recorder{}, settledAt: "v1alpha1", interrupted: map[string]int{}}
	if crdKind {
		s.releases = writeReleases(t)
	}
	var clients []client
	for i, version := range []string{s.settledAt, richest} {
		var routes []string
		for member, url := range s.etcd.urls {
			routes = append(routes, s.etcd.network.route(link{serverNode(i), memberNode(member)}, url))
		}
		s.servers[i], s.routes[i] = servertest.NewProcess(t, s.binary), strings.Join(routes, ",")
		s.restart(i, version)
		t.Cleanup(func() {
			if t.Failed() {
				t.Logf("server %d:\n%s", i, tail(s.servers[i].Log()))
			}
		})
		cl, err := newClient(s.servers[i].Config, crdKind)
		check(t, err)
		clients = append(clients, cl)
		for _, version := range versions {
			s.watchers = append(s.watchers, newWatcher(i, cl, version))
		}
	}
	s.workload = newWorkload(t, clients)
	return s
}

func (s *system) restart(server int, storageVersion string) {
	s.stores[server] = storageVersion
	flags := []string{"--etcd-servers=" + s.routes[server], "--storage-version=workerpools=" + storageVersion}
	if s.releases != nil {
		flags = append(flags, "--api="+s.releases[s.release[server]])
	}
	s.servers[server].Restart(flags...)
}

// inBackground runs tasks until the returned function is called, or the test ends.
func inBackground(t *testing.T, tasks ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, task := range tasks {
		running.Go(func() { task(ctx) })
	}
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func TestNothingIsLostUnderFaults(t *testing.T) {
	for i := range uint64(*systems) {
		crdKind, seed := i%2 == 1, *seed+i
		t.Run(fmt.Sprint([]string{"Go", "CRD"}[i%2], " kind, seed ", seed), func(t *testing.T) {
			t.Parallel()
			startSystem(t, crdKind).run(seed)
		})
	}
}

func (s *system) run(seed uint64) {
	t := s.t
	w := s.workload
	observers := []func(context.Context){func(ctx context.Context) { s.recorder.run(ctx, t, s.etcd.client) }}
	for _, watcher := range s.watchers {
		observers = append(observers, watcher.run)
	}
	stopObserving := inBackground(t, observers...)
	for i := range settledPools {
		w.names = append(w.names, settledName(i))
		w.insist(0, call{create, settledName(i), richest, numbered(int64(i))})
	}
	var callers []func(context.Context)
	for i := range uint64(4) {
		callers = append(callers, func(ctx context.Context) { w.run(ctx, rand.New(rand.NewPCG(seed, i+1))) })
	}
	stopCalling := inBackground(t, callers...)

	w.awaitProgress()
	for i, f := range schedule(seed, *faultCount) {
		t.Logf("seed %d, fault %d at %v: %s (choice %d, %v)", seed, i+1, time.Since(w.began).Round(time.Second), injectors[f.injector].name, f.choice, f.lasts)
		injectors[f.injector].inject(s, f)
		s.etcd.leader(t)
		w.awaitProgress()
	}
	stopCalling()

	for _, name := range w.names {
		for server := range s.servers {
			w.insist(server, call{verb: get, name: name, version: richest})
		}
	}
	// A watch that has stalled is incomplete too, so all must reach one last write.
	w.insist(0, call{create, "last", richest, numbered(0)})
	last := w.insist(1, call{verb: get, name: "last", version: richest})
	for _, watcher := range s.watchers {
		watcher.position.await(t, watcher.name, last.revision)
	}
	s.recorder.position.await(t, "the journal", last.revision)
	stopObserving()

	var streams []stream
	for _, watcher := range s.watchers {
		streams = append(streams, watcher.streams...)
	}
	check(t, checkLinearizable(w.history))
	check(t, checkWatches(s.recorder.read(), streams, w.history))
	s.report(streams)
	s.plantLostWrite()
}

// plantLostWrite shows that the suite can fail: behind the servers' backs, it
// puts back what etcd held before an acknowledged write.
func (s *system) plantLostWrite() {
	name := settledName(0)
	before, err := s.etcd.client.Get(s.t.Context(), keyPrefix+name)
	check(s.t, err)
	s.workload.insist(0, call{scale, name, "v1alpha1", numbered(1234)})
	_, err = s.etcd.client.Put(s.t.Context(), keyPrefix+name, string(before.Kvs[0].Value))
	check(s.t, err)
	s.workload.insist(1, call{verb: get, name: name, version: richest})
	if err := checkLinearizable(s.workload.history); err == nil || !strings.Contains(err.Error(), "history of "+name+" ") {
		s.t.Fatalf("the checker missed a planted lost write: %v", err)
	}
	s.t.Log("the checker caught a planted lost write")
}

func (s *system) report(streams []stream) {
	var unknowns, events, expired int
	for _, count := range s.workload.unknowns {
		unknowns += count
	}
	for _, stream := range streams {
		events += len(stream.events)
	}
	for _, watcher := range s.watchers {
		expired += watcher.expired
	}
	w := s.workload
	s.t.Logf("%d faults in %v: %d calls on %d pools are linearizable, of which %d are acknowledged writes and %d of unknown outcome",
		*faultCount, time.Since(w.began).Round(time.Second), len(w.history), len(w.names), w.acknowledged[0].Load()+w.acknowledged[1].Load(), unknowns)
	s.t.Logf("%d watch events match etcd's %d changes; %d watches ended with 410; the network held up %d chunks; killed with work left: %v",
		events, len(s.recorder.read()), expired, s.heldChunks, s.interrupted)
}
