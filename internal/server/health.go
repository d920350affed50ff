package server

import (
	"cmp"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apiserver/pkg/storage"

	"github.com/strata/strata/internal/storage/serving"
)

// cacheCheck holds back readiness until the watch caches have filled once, but
// only for a while: one unreadable value keeps a cache empty, and an unready
// server could not be reached to repair it. The only server of a large store does
// not wait at all, as it can answer gets, writes and pages from etcd.
type cacheCheck struct {
	member   *serving.Member
	deadline func() time.Time
	// stores is complete before the server starts.
	stores []storage.Interface
	passed atomic.Bool
}

func newCacheCheck(member *serving.Member, patience time.Duration) *cacheCheck {
	return &cacheCheck{member: member, deadline: sync.OnceValue(func() time.Time { return time.Now().Add(patience) })}
}

func (c *cacheCheck) add(store storage.Interface) storage.Interface {
	c.stores = append(c.stores, store)
	return store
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
