package encoding

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// scan reads count objects as a list would, and returns its hits.
func scan(t *testing.T, c *cache, prefix, revision string, count int, now time.Time) (hit int) {
	t.Helper()
	for i := range count {
		obj := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s%03d", prefix, i), ResourceVersion: revision}}
		if _, held := c.get(nil, obj, now); held {
			hit++
		} else {
			c.put(nil, obj, encoded{own: make([]byte, 1000-entryOverhead-len("a0001"))}, now)
		}
		if c.size > c.budget || c.size != 1000*int64(len(c.entries)) {
			t.Fatalf("%d entries are counted as %d bytes, with a budget of %d", len(c.entries), c.size, c.budget)
		}
	}
	return hit
}

func TestEviction(t *testing.T) {
	c, now := newCache(100*1000), time.Now()
	for _, step := range []struct {
		what             string
		after            time.Duration
		prefix, revision string
		count            int
		hits, held       int
	}{
		{"a scan of three times the budget", 0, "a", "1", 300, 0, 100},
		{"hits on all that fits", time.Second, "a", "1", 300, 100, 100},
		{"also after a pause", 5 * protectedFor, "a", "1", 300, 100, 100},
		{"new revisions take the place of old ones", time.Second, "a", "2", 300, 0, 100},
		{"and then hit", time.Second, "a", "2", 300, 100, 100},
		{"another scan cannot push out what is in use", time.Second, "b", "1", 50, 0, 100},
		{"but it replaces what is idle", protectedFor, "b", "1", 50, 0, 100},
		{"and then hits", time.Second, "b", "1", 50, 50, 100},
		{"what is long idle goes without need", forgottenAfter, "c", "1", 1, 0, 1},
	} {
		now = now.Add(step.after)
		if hits := scan(t, c, step.prefix, step.revision, step.count, now); hits != step.hits || len(c.entries) != step.held {
			t.Fatalf("%s: %d hits and %d entries, want %d and %d", step.what, hits, len(c.entries), step.hits, step.held)
		}
	}
}
