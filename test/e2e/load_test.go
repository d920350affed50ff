//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	typedv1 "github.com/strata/strata/pkg/generated/clientset/versioned/typed/workloads/v1"
)

// writeLoad creates pools from several clients, and remembers those that were acknowledged.
type writeLoad struct {
	t       *testing.T
	pools   typedv1.WorkerPoolInterface
	stop    context.CancelFunc
	writers sync.WaitGroup

	mu      sync.Mutex
	created sets.Set[string]
	lastErr error
}

func startLoad(t *testing.T, pools typedv1.WorkerPoolInterface) *writeLoad {
	ctx, stop := context.WithCancel(t.Context())
	l := &writeLoad{t: t, pools: pools, stop: stop, created: sets.New[string]()}
	for writer := range 3 {
		l.writers.Go(func() {
			for i := 0; ctx.Err() == nil; i++ {
				name := fmt.Sprint("load-", writer, "-", i)
				_, err := pools.Create(ctx, newPool(name), metav1.CreateOptions{})
				l.mu.Lock()
				if l.lastErr = err; err == nil {
					l.created.Insert(name)
				}
				l.mu.Unlock()
				time.Sleep(100 * time.Millisecond)
			}
		})
	}
	return l
}

func (l *writeLoad) count() (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.created.Len(), l.lastErr
}

// advance waits until more writes have been acknowledged than can have been under way.
func (l *writeLoad) advance(when string) {
	l.t.Helper()
	before, _ := l.count()
	began := time.Now()
	eventually(l.t, func(context.Context) error {
		if now, err := l.count(); now < before+15 {
			return fmt.Errorf("%d writes %s; the last: %w", now-before, when, err)
		}
		return nil
	})
	l.t.Logf("15 writes %s took %.1f s", when, time.Since(began).Seconds())
}

// stopAndCheck fails if an acknowledged write is lost.
func (l *writeLoad) stopAndCheck() {
	l.stop()
	l.writers.Wait()
	missing := l.created.Clone()
	eventually(l.t, func(ctx context.Context) error {
		list, err := l.pools.List(ctx, metav1.ListOptions{})
		for i := 0; err == nil && i < len(list.Items); i++ {
			missing.Delete(list.Items[i].Name)
		}
		return err
	})
	if missing.Len() > 0 {
		l.t.Errorf("of %d acknowledged pools, these are lost: %v", l.created.Len(), sets.List(missing))
	}
}
