package encoding

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/utils/ptr"
)

// storedMark is put where a hub object has no kind, and where conversion to any
// version overwrites it. Unlike a wrapper, it leaves the object fit for tables.
var storedMark = schema.GroupVersionKind{Kind: "(as stored)"}

func isMarked(hub runtime.Object) bool { return hub.GetObjectKind().GroupVersionKind() == storedMark }

// MarkInitialEvents lets the serializer serve a store's initial events from its
// cache. It cannot tell them by itself from the DELETED event of a filtered
// watch, which has an object's old content under its new resourceVersion.
func MarkInitialEvents(store storage.Interface) storage.Interface { return markingStore{store} }

type markingStore struct{ storage.Interface }

func (s markingStore) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	source, err := s.Interface.Watch(ctx, key, options)
	if err != nil || !ptr.Deref(options.SendInitialEvents, options.ResourceVersion == "" || options.ResourceVersion == "0") {
		return source, err
	}
	const backlog = 16
	w := &markingWatch{source: source, events: make(chan watch.Event, backlog), stopped: make(chan struct{})}
	go w.relay()
	return w, nil
}

// markingWatch differs from watch.Filter in that it ends when its reader has gone.
type markingWatch struct {
	source  watch.Interface
	events  chan watch.Event
	stopped chan struct{}
	stop    sync.Once
}

func (w *markingWatch) ResultChan() <-chan watch.Event { return w.events }

func (w *markingWatch) Stop() {
	w.stop.Do(func() { close(w.stopped) })
	w.source.Stop()
}

func (w *markingWatch) relay() {
	defer close(w.events)
	for event := range w.source.ResultChan() {
		// A live event is shared by all watchers, and is encoded once as it is.
		// Any other is this watcher's own copy.
		if _, live := event.Object.(runtime.CacheableObject); !live && event.Type == watch.Added {
			event.Object.GetObjectKind().SetGroupVersionKind(storedMark)
		}
		select {
		case w.events <- event:
		case <-w.stopped:
			return
		}
	}
}
