package serving

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	apistorage "k8s.io/apiserver/pkg/storage"

	"github.com/strata/strata/internal/etcd"
)

// refillPatience covers the second that a watch cache waits between attempts to fill.
const refillPatience = 3 * time.Second

// damage remembers that a value failed to read, and which one.
type damage struct {
	seen atomic.Bool

	mu  sync.Mutex
	key string
}

// GetList names an unreadable value when there is one. The watch cache alone
// would answer that it is still filling, which clients take as a reason to wait.
// The value is not just left out: the garbage collector would delete its dependents.
func (s guardedStore) GetList(ctx context.Context, key string, options apistorage.ListOptions, list runtime.Object) error {
	err := s.Interface.GetList(ctx, key, options, list)
	caused := apierrors.IsTooManyRequests(err) || apierrors.IsStoreReadError(err) || apistorage.IsTooLargeResourceVersion(err)
	if !caused || !s.resource.damage.seen.Load() {
		return err
	}
	switch unreadable, searchErr := s.resource.findDamage(ctx); {
	case searchErr != nil:
		return err
	case unreadable != nil:
		return s.resource.listError(*unreadable)
	case !apierrors.IsTooManyRequests(err):
		return err
	}
	// It has just been repaired.
	_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, refillPatience, true, func(context.Context) (bool, error) {
		return s.ReadinessCheck() == nil, nil
	})
	return s.Interface.GetList(ctx, key, options, list)
}

// Watch names it too. An informer then falls back to a list, and logs the cause.
func (s guardedStore) Watch(ctx context.Context, key string, options apistorage.ListOptions) (watch.Interface, error) {
	events, err := s.Interface.Watch(ctx, key, options)
	if apierrors.IsTooManyRequests(err) {
		if unreadable, _ := s.resource.findDamage(ctx); unreadable != nil {
			return nil, s.resource.listError(*unreadable)
		}
	}
	return events, err
}

func (s guardedStore) Get(ctx context.Context, key string, options apistorage.GetOptions, out runtime.Object) error {
	return s.resource.explainDamage(ctx, key, s.Interface.Get(ctx, key, options, out))
}

// explainDamage adds the whole key and the way out to an error that an unreadable value caused.
func (r *Resource) explainDamage(ctx context.Context, key string, err error) error {
	if !apistorage.IsCorruptObject(err) && !apierrors.IsStoreReadError(err) {
		return err
	}
	v, getErr := r.Get(ctx, r.etcdKey(key))
	if getErr != nil || v == nil || v.Err == nil {
		return err
	}
	if v.Unconvertible() {
		return readError("this object is stored intact, and cannot be served: " + v.Err.Error())
	}
	return readError(fmt.Sprintf("etcd holds an unreadable value for this object (%s): run '%s storage status' to see how to repair it",
		etcd.NewFinding(v.Key, v.Err.Error()), r.live.Catalog.Name))
}

var errFound = errors.New("found")

// findDamage returns an unreadable value, if there still is one.
func (r *Resource) findDamage(ctx context.Context) (found *etcd.Finding, err error) {
	d := &r.damage
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.seen.Load() {
		return nil, nil
	}
	if d.key != "" {
		if v, err := r.Get(ctx, d.key); err == nil && v != nil && v.Err != nil {
			return new(etcd.NewFinding(v.Key, v.Err.Error())), nil
		}
	}
	err = r.Each(ctx, r.Objects, r.Read, func(v etcd.Value) error {
		if v.Err == nil {
			return nil
		}
		d.key, found = v.Key, new(etcd.NewFinding(v.Key, v.Err.Error()))
		return errFound
	})
	if found != nil {
		return found, nil
	}
	// If a value was damaged behind the search, the cache's next attempt sets this again.
	d.seen.Store(err != nil)
	return nil, err
}

func (r *Resource) listError(unreadable etcd.Finding) error {
	err := readError(fmt.Sprintf("%s cannot be listed or watched while it has a value that this server cannot read (%s): run '%s storage status' to see every such value and how to repair it",
		r.Name(), unreadable, r.live.Catalog.Name))
	err.ErrStatus.Details = &metav1.StatusDetails{Group: r.Kind.Group, Kind: r.Kind.Plural, Causes: []metav1.StatusCause{
		{Type: metav1.CauseTypeUnexpectedServerResponse, Field: unreadable.Key, Message: unreadable.Reason},
	}}
	return err
}
