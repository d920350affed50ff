// Package encoding makes large answers cheap. It converts and encodes a stored
// object once for each version and media type, builds lists and the initial
// events of watches from those bytes, and sends them in big writes.
package encoding

import (
	"container/list"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/strata/strata/internal/kind"
)

const (
	// An entry used this recently is never evicted for another. A scan larger
	// than the budget thus keeps its start, where LRU would keep nothing.
	protectedFor = time.Minute
	// An entry idle this long goes even if there is room: its object may be gone.
	forgottenAfter = 30 * time.Minute
	// entryOverhead is what an entry takes beside its strings and bytes.
	entryOverhead = 256
)

// key leaves the revision out, so that an object's new state replaces its old one.
type key struct {
	form            *form
	namespace, name string
	// managed tells a stored object from the copy without managedFields that an
	// audit policy may have encoded, which has the same UID and revision.
	managed bool
}

func keyOf(f *form, obj kind.Object) key {
	return key{form: f, namespace: obj.GetNamespace(), name: obj.GetName(), managed: len(obj.GetManagedFields()) > 0}
}

type entry struct {
	key
	uid      types.UID
	revision string
	data     encoded
	used     time.Time
}

func (e *entry) size() int64 {
	return int64(entryOverhead + len(e.namespace) + len(e.name) + len(e.uid) + len(e.revision) + e.data.size())
}

// cache holds the encodings of stored objects within a budget of bytes.
type cache struct {
	budget int64

	mu      sync.Mutex
	size    int64
	entries map[key]*list.Element
	// byUse has the most recently used entry in front.
	byUse list.List
}

func newCache(budget int64) *cache {
	return &cache{budget: budget, entries: map[key]*list.Element{}}
}

// load returns a stored object's encoding, which must not be changed.
func (c *cache) load(f *form, hub kind.Object, now time.Time, encode func(*form, kind.Object) ([]byte, error)) (encoded, error) {
	if data, held := c.get(f, hub, now); held {
		hits.Inc()
		return data, nil
	}
	misses.Inc()
	whole, err := encode(f, hub)
	if err != nil {
		return encoded{}, err
	}
	data := without(whole, hub.GetManagedFields())
	c.put(f, hub, data, now)
	return data, nil
}

// get returns the encoding of obj's present state.
func (c *cache) get(f *form, obj kind.Object, now time.Time) (data encoded, held bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.entries[keyOf(f, obj)]
	if element == nil {
		return encoded{}, false
	}
	// Even an outdated entry counts as used, so that it keeps its successor's place.
	e := element.Value.(*entry)
	e.used = now
	c.byUse.MoveToFront(element)
	return e.data, e.revision == obj.GetResourceVersion() && e.uid == obj.GetUID()
}

// put keeps data if there is room for it.
func (c *cache) put(f *form, obj kind.Object, data encoded, now time.Time) {
	e := &entry{key: keyOf(f, obj), uid: obj.GetUID(), revision: obj.GetResourceVersion(), data: data, used: now}
	if e.size() > c.budget {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.size
	if previous := c.entries[e.key]; previous != nil {
		c.remove(previous)
	}
	for oldest := c.byUse.Back(); oldest != nil; oldest = c.byUse.Back() {
		idle := now.Sub(oldest.Value.(*entry).used)
		if idle < protectedFor || idle < forgottenAfter && c.size+e.size() <= c.budget {
			break
		}
		c.remove(oldest)
	}
	if c.size+e.size() <= c.budget {
		c.entries[e.key] = c.byUse.PushFront(e)
		c.size += e.size()
	}
	heldBytes.Add(float64(c.size - before))
}

func (c *cache) remove(element *list.Element) {
	e := c.byUse.Remove(element).(*entry)
	delete(c.entries, e.key)
	c.size -= e.size()
}
