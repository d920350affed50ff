//go:build faults

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

const (
	// The clients all call on the same beat, so that their calls collide.
	beat = 100 * time.Millisecond
	// A name is left alone after so many calls, or calls of unknown outcome,
	// each of which doubles the checker's search.
	callsPerName, unknownsPerName = 80, 5
)

var verbs = []verb{get, get, create, create, replace, replace, patch, scale, scale, remove}

// workload makes calls and keeps their history.
type workload struct {
	t       *testing.T
	clients []client
	began   time.Time

	// calling is held, shared, during each client's call.
	calling sync.RWMutex

	mu      sync.Mutex
	history []porcupine.Operation
	// names has every name used, and active those that are in use.
	names           []string
	active          [2]string
	calls, unknowns map[string]int
	serial          int64
	// acknowledged counts the writes that each server has acknowledged.
	acknowledged [2]atomic.Int64
}

func newWorkload(t *testing.T, clients []client) *workload {
	return &workload{t: t, clients: clients, began: time.Now(), calls: map[string]int{}, unknowns: map[string]int{}}
}

// run is one client, which picks a server and a version for each call.
func (w *workload) run(ctx context.Context, random *rand.Rand) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(beat - time.Since(w.began)%beat):
			w.calling.RLock()
			w.do(random.IntN(len(w.clients)), w.next(random))
			w.calling.RUnlock()
		}
	}
}

func (w *workload) next(random *rand.Rand) call {
	w.mu.Lock()
	defer w.mu.Unlock()
	name := &w.active[random.IntN(len(w.active))]
	if *name == "" || w.calls[*name] >= callsPerName || w.unknowns[*name] >= unknownsPerName {
		*name = fmt.Sprint("pool-", len(w.names))
		w.names = append(w.names, *name)
	}
	w.serial++
	return call{verb: verbs[random.IntN(len(verbs))], name: *name, version: versions[random.IntN(len(versions))], sent: numbered(w.serial)}
}

func numbered(n int64) pool {
	return pool{image: fmt.Sprint("image-", n), replicas: n % 10000, hidden: fmt.Sprint("hidden-é-", n)}
}

func (w *workload) do(server int, c call) answer {
	began := time.Since(w.began)
	got, err := w.clients[server].send(c)
	if err != nil {
		w.t.Errorf("server %d: %v", server, err)
	}
	if got.outcome != refused {
		w.note(c, got, began)
	}
	if got.outcome == done && c.verb != get {
		w.acknowledged[server].Add(1)
	}
	return got
}

// note adds a call that has just ended to the history.
func (w *workload) note(c call, got answer, began time.Duration) {
	operation := porcupine.Operation{Input: c, Output: got, Call: int64(began), Return: int64(time.Since(w.began))}
	w.mu.Lock()
	defer w.mu.Unlock()
	if got.outcome == unknown {
		operation.Return = never
		w.unknowns[c.name]++
	}
	w.calls[c.name]++
	w.history = append(w.history, operation)
}

// insist repeats a call until it has a definite answer.
func (w *workload) insist(server int, c call) (got answer) {
	w.t.Helper()
	retry(w.t, func(context.Context) error {
		if got = w.do(server, c); got.outcome == unknown || got.outcome == refused {
			return fmt.Errorf("%+v is %s", c, got.outcome)
		}
		return nil
	})
	return got
}

// awaitProgress waits until each server has acknowledged some more writes.
func (w *workload) awaitProgress() {
	w.t.Helper()
	count := func() [2]int64 { return [2]int64{w.acknowledged[0].Load(), w.acknowledged[1].Load()} }
	before := count()
	retry(w.t, func(context.Context) error {
		if now := count(); min(now[0]-before[0], now[1]-before[1]) < 3 {
			return fmt.Errorf("the servers have not recovered: their acknowledged writes went from %v to %v", before, now)
		}
		return nil
	})
}
