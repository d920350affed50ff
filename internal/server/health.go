package server

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"

	"github.com/strata/strata/internal/store"
	"github.com/strata/strata/internal/store/membership"
)

// addEtcdChecks names the checks as kube-apiserver does. A restart cannot bring an etcd back, so none is a check of liveness.
func (s *instance) addEtcdChecks() {
	for i, client := range s.clients.All() {
		health, readiness := "etcd", "etcd-readiness"
		if i > 0 {
			health, readiness = fmt.Sprint("etcd-override-", i-1), fmt.Sprint("etcd-override-readiness-", i-1)
		}
		reachable := etcdCheck(health, "etcd", s.etcds[client], s.etcd.StorageConfig.HealthcheckTimeout)
		s.config.HealthzChecks = append(s.config.HealthzChecks, reachable)
		s.config.AddReadyzChecks(reachable, etcdCheck(readiness, "etcd-readiness", s.etcds[client], s.etcd.StorageConfig.ReadycheckTimeout))
	}
}

// etcdCheck reads over the connection that requests use, so it passes only while they reach etcd.
// Probes need no credentials, so those that arrive together share one read.
func etcdCheck(name, group string, etcd *store.Etcd, timeout time.Duration) healthz.HealthChecker {
	var reads singleflight.Group
	return healthz.NamedGroupedCheck(name, group, func(*http.Request) error {
		_, err, _ := reads.Do("", func() (any, error) {
			ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(timeout, storagebackend.DefaultHealthcheckTimeout))
			defer cancel()
			return nil, etcd.Probe(ctx)
		})
		if err != nil {
			return fmt.Errorf("etcd does not answer: %w", err)
		}
		return nil
	})
}

// cacheCheck holds back readiness until the watch caches have filled once, but
// only for a while: one unreadable value keeps a cache empty, and an unready
// server could not be reached to repair it. The only server of a large store does
// not wait at all, as it can answer gets, writes and pages from etcd.
type cacheCheck struct {
	member   *membership.Member
	deadline func() time.Time
	// stores is complete before the server starts.
	stores []storage.Interface
	passed atomic.Bool
}

func newCacheCheck(member *membership.Member, timeout time.Duration) *cacheCheck {
	return &cacheCheck{member: member, deadline: sync.OnceValue(func() time.Time { return time.Now().Add(timeout) })}
}

func (c *cacheCheck) Name() string { return "watch-caches" }

func (c *cacheCheck) Check(*http.Request) error {
	if !c.passed.Load() && !c.member.NeededAtOnce() {
		if err := cmp.Or(c.member.Checked(), c.checkCaches()); err != nil {
			return err
		}
	}
	c.passed.Store(true)
	return nil
}

func (c *cacheCheck) checkCaches() error {
	for _, store := range c.stores {
		if err := store.ReadinessCheck(); err != nil && time.Now().Before(c.deadline()) {
			return err
		}
	}
	return nil
}
