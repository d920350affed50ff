package store

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/utils/ptr"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/store/atrest"
	"github.com/strata/strata/internal/store/etcdstore"
	"github.com/strata/strata/internal/store/membership"
	"github.com/strata/strata/internal/support/printable"
)

// refillTimeout covers the second that a watch cache waits between attempts to fill.
const refillTimeout = 3 * time.Second

// damage remembers that a value failed to read. A value without a readable kind, version and name
// stops the watch cache, with an error that does not tell its key. Any other damage shows only when
// a request decodes the value, whose key is then known.
type damage struct {
	resource *membership.Resource
	location etcdstore.Resource

	// cacheStopped stays set until a search of etcd finds no unreadable value.
	cacheStopped atomic.Bool
	searching    sync.Mutex
	// key is that of the value which was last found unreadable, until it reads again.
	key atomic.Pointer[string]

	mu sync.Mutex
	// events has, by namespace, the latest revision at which a request could not decode a value.
	// The watch history keeps that event even after a repair.
	events map[string]uint64
}

// Unidentified implements atrest.Observer. It returns no internal error, on which the watch cache would
// stay frozen for 30 seconds, repaired or not. On this one it starts to fill again at once.
func (d *damage) Unidentified(cause error) error {
	d.cacheStopped.Store(true)
	return readError(printable.String(cause.Error()))
}

// Unreadable implements atrest.Observer.
func (d *damage) Unreadable(o *atrest.Object, cause error) error {
	key := d.location.EtcdKey(d.location.Key(o))
	d.key.Store(&key)
	revision, _ := storage.APIObjectVersioner{}.ParseResourceVersion(o.ResourceVersion)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.events[o.Namespace] = max(d.events[o.Namespace], revision)
	return d.objectError(etcd.Value{Key: key, Err: cause})
}

// known returns the value that was last found unreadable, if it still is.
func (d *damage) known(ctx context.Context) *etcd.Value {
	key := d.key.Load()
	if key == nil {
		return nil
	}
	switch v, err := d.resource.Get(ctx, *key); {
	case err != nil:
	case v != nil && v.Err != nil:
		return v
	default:
		d.key.CompareAndSwap(key, nil)
	}
	return nil
}

// within returns an error if a list or a watch of a key is known to meet an unreadable value.
func (d *damage) within(ctx context.Context, key string) error {
	if known := d.key.Load(); known == nil || !strings.HasPrefix(*known+"/", strings.TrimSuffix(d.location.EtcdKey(key), "/")+"/") {
		return nil
	}
	if v := d.known(ctx); v != nil {
		return d.listError(*v)
	}
	return nil
}

var errFound = errors.New("found")

// search returns the value that has stopped the watch cache, if there still is one.
func (d *damage) search(ctx context.Context) (found *etcd.Value, err error) {
	d.searching.Lock()
	defer d.searching.Unlock()
	if !d.cacheStopped.Load() {
		return nil, nil
	}
	if found = d.known(ctx); found != nil {
		return found, nil
	}
	err = d.resource.Each(ctx, d.resource.Objects, d.resource.Read, func(v etcd.Value) error {
		if v.Err == nil {
			return nil
		}
		found = &v
		return errFound
	})
	if found != nil {
		d.key.Store(&found.Key)
		return found, nil
	}
	// If a value was damaged behind the search, the cache's next attempt sets this again.
	d.cacheStopped.Store(err != nil)
	return nil, err
}

// explain adds the whole key and the way out to an error that an unreadable value caused.
func (d *damage) explain(ctx context.Context, key string, err error) error {
	if !apierrors.IsStoreReadError(err) {
		return err
	}
	v, getErr := d.resource.Get(ctx, d.location.EtcdKey(key))
	if getErr != nil || v == nil || v.Err == nil {
		return err
	}
	return d.objectError(*v)
}

func (d *damage) objectError(v etcd.Value) error {
	if v.Unconvertible() {
		return readError(printable.Word(v.Key) + " is stored intact, and cannot be served: " + v.Err.Error())
	}
	return readError(fmt.Sprintf("etcd holds an unreadable value (%s): run '%s storage status' to see how to repair it",
		etcd.NewFinding(v.Key, v.Err.Error()), d.resource.Live.Catalog.Name))
}

func (d *damage) listError(v etcd.Value) error {
	r, unreadable := d.resource, etcd.NewFinding(v.Key, v.Err.Error())
	err := readError(fmt.Sprintf("%s cannot be listed or watched while it has a value that this server cannot read (%s): run '%s storage status' to see every such value and how to repair it",
		r.Name(), unreadable, r.Live.Catalog.Name))
	err.ErrStatus.Details = &metav1.StatusDetails{Group: r.Kind.Group, Kind: r.Kind.Plural, Causes: []metav1.StatusCause{
		{Type: metav1.CauseTypeUnexpectedServerResponse, Field: unreadable.Key, Message: unreadable.Reason},
	}}
	return err
}

func readError(message string) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Reason: metav1.StatusReasonStoreReadError, Message: message,
	}}
}

// damageStore makes a request that fails on an unreadable value name that value. The watch cache
// alone would answer that it is still filling, which clients take as a reason to wait.
// The value is not just left out: the garbage collector would delete its dependents.
type damageStore struct {
	storage.Interface
	damage *damage
}

func (s damageStore) GetList(ctx context.Context, key string, options storage.ListOptions, list runtime.Object) error {
	if err := s.damage.within(ctx, key); err != nil {
		return err
	}
	err := s.Interface.GetList(ctx, key, options, list)
	caused := apierrors.IsTooManyRequests(err) || apierrors.IsStoreReadError(err) || storage.IsTooLargeResourceVersion(err)
	if !caused || !s.damage.cacheStopped.Load() {
		return err
	}
	switch unreadable, searchErr := s.damage.search(ctx); {
	case searchErr != nil:
		return err
	case unreadable != nil:
		return s.damage.listError(*unreadable)
	case !apierrors.IsTooManyRequests(err):
		return err
	}
	// It has just been repaired.
	_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, refillTimeout, true, func(context.Context) (bool, error) {
		return s.ReadinessCheck() == nil, nil
	})
	return s.Interface.GetList(ctx, key, options, list)
}

// Watch names the value too. An informer then falls back to a list, and logs the cause.
func (s damageStore) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	if err := s.damage.within(ctx, key); err != nil {
		return nil, err
	}
	from, _ := s.Versioner().ParseResourceVersion(options.ResourceVersion)
	if from > 0 && !ptr.Deref(options.SendInitialEvents, false) && s.eventAfter(ctx, key, from) {
		return expiredWatch(ctx, "an object was unreadable since that resourceVersion, so list again"), nil
	}
	events, err := s.Interface.Watch(ctx, key, options)
	if apierrors.IsTooManyRequests(err) {
		if unreadable, _ := s.damage.search(ctx); unreadable != nil {
			return nil, s.damage.listError(*unreadable)
		}
	}
	return events, err
}

// eventAfter reports whether a watch of a key would meet an unreadable event, if it resumed from a revision.
func (s damageStore) eventAfter(ctx context.Context, key string, from uint64) bool {
	d, latest := s.damage, uint64(0)
	d.mu.Lock()
	for namespace, revision := range d.events {
		if namespace == "" || key == d.location.Path() || strings.HasPrefix(key+"/", d.location.Path()+"/"+namespace+"/") {
			latest = max(latest, revision)
		}
	}
	d.mu.Unlock()
	if from >= latest {
		return false
	}
	// A revision that etcd has not reached is from before it was replaced.
	current, err := s.GetCurrentResourceVersion(ctx)
	return err != nil || latest <= current
}

func (s damageStore) Get(ctx context.Context, key string, options storage.GetOptions, out runtime.Object) error {
	return s.damage.explain(ctx, key, s.Interface.Get(ctx, key, options, out))
}

func (s damageStore) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object,
) error {
	return s.damage.explain(ctx, key, s.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, update, cached))
}
