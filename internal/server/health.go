package server

import (
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apiserver/pkg/storage"
)

// cacheCheck holds back readiness until the watch caches have filled once, but
// only for a while: one unreadable value keeps a cache empty, and an unready
// server could not be reached to repair it.
type cacheCheck struct {
	deadline func() time.Time
	// stores is complete before the server starts.
	stores []storage.Interface
	passed atomic.Bool
}

func newCacheCheck(patience time.Duration) *cacheCheck {
	return &cacheCheck{deadline: sync.OnceValue(func() time.Time { return time.Now().Add(patience) })}
}

func (c *cacheCheck) add(store storage.Interface) storage.Interface {
	c.stores = append(c.stores, store)
	return store
}

func (c *cacheCheck) Name() string { return "watch-caches" }

func (c *cacheCheck) Check(*http.Request) error {
	if c.passed.Load() || time.Now().After(c.deadline()) {
		return nil
	}
	for _, store := range c.stores {
		if err := store.ReadinessCheck(); err != nil {
			return err
		}
	}
	c.passed.Store(true)
	return nil
}
