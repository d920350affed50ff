package store

import (
	"context"
	"errors"
	"net/http"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
)

// A call that has taken slowCall makes the server ask etcd whether it is there,
// and is given up if etcd says nothing for probeTimeout.
const (
	slowCall     = 3 * time.Second
	probeTimeout = 5 * time.Second
)

var errNoAnswer = errors.New("no answer for 5 s")

// outageStore tells clients when etcd is away or full. Left alone, etcd's
// client waits out the whole request, and its errors become a bare 500.
type outageStore struct {
	storage.Interface
	etcd *Etcd
}

func (s outageStore) Create(ctx context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	return s.write(ctx, func(ctx context.Context) error { return s.Interface.Create(ctx, key, obj, out, ttl) })
}

func (s outageStore) Get(ctx context.Context, key string, options storage.GetOptions, out runtime.Object) error {
	return s.call(ctx, func(ctx context.Context) error { return s.Interface.Get(ctx, key, options, out) })
}

func (s outageStore) GetList(ctx context.Context, key string, options storage.ListOptions, out runtime.Object) error {
	return s.call(ctx, func(ctx context.Context) error { return s.Interface.GetList(ctx, key, options, out) })
}

func (s outageStore) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object,
) error {
	return s.write(ctx, func(ctx context.Context) error {
		return s.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, update, cached)
	})
}

func (s outageStore) Delete(ctx context.Context, key string, out runtime.Object, preconditions *storage.Preconditions,
	validate storage.ValidateObjectFunc, cached runtime.Object, options storage.DeleteOptions,
) error {
	return s.write(ctx, func(ctx context.Context) error {
		return s.Interface.Delete(ctx, key, out, preconditions, validate, cached, options)
	})
}

// Watch differs from the other calls in that its context outlives it.
func (s outageStore) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	opening, opened := context.WithCancel(ctx)
	defer opened()
	defer time.AfterFunc(slowCall, func() { s.cancelIfAway(opening, cancel) }).Stop()

	events, err := s.Interface.Watch(ctx, key, options)
	if context.Cause(ctx) != errNoAnswer {
		return events, err
	}
	// The watch cache returns its errors as a watch of one event.
	if err == nil {
		events.Stop()
	}
	return nil, s.unanswered(errNoAnswer)
}

// write notes that etcd answers. A read may have come from the cache.
func (s outageStore) write(ctx context.Context, do func(context.Context) error) error {
	err := s.call(ctx, do)
	if err == nil {
		s.etcd.writes.Add(1)
	}
	return err
}

func (s outageStore) call(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(slowCall, func() { s.cancelIfAway(ctx, cancel) }).Stop()

	err := do(ctx)
	var etcdErr rpctypes.EtcdError
	switch {
	case err == nil:
		return nil
	case context.Cause(ctx) == errNoAnswer:
		return s.unanswered(errNoAnswer)
	case errors.Is(err, rpctypes.ErrNoSpace):
		return &apierrors.StatusError{ErrStatus: metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusInsufficientStorage,
			Message: "etcd is out of space, and takes only reads and deletions (the write that filled it may have taken effect): " + s.etcd.makeRoom,
		}}
	case errors.As(err, &etcdErr) && etcdErr.Code() == codes.Unavailable, status.Code(err) == codes.Unavailable:
		return s.unanswered(err)
	}
	return err
}

func (s outageStore) cancelIfAway(ctx context.Context, cancel context.CancelCauseFunc) {
	for ctx.Err() == nil {
		if s.etcd.silent() {
			cancel(errNoAnswer)
		}
		select {
		case <-ctx.Done():
		case <-time.After(slowCall):
		}
	}
}

// unanswered says only what is known: an etcd that is connected may be healthy,
// and short of time like this server.
func (s outageStore) unanswered(cause error) error {
	state := "etcd is unavailable (" + cause.Error() + ")"
	if s.etcd.connected() {
		state = "etcd is connected, but the call did not finish in time (" + cause.Error() + "); etcd or this server is overloaded, or etcd has lost its quorum"
	}
	return apierrors.NewServiceUnavailable(state + ": try again later, and read before repeating a write, which may yet take effect")
}
