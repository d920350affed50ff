//go:build faults

package faults

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/test/cluster"
)

// storeAt rolls both servers to one storage version, as the commands demand.
func (s *system) storeAt(version string) {
	for server, stores := range s.stores {
		if stores != version {
			s.restart(server, version)
		}
	}
}

func (s *system) killMigration(f fault) {
	s.settledAt = anotherVersion(s.settledAt, f.choice)
	s.killAndRepeat(f, settledPools, "migrate")
}

// killRetirement retires a version that the clients go on using. It moves to the
// richest, as the command refuses a move that would take a field from its manager.
func (s *system) killRetirement(f fault) {
	if s.settledAt == richest {
		s.killMigration(f)
	}
	retired := s.settledAt
	s.settledAt = richest
	s.killAndRepeat(f, settledPools, "retire", "workerpools", retired, "--quiet-for=0")
}

// killAndRepeat kills a storage command once it has written some of the settled
// pools, of which it has work to write. A second run must then finish.
func (s *system) killAndRepeat(f fault, work int, args ...string) (runs int) {
	s.storeAt(s.settledAt)
	start := s.recorder.position.Load()
	written := func() (count int) {
		j := s.recorder.read()
		for _, c := range j[j.firstAfter(start):] {
			if strings.HasPrefix(c.name, settledPrefix) && c.kind != watch.Deleted {
				count++
			}
		}
		return count
	}
	// It refuses for as long as a killed server's record lasts.
	retry(s.t, func(context.Context) error {
		process := cluster.Background(s.t, s.command(s.t.Context(), append(args, "--rate=30")...))
		for written() <= f.choice%(work/4) {
			select {
			case <-process.Exited():
				time.Sleep(time.Second)
				return fmt.Errorf("%s ended by itself (%v): %s", args[0], process.Wait(), process.Log())
			case <-time.After(5 * time.Millisecond):
			}
		}
		process.Kill()
		return nil
	})
	if written() < work {
		s.interrupted[args[0]]++
	}
	runs = 1 + s.finish(args...)
	s.restart(f.choice/2%2, anotherVersion(s.settledAt, f.choice/4))
	return runs
}

func (s *system) command(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, s.binary, append([]string{"storage", "--etcd-servers=" + strings.Join(s.etcd.urls, ",")}, args...)...)
}

// finish runs a command until it succeeds. On a starved machine it can meet an
// election that is no part of the fault.
func (s *system) finish(args ...string) (runs int) {
	servertest.Eventually(s.t, func() error {
		ctx, cancel := context.WithTimeout(s.t.Context(), servertest.WaitTimeout)
		defer cancel()
		runs++
		output, err := s.command(ctx, args...).CombinedOutput()
		if err != nil {
			s.t.Logf("%s failed, and is run again: %s", args[0], output)
		}
		return err
	})
	return runs
}

// killRecovery deletes some settled pools, and recovers them from a snapshot.
func (s *system) killRecovery(f fault) {
	const lost = settledPools / 3
	w, file := s.workload, filepath.Join(s.t.TempDir(), "snapshot.db")
	defer func() { _ = os.Remove(file) }()
	saved, inUse := s.snapshot(file)
	for i := range lost {
		w.insist(i%2, call{verb: remove, name: settledName(settledPools - 1 - i), version: richest})
	}
	began := time.Since(w.began)
	runs := s.killAndRepeat(f, lost, "recover", "--from="+file)
	// The clients may have deleted the pools that they were using, and each run may bring those back too.
	for _, name := range slices.Repeat(inUse[:], runs) {
		if saved[name] != nil {
			w.note(call{create, name, richest, decode(saved[name], richest)}, answer{outcome: unknown}, began)
		}
	}
	for i := range lost {
		name := settledName(settledPools - 1 - i)
		var back *unstructured.Unstructured
		retry(s.t, func(ctx context.Context) (err error) {
			back, err = w.clients[i%2].pools(richest).Get(ctx, name, metav1.GetOptions{})
			return err
		})
		if back.GetUID() != saved[name].GetUID() {
			s.t.Errorf("%s came back with another UID", name)
		}
		w.note(call{create, name, richest, decode(saved[name], richest)}, answer{done, decode(back, richest), revisionOf(back.GetResourceVersion())}, began)
	}
}

// snapshot holds the clients back, so that a list tells what the file has.
func (s *system) snapshot(file string) (saved map[string]*unstructured.Unstructured, inUse [2]string) {
	s.workload.calling.Lock()
	defer s.workload.calling.Unlock()
	list := func(ctx context.Context) (map[string]*unstructured.Unstructured, error) {
		all, err := s.workload.clients[0].pools(richest).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		byName := map[string]*unstructured.Unstructured{}
		for _, item := range all.Items {
			byName[item.GetName()] = &item
		}
		return byName, nil
	}
	retry(s.t, func(ctx context.Context) (err error) {
		if saved, err = list(ctx); err != nil {
			return err
		}
		s.finish("snapshot", "--force", file)
		after, err := list(ctx)
		if err == nil && !maps.EqualFunc(saved, after, func(a, b *unstructured.Unstructured) bool { return a.GetResourceVersion() == b.GetResourceVersion() }) {
			err = errors.New("an unanswered write landed meanwhile")
		}
		return err
	})
	return saved, s.workload.active
}
