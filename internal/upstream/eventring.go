package upstream

import (
	"errors"
	"reflect"
	"sync"

	"k8s.io/apiserver/pkg/storage/cacher"
	"k8s.io/apiserver/pkg/storage/cacher/store"
)

// EventRing is the history inside a Cacher, which has no call to shorten it.
// These are private fields of k8s.io/apiserver: when that is upgraded, compare
// DropBefore with what its watchCache.processEvent does to a full history.
type EventRing struct {
	sync.Locker
	// slots holds the event of each index from start up to end, at that index modulo its length.
	slots      reflect.Value
	start, end *int
	// incomplete tells a watch not to start from the list that filled the cache.
	incomplete *bool
	// objects keeps a snapshot for each event.
	objects **store.WatchCacheStorage
}

// EventRingOf fails if the private fields are not as expected.
func EventRingOf(c *cacher.Cacher) (*EventRing, error) {
	cache := privateField(reflect.ValueOf(c), "watchCache")
	history := privateField(cache, "history")
	r := &EventRing{
		slots: privateField(history, "cache"),
		start: pointerTo[int](history, "startIndex"), end: pointerTo[int](history, "endIndex"),
		incomplete: pointerTo[bool](history, "removedEventSinceRelist"),
		objects:    pointerTo[*store.WatchCacheStorage](cache, "storage"),
	}
	lock := pointerTo[sync.RWMutex](cache, "RWMutex")
	if lock == nil || r.start == nil || r.end == nil || r.incomplete == nil || r.objects == nil || !holdsEvents(r.slots) {
		return nil, errors.New("the watch cache of this k8s.io/apiserver is unknown: build with the version that Strata's go.mod names")
	}
	r.Locker = lock
	return r, nil
}

// End returns the index that the next event will have. It needs the lock.
func (r *EventRing) End() int { return *r.end }

// DropBefore needs the lock. It keeps all of a revision's events or none, as a watch from just before it needs them all.
func (r *EventRing) DropBefore(index int) {
	slot := func(index int) reflect.Value { return r.slots.Index(index % r.slots.Len()) }
	for index > *r.start && *revisionOf(slot(index - 1)) == *revisionOf(slot(index)) {
		index--
	}
	if index <= *r.start {
		return
	}
	for ; *r.start < index; *r.start++ {
		slot(*r.start).SetZero()
	}
	*r.incomplete = true
	(*r.objects).CompactSnapshotsLocked(*revisionOf(slot(index)))
}

func holdsEvents(slots reflect.Value) bool {
	return slots.Kind() == reflect.Slice && slots.Type().Elem().Kind() == reflect.Pointer &&
		revisionOf(reflect.New(slots.Type().Elem().Elem())) != nil
}

func revisionOf(event reflect.Value) *uint64 { return pointerTo[uint64](event, "ResourceVersion") }

// privateField returns a field of the struct that owner points to, or the zero Value if it has none.
func privateField(owner reflect.Value, name string) reflect.Value {
	if owner.Kind() != reflect.Pointer || owner.Elem().Kind() != reflect.Struct {
		return reflect.Value{}
	}
	field := owner.Elem().FieldByName(name)
	if !field.IsValid() {
		return field
	}
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem()
}

// pointerTo returns nil if there is no such field of that type.
func pointerTo[T any](owner reflect.Value, name string) *T {
	field := privateField(owner, name)
	if !field.IsValid() {
		return nil
	}
	pointer, _ := reflect.TypeAssert[*T](field.Addr())
	return pointer
}
