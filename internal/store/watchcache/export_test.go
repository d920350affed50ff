package watchcache

import "k8s.io/apiserver/pkg/storage"

// DropEvents cuts a store's history before the event of that index.
func DropEvents(store storage.Interface, index int) error {
	events, err := ringOf(store.(confirmingStore).Interface.(*pagingStore).cache)
	if err != nil {
		return err
	}
	events.Lock()
	defer events.Unlock()
	events.dropBefore(index)
	return nil
}
