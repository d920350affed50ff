package endpoints

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
)

// longestTurn keeps a write that waits for a webhook from holding up the others,
// one of which may be that webhook's own.
const longestTurn = 500 * time.Millisecond

// turns lets the writers of one object go one at a time. Side by side they would
// all do the work, and all but one would have to do it again. It only saves
// work: what keeps writes apart is etcd's comparison.
type turns struct {
	mu     sync.Mutex
	queues map[types.NamespacedName]*queue
}

type queue struct {
	turn    chan struct{}
	writers int
}

// wait returns once it is the caller's turn, with the function that ends it.
func (t *turns) wait(ctx context.Context, namespace, name string) (leave func(), err error) {
	key := types.NamespacedName{Namespace: namespace, Name: name}
	q := t.count(key, 1)
	select {
	case q.turn <- struct{}{}:
	case <-ctx.Done():
		t.count(key, -1)
		return nil, apierrors.NewTimeoutError("many others are writing this object, and this write's turn did not come: it was not made, so send it again", 1)
	}
	end := sync.OnceFunc(func() {
		<-q.turn
		t.count(key, -1)
	})
	overdue := time.AfterFunc(longestTurn, end)
	return func() {
		overdue.Stop()
		end()
	}, nil
}

func (t *turns) count(key types.NamespacedName, change int) *queue {
	t.mu.Lock()
	defer t.mu.Unlock()
	q := t.queues[key]
	if q == nil {
		q = &queue{turn: make(chan struct{}, 1)}
		t.queues[key] = q
	}
	if q.writers += change; q.writers == 0 {
		delete(t.queues, key)
	}
	return q
}
