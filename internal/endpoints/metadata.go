package endpoints

import (
	"context"
	"io"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/store/atrest"
)

// The store's objects are not decoded. Only the serializer looks into them, unless a
// request asks for metadata alone. The handlers then copy that from the objects
// themselves, so the functions here fill it in first.

// hubOf decodes an object from the store. It returns any other as it is.
func hubOf(obj runtime.Object) (kind.Object, error) {
	if stored, ok := obj.(*atrest.Object); ok {
		return stored.Hub()
	}
	return obj.(kind.Object), nil
}

// answer passes on the result of a call to the store, with its metadata if the request needs that.
func answer(ctx context.Context, result runtime.Object, err error) (runtime.Object, error) {
	if err == nil && detailsFrom(ctx).wantsMetadata {
		err = loadMetadata(result)
	}
	if err != nil {
		return nil, err
	}
	return result, nil
}

func loadMetadata(obj runtime.Object) error {
	switch obj := obj.(type) {
	case *atrest.Object:
		return obj.LoadMetadata()
	case *atrest.List:
		for i := range obj.Items {
			if err := obj.Items[i].LoadMetadata(); err != nil {
				return err
			}
		}
	}
	return nil
}

// withMetadata does the same for the events of a watch.
func withMetadata(ctx context.Context, source watch.Interface) watch.Interface {
	events := make(chan watch.Event)
	proxy := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer source.Stop()
		// The source ends with ctx.
		for event := range source.ResultChan() {
			if shared, ok := event.Object.(sharedObject); ok {
				event.Object = sharedMetadata{shared}
			} else if err := loadMetadata(event.Object); err != nil {
				event = watch.Event{Type: watch.Error, Object: &apierrors.NewInternalError(err).ErrStatus}
			}
			select {
			case events <- event:
			case <-proxy.StopChan():
				return
			case <-ctx.Done():
				return
			}
		}
	}()
	return proxy
}

// sharedObject is the object of a live event. All watchers share it, and the first to need an encoding makes it.
type sharedObject interface {
	runtime.Object
	runtime.CacheableObject
}

type sharedMetadata struct{ sharedObject }

func (s sharedMetadata) CacheEncode(id runtime.Identifier, encode func(runtime.Object, io.Writer) error, w io.Writer) error {
	return s.sharedObject.CacheEncode(id, func(own runtime.Object, w io.Writer) error {
		if err := loadMetadata(own); err != nil {
			return err
		}
		return encode(own, w)
	}, w)
}
