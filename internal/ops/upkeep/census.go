package upkeep

import (
	"context"
	"sync"
	"time"

	"github.com/strata/strata/internal/ops/status"
)

const (
	// A count is followed by a rest this many times as long, so that counting
	// takes a fiftieth of the time at most, however often metrics are scraped.
	restFactor = 49
	// freeTime is the part of a count that needs no rest: a small store is
	// counted at every scrape.
	freeTime = 100 * time.Millisecond
	// scrapeTimeout is how long a scrape waits before it takes the last count.
	scrapeTimeout = 2 * time.Second
)

// census counts what etcd holds, when a scrape asks and not otherwise.
type census struct {
	wanted chan chan struct{}

	mu        sync.Mutex
	latest    *status.Resource
	takenAt   time.Time
	restUntil time.Time
}

// report makes the resource's metrics known and counts for them, until ctx ends.
func (r *resource) report(ctx context.Context) {
	c := &r.census
	defer reported.add(r)()
	for {
		select {
		case <-ctx.Done():
			return
		case done := <-c.wanted:
			start := time.Now()
			if count, err := status.Count(ctx, r.Resource.Resource); err == nil {
				c.mu.Lock()
				c.latest, c.takenAt = count, start
				c.restUntil = time.Now().Add(restFactor * (time.Since(start) - freeTime))
				c.mu.Unlock()
			}
			close(done)
		}
	}
}

// request starts a count if one is due. The channel is closed when it is over.
func (c *census) request() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	done := make(chan struct{})
	if time.Now().After(c.restUntil) {
		select {
		case c.wanted <- done:
			return done
		default:
		}
	}
	close(done)
	return done
}

// last returns the latest count, if there has been one, and when it began.
func (c *census) last() (*status.Resource, time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest, c.takenAt
}
