package endpoints

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
)

// lockTimeout keeps a write that waits for a webhook from holding up the others,
// one of which may be that webhook's own.
const lockTimeout = 500 * time.Millisecond

// objectLocks lets the writers of one object go one at a time. Side by side they would
// all do the work, and all but one would have to do it again. It only saves
// work: what keeps writes apart is etcd's comparison.
type objectLocks struct {
	mu     sync.Mutex
	queues map[types.NamespacedName]*queue
}

type queue struct {
	held    chan struct{}
	writers int
}

// lock returns once the caller holds the lock, with the function that releases it.
func (t *objectLocks) lock(ctx context.Context, namespace, name string) (unlock func(), err error) {
	key := types.NamespacedName{Namespace: namespace, Name: name}
	q := t.count(key, 1)
	select {
	case q.held <- struct{}{}:
	case <-ctx.Done():
		t.count(key, -1)
		return nil, apierrors.NewTimeoutError("many others are writing this object, and this write's turn did not come: it was not made, so send it again", 1)
	}
	end := sync.OnceFunc(func() {
		<-q.held
		t.count(key, -1)
	})
	overdue := time.AfterFunc(lockTimeout, end)
	return func() {
		overdue.Stop()
		end()
	}, nil
}

func (t *objectLocks) count(key types.NamespacedName, change int) *queue {
	t.mu.Lock()
	defer t.mu.Unlock()
	q := t.queues[key]
	if q == nil {
		q = &queue{held: make(chan struct{}, 1)}
		t.queues[key] = q
	}
	if q.writers += change; q.writers == 0 {
		delete(t.queues, key)
	}
	return q
}
