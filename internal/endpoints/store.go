package endpoints

import (
	"context"
	"io"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/write"
)

// resultStrategy makes the generic store write a call's result as it is. All
// that a strategy does has been done by then.
type resultStrategy struct {
	write.NoStrategy
	*call
}

func (c *call) storeOfResult() *genericregistry.Store {
	store := *c.store
	store.CreateStrategy, store.UpdateStrategy = resultStrategy{call: c}, resultStrategy{call: c}
	return &store
}

func (s resultStrategy) NamespaceScoped() bool { return !s.kind.ClusterScoped }

func (s resultStrategy) ObjectKinds(obj runtime.Object) ([]schema.GroupVersionKind, bool, error) {
	return s.config.Catalog.Scheme.ObjectKinds(obj)
}

// PrepareForCreate and PrepareForUpdate undo what the store has just reset.
func (s resultStrategy) PrepareForCreate(context.Context, runtime.Object) {
	s.result.Object.SetUID(s.result.ReadBack.GetUID())
	s.result.Object.SetCreationTimestamp(s.result.ReadBack.GetCreationTimestamp())
	s.result.Object.SetGeneration(s.result.ReadBack.GetGeneration())
}

func (s resultStrategy) PrepareForUpdate(context.Context, runtime.Object, runtime.Object) {
	s.result.Object.SetGeneration(s.result.ReadBack.GetGeneration())
}

func (resultStrategy) Validate(context.Context, runtime.Object) field.ErrorList { return nil }

func (resultStrategy) ValidateUpdate(_ context.Context, _, _ runtime.Object) field.ErrorList {
	return nil
}

// resultCodec spares the store from encoding, and decoding again, what a write
// under way has already proved storable.
type resultCodec struct {
	runtime.Codec
	stored schema.GroupVersionKind

	mu       sync.Mutex
	byObject map[runtime.Object]*write.Result
	byValue  map[string]kind.Object
	// finished has the values of the latest small writes, whose watch events may be yet to come.
	finished []string
}

const (
	keptValues     = 32
	keptValueBytes = 16 << 10
)

func (c *resultCodec) remember(result *write.Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byObject[result.Object], c.byValue[string(result.Stored)] = result, result.ReadBack
}

func (c *resultCodec) forget(result *write.Result) {
	if result == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byObject, result.Object)
	value := string(result.Stored)
	if len(value) <= keptValueBytes {
		if c.finished = append(c.finished, value); len(c.finished) <= keptValues {
			return
		}
		value, c.finished = c.finished[0], c.finished[1:]
	}
	delete(c.byValue, value)
}

func (c *resultCodec) Encode(obj runtime.Object, w io.Writer) error {
	c.mu.Lock()
	result := c.byObject[obj]
	c.mu.Unlock()
	// A dry run copies through the codec, and keeps its resourceVersion.
	if result == nil || result.Object.GetResourceVersion() != "" {
		return c.Codec.Encode(obj, w)
	}
	_, err := w.Write(result.Stored)
	return err
}

func (c *resultCodec) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	c.mu.Lock()
	readBack := c.byValue[string(data)]
	c.mu.Unlock()
	if readBack == nil {
		return c.Codec.Decode(data, defaults, into)
	}
	hub := readBack.DeepCopyObject()
	if into == nil {
		return hub, new(c.stored), nil
	}
	kind.Assign(into.(kind.Object), hub.(kind.Object))
	return into, new(c.stored), nil
}
