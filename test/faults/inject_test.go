//go:build faults

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/strata/strata/internal/servertest"
)

// injectors cause a fault, keep it up for a while and end it.
var injectors = []struct {
	name   string
	inject func(*system, fault)
}{
	{"kill a server", (*system).killServer},
	{"kill the etcd leader", (*system).killLeader},
	{"kill a migration", (*system).killMigration},
	{"pause a server", (*system).pauseServer},
	{"pause an etcd member", (*system).pauseMember},
	{"lose quorum", (*system).loseQuorum},
	{"compact", (*system).compact},
	{"fill the quota", (*system).fillQuota},
}

type fault struct {
	injector int
	// choice picks the victim, and whatever else the fault leaves open.
	choice int
	lasts  time.Duration
}

// schedule returns the faults of a seed: rounds of every kind, each in a new order.
func schedule(seed uint64, count int) (faults []fault) {
	random := rand.New(rand.NewPCG(seed, 0))
	for len(faults) < count {
		for _, injector := range random.Perm(len(injectors)) {
			faults = append(faults, fault{injector, random.IntN(60), time.Duration(200+random.IntN(2800)) * time.Millisecond})
		}
	}
	return faults[:count]
}

func (s *system) killServer(f fault) {
	victim := f.choice % 2
	s.servers[victim].Kill()
	time.Sleep(f.lasts)
	s.restart(victim, anotherVersion(s.stores[1-victim], f.choice/2))
}

func anotherVersion(version string, choice int) string {
	return versions[(slices.Index(versions, version)+1+choice%2)%len(versions)]
}

func (s *system) pauseServer(f fault) { s.pause(s.servers[f.choice%2].Pid(), f.lasts) }

func (s *system) pauseMember(f fault) {
	// Every other time it is the leader.
	victim := (s.etcd.leader(s.t) + max(0, f.choice%4-1)) % 3
	s.pause(s.etcd.members[victim].cmd.Process.Pid, f.lasts)
}

func (s *system) pause(pid int, lasts time.Duration) {
	check(s.t, syscall.Kill(pid, syscall.SIGSTOP))
	time.Sleep(lasts)
	check(s.t, syscall.Kill(pid, syscall.SIGCONT))
}

func (s *system) killLeader(f fault) { s.killMembers(f.lasts, s.etcd.leader(s.t)) }

func (s *system) loseQuorum(f fault) { s.killMembers(f.lasts, f.choice%3, (f.choice+1)%3) }

func (s *system) killMembers(lasts time.Duration, victims ...int) {
	for _, victim := range victims {
		s.etcd.members[victim].kill()
	}
	time.Sleep(lasts)
	for _, victim := range victims {
		s.etcd.members[victim].start(s.t)
	}
}

// compact drops etcd's history while a server is paused and so falls behind.
func (s *system) compact(f fault) {
	server := s.servers[f.choice%2]
	check(s.t, server.Signal(syscall.SIGSTOP))
	defer func() { _ = server.Signal(syscall.SIGCONT) }()
	time.Sleep(f.lasts / 4)
	s.compactTo(s.recorder.position.Load())
}

// compactTo spares only what the journal has yet to record.
func (s *system) compactTo(revision int64) {
	s.recorder.position.await(s.t, "the journal", revision)
	retry(s.t, func(ctx context.Context) error {
		if _, err := s.etcd.client.Compact(ctx, revision, clientv3.WithCompactPhysical()); !errors.Is(err, rpctypes.ErrCompacted) {
			return err
		}
		return nil
	})
}

func (s *system) fillQuota(f fault) {
	etcd, filler := s.etcd.client, strings.Repeat("x", 1<<20)
	retry(s.t, func(ctx context.Context) (err error) {
		for err == nil {
			_, err = etcd.Put(ctx, "/filler", filler)
		}
		if errors.Is(err, rpctypes.ErrNoSpace) {
			return nil
		}
		return err
	})
	time.Sleep(f.lasts)
	for server := range s.servers {
		s.workload.insist(server, call{verb: get, name: settledName(0), version: richest})
	}

	// What follows is etcd's own procedure for a full quota.
	retry(s.t, func(ctx context.Context) error {
		deleted, err := etcd.Delete(ctx, "/filler")
		if err == nil {
			s.compactTo(deleted.Header.Revision)
		}
		return err
	})
	for _, url := range s.etcd.urls {
		retry(s.t, func(ctx context.Context) error {
			if _, err := etcd.Defragment(ctx, url); err != nil {
				return err
			}
			status, err := etcd.Status(ctx, url)
			if err == nil && status.DbSize > etcdQuota/2 {
				err = fmt.Errorf("%s still holds %d bytes", url, status.DbSize)
			}
			return err
		})
	}
	retry(s.t, func(ctx context.Context) error {
		_, err := etcd.AlarmDisarm(ctx, &clientv3.AlarmMember{})
		return err
	})
}

// killMigration rolls both servers to one new storage version, as a migration
// demands, and kills the migration once it has rewritten some of the settled
// pools. A second one must then finish.
func (s *system) killMigration(f fault) {
	s.settledAt = anotherVersion(s.settledAt, f.choice)
	for server, stores := range s.stores {
		if stores != s.settledAt {
			s.restart(server, s.settledAt)
		}
	}
	start := s.recorder.position.Load()
	rewritten := func() (count int) {
		j := s.recorder.read()
		for _, c := range j[j.firstAfter(start):] {
			if strings.HasPrefix(c.name, settledPrefix) {
				count++
			}
		}
		return count
	}
	args := []string{"storage", "migrate", s.etcdFlag}
	// It refuses for as long as a killed server's record lasts.
	retry(s.t, func(context.Context) error {
		output := servertest.NewOutput()
		cmd := exec.Command(s.binary, append(args, "--rate", "30")...)
		cmd.Stderr = output
		check(s.t, cmd.Start())
		ended := make(chan error, 1)
		go func() { ended <- cmd.Wait() }()
		for rewritten() <= f.choice%(settledPools/4) {
			select {
			case err := <-ended:
				time.Sleep(time.Second)
				return fmt.Errorf("the migration ended by itself (%v): %s", err, output)
			case <-time.After(5 * time.Millisecond):
			}
		}
		_ = cmd.Process.Kill()
		<-ended
		return nil
	})
	if rewritten() < settledPools {
		s.interrupted++
	}
	// On a starved machine it can meet an election that is no part of this fault.
	servertest.Eventually(s.t, func() error {
		ctx, cancel := context.WithTimeout(s.t.Context(), servertest.Patience)
		defer cancel()
		if output, err := exec.CommandContext(ctx, s.binary, args...).CombinedOutput(); err != nil {
			s.t.Logf("the second migration failed, and is run again: %s", output)
			return err
		}
		return nil
	})
	s.restart(f.choice/2%2, anotherVersion(s.settledAt, f.choice/4))
}
