package watchcache

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/utils/ptr"
)

// historyBytes is how much, as stored, a resource's history is sized for.
const historyBytes = 64 << 20

// agingStore feeds a watch cache. The cache sizes its history to span a window
// of time, whatever the events weigh, and takes each event's time from its
// store. So time here passes with bytes too: historyBytes take a whole window.
type agingStore struct {
	storage.Interface
	codec  *cacheCodec
	window time.Duration
}

func (s agingStore) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	source, err := s.Interface.Watch(ctx, key, options)
	if err != nil {
		return nil, err
	}
	events := make(chan watch.Event, 64)
	aged := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer source.Stop()
		// The objects that exist come first, up to a bookmark, and are no history.
		filling := ptr.Deref(options.SendInitialEvents, false)
		var last time.Time
		for {
			var event watch.Event
			var open bool
			select {
			case event, open = <-source.ResultChan():
			case <-aged.StopChan():
			}
			if !open {
				return
			}
			filling = filling && event.Type != watch.Bookmark
			weight := time.Duration(float64(s.window) * float64(s.codec.watched.Swap(0)) / historyBytes)
			if timed, ok := event.Object.(storage.WatchEventWithRecordTime); ok && !filling {
				if last = last.Add(weight); last.Before(timed.RecordTime()) {
					last = timed.RecordTime()
				}
				event.Object = retimed{timed, last}
			}
			select {
			case events <- event:
			case <-aged.StopChan():
				return
			}
		}
	}()
	return aged, nil
}

type retimed struct {
	storage.WatchEventWithRecordTime
	at time.Time
}

func (r retimed) RecordTime() time.Time { return r.at }

// GetObjectMeta is how the cache finds an event's resourceVersion.
func (r retimed) GetObjectMeta() metav1.Object { return r.Unwrap().(metav1.Object) }
