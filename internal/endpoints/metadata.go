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
func (c *Config) answer(ctx context.Context, result runtime.Object, err error) (runtime.Object, error) {
	if err == nil && detailsFrom(ctx).wantsMetadata {
		err = c.loadMetadata(result)
	}
	if err != nil {
		return nil, err
	}
	return result, nil
}

func (c *Config) loadMetadata(obj runtime.Object) error {
	switch obj := obj.(type) {
	case *atrest.Object:
		return c.LoadMetadata(obj)
	case *atrest.List:
		for i := range obj.Items {
			if err := c.LoadMetadata(&obj.Items[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// withMetadata does the same for the events of a watch.
func (c *Config) withMetadata(ctx context.Context, source watch.Interface) watch.Interface {
	events := make(chan watch.Event)
	proxy := watch.NewProxyWatcher(events)
	go func() {
		defer close(events)
		defer source.Stop()
		// The source ends with ctx.
		for event := range source.ResultChan() {
			if shared, ok := event.Object.(sharedObject); ok {
				event.Object = sharedMetadata{shared, c}
			} else if err := c.loadMetadata(event.Object); err != nil {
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

type sharedMetadata struct {
	sharedObject
	config *Config
}

func (s sharedMetadata) CacheEncode(id runtime.Identifier, encode func(runtime.Object, io.Writer) error, w io.Writer) error {
	return s.sharedObject.CacheEncode(id, func(own runtime.Object, w io.Writer) error {
		if err := s.config.loadMetadata(own); err != nil {
			return err
		}
		return encode(own, w)
	}, w)
}
