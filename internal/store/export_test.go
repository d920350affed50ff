package store

import (
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/strata/strata/internal/etcd/adoption"
)

// CheckStalledGate is called from outside the package, which can start an etcd.
func CheckStalledGate(t *testing.T, lock *adoption.Lock) {
	ctx := t.Context()
	enter := func(phase adoption.Phase) {
		if err := lock.Enter(ctx, phase, nil); err != nil {
			t.Fatal(err)
		}
	}
	enter(adoption.Adopted)
	g := &AdoptionGate{journal: lock.Journal}
	g.obey(lock.Record)
	g.readAt.Store(new(time.Now().Add(-trustFor)))
	requests := func() []error {
		return []error{g.write(ctx, func() error { return nil }), g.readObjects(ctx, func(*adoptionState) error { return nil })}
	}
	for _, err := range requests() {
		if err != nil {
			t.Errorf("with the same record, a request gets %v", err)
		}
	}

	enter(adoption.Returned)
	for _, err := range requests() {
		if !apierrors.IsServiceUnavailable(err) {
			t.Errorf("after an undo, a request gets %v", err)
		}
	}
	source := watch.NewFake()
	events := g.expire(ctx, source, func(s *adoptionState) bool { return !g.serves(s) })
	source.Delete(&errMoved().ErrStatus)
	if event := <-events.ResultChan(); event.Type != watch.Error {
		t.Errorf("after an undo, a watcher gets %v", event.Type)
	}
}
