package adoption

import (
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
)

// CheckStalledGate is called from outside the package, which can start an etcd.
func CheckStalledGate(t *testing.T, lock *Lock) {
	ctx := t.Context()
	enter := func(phase Phase) {
		if err := lock.Enter(ctx, phase, nil); err != nil {
			t.Fatal(err)
		}
	}
	enter(Adopted)
	g := &Gate{Journal: lock.Journal}
	g.obey(lock.Record)
	g.readAt.Store(new(time.Now().Add(-trustFor)))
	requests := func() []error {
		return []error{g.write(ctx, func() error { return nil }), g.readObjects(ctx, func(*state) error { return nil })}
	}
	for _, err := range requests() {
		if err != nil {
			t.Errorf("with the same record, a request gets %v", err)
		}
	}

	enter(Returned)
	for _, err := range requests() {
		if !apierrors.IsServiceUnavailable(err) {
			t.Errorf("after an undo, a request gets %v", err)
		}
	}
	source := watch.NewFake()
	events := g.expire(ctx, source, func(s *state) bool { return !g.serves(s) })
	source.Delete(&errMoved().ErrStatus)
	if event := <-events.ResultChan(); event.Type != watch.Error {
		t.Errorf("after an undo, a watcher gets %v", event.Type)
	}
}
