package watchcache

import (
	"k8s.io/apiserver/pkg/storage"

	"github.com/strata/strata/internal/upstream"
)

// DropEvents cuts a store's history before the event of that index.
func DropEvents(store storage.Interface, index int) error {
	events, err := upstream.EventRingOf(store.(confirmingStore).Interface.(*pagingStore).cache)
	if err != nil {
		return err
	}
	events.Lock()
	defer events.Unlock()
	events.DropBefore(index)
	return nil
}

// WithoutReadAhead returns the cache beneath a store.
func WithoutReadAhead(store storage.Interface) storage.Interface {
	return store.(confirmingStore).Interface.(*pagingStore).Interface
}
