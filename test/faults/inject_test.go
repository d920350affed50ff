//go:build faults

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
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
	{"kill a retirement", (*system).killRetirement},
	{"kill a recovery", (*system).killRecovery},
	{"partition a server", (*system).partitionServer},
	{"partition an etcd member", (*system).partitionMember},
	{"delay a node", (*system).delayNode},
	{"roll out", (*system).rollOut},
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
	s.pause(s.etcd.members[s.chooseMember(f)].PID(), f.lasts)
}

// chooseMember returns the leader every other time.
func (s *system) chooseMember(f fault) int { return (s.etcd.leader(s.t) + max(0, f.choice%4-1)) % 3 }

func (s *system) pause(pid int, lasts time.Duration) {
	check(s.t, syscall.Kill(pid, syscall.SIGSTOP))
	time.Sleep(lasts)
	check(s.t, syscall.Kill(pid, syscall.SIGCONT))
}

func (s *system) killLeader(f fault) { s.killMembers(f.lasts, s.etcd.leader(s.t)) }

func (s *system) loseQuorum(f fault) { s.killMembers(f.lasts, f.choice%3, (f.choice+1)%3) }

func (s *system) killMembers(lasts time.Duration, victims ...int) {
	for _, victim := range victims {
		s.etcd.members[victim].Kill()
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
