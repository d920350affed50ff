package store

import (
	"context"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/util/flowcontrol"
	"k8s.io/utils/ptr"
)

// adoptionStore holds requests to the phase of the group's move between its CRDs and Strata.
//
// Clients come over from the CRDs with the cluster's resourceVersions. Taken for
// Strata's, one would show them a half-made copy, or leave their caches with
// resourceVersions on which every update conflicts. So nothing is served from
// below the floor: a client that asks for it is told to list again.
type adoptionStore struct {
	storage.Interface
	gate     *AdoptionGate
	resource schema.GroupResource
}

func (s adoptionStore) Create(ctx context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	return s.gate.write(ctx, func() error { return s.Interface.Create(ctx, key, obj, out, ttl) })
}

func (s adoptionStore) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object,
) error {
	return s.gate.write(ctx, func() error {
		return s.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, update, cached)
	})
}

func (s adoptionStore) Delete(ctx context.Context, key string, out runtime.Object, preconditions *storage.Preconditions,
	validate storage.ValidateObjectFunc, cached runtime.Object, options storage.DeleteOptions,
) error {
	return s.gate.write(ctx, func() error { return s.Interface.Delete(ctx, key, out, preconditions, validate, cached, options) })
}

func (s adoptionStore) Get(ctx context.Context, key string, options storage.GetOptions, out runtime.Object) error {
	return s.gate.readObjects(ctx, func(now *adoptionState) error {
		if s.isBelowFloor(now, options.ResourceVersion) {
			options.ResourceVersion = ""
		}
		return s.Interface.Get(ctx, key, options, out)
	})
}

func (s adoptionStore) GetList(ctx context.Context, key string, options storage.ListOptions, out runtime.Object) error {
	return s.gate.readObjects(ctx, func(now *adoptionState) error { return s.list(ctx, now, key, options, out) })
}

func (s adoptionStore) list(ctx context.Context, now *adoptionState, key string, options storage.ListOptions, out runtime.Object) error {
	floor := now.For(s.resource).Floor
	if token := options.Predicate.Continue; token != "" && floor > 0 {
		if _, revision, err := storage.DecodeContinue(token, key); err == nil && revision > 0 && revision < floor {
			return errMoved()
		}
	}
	switch {
	case !s.isBelowFloor(now, options.ResourceVersion):
		return s.Interface.GetList(ctx, key, options, out)
	case options.ResourceVersionMatch == metav1.ResourceVersionMatchExact:
		return errMoved()
	case options.ResourceVersion == "0":
		// The cache will do, once it has reached the floor.
		if err := s.Interface.GetList(ctx, key, options, out); err != nil {
			return err
		}
		if list, err := meta.ListAccessor(out); err != nil || !s.isBelowFloor(now, list.GetResourceVersion()) {
			return err
		}
		if err := meta.SetList(out, nil); err != nil {
			return err
		}
	}
	options.ResourceVersion, options.ResourceVersionMatch = "", ""
	return s.Interface.GetList(ctx, key, options, out)
}

func (s adoptionStore) Watch(ctx context.Context, key string, options storage.ListOptions) (watch.Interface, error) {
	now, err := s.gate.admitRead()
	if err != nil {
		return nil, err
	}
	from := options.ResourceVersion
	resumes := from != "" && from != "0" && !ptr.Deref(options.SendInitialEvents, false)
	if resumes && (now.Phase.FloorIsProvisional() || s.isBelowFloor(now, from)) {
		// Until the floor is final, listing again would only lead back here.
		flowcontrol.WatchInitialized(ctx)
		return s.gate.expire(ctx, watch.NewFake(), func(s *adoptionState) bool { return !s.Phase.FloorIsProvisional() }), nil
	}
	if s.isBelowFloor(now, from) {
		options.ResourceVersion = ""
	}
	source, err := s.Interface.Watch(ctx, key, options)
	if err != nil {
		return nil, err
	}
	// An undo empties the store, which no watcher may see, and the cluster would take
	// Strata's resourceVersion for its own. Even a group without a record can be undone.
	return s.gate.expire(ctx, source, func(later *adoptionState) bool {
		return !s.gate.serves(later) || resumes && s.isBelowFloor(later, from)
	}), nil
}

// isBelowFloor is true of "0" too, which asks for any version.
func (s adoptionStore) isBelowFloor(state *adoptionState, resourceVersion string) bool {
	floor := state.For(s.resource).Floor
	if floor == 0 {
		return false
	}
	revision, err := strconv.ParseInt(resourceVersion, 10, 64)
	return err == nil && revision < floor
}

func errMoved() *apierrors.StatusError {
	return apierrors.NewResourceExpired("the resource has moved between its CRD and another server since that resourceVersion: list it again")
}

// expire passes on a watch's events, and ends it with a 410 in the first state that is due.
func (g *AdoptionGate) expire(ctx context.Context, source watch.Interface, due func(*adoptionState) bool) watch.Interface {
	const backlog = 16
	events := make(chan watch.Event, backlog)
	proxy := watch.NewProxyWatcher(events)
	send := func(event watch.Event) bool {
		// Only this goroutine sends, and a select costs more than the rest of an event.
		if len(events) < backlog {
			events <- event
			return true
		}
		select {
		case events <- event:
			return true
		case <-proxy.StopChan():
		case <-ctx.Done():
		}
		return false
	}
	go func() {
		defer close(events)
		defer source.Stop()
		incoming := source.ResultChan()
		for now := g.state.Load(); !due(now); now = g.state.Load() {
			var event watch.Event
			var open bool
			if len(incoming) > 0 {
				event, open = <-incoming
			} else {
				select {
				case <-now.replaced:
					continue
				case <-proxy.StopChan():
				case <-ctx.Done():
				case event, open = <-incoming:
				}
			}
			if open && event.Type == watch.Deleted && (due(g.state.Load()) || g.confirm(ctx) != nil) {
				break
			}
			if !open || !send(event) {
				return
			}
		}
		send(watch.Event{Type: watch.Error, Object: &errMoved().ErrStatus})
	}()
	return proxy
}
