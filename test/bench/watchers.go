package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/strata/strata/pkg/apis/workloads/v1beta1"
	"github.com/strata/strata/pkg/generated/clientset/versioned"
	informers "github.com/strata/strata/pkg/generated/informers/externalversions/workloads/v1beta1"
	"github.com/strata/strata/test/cluster"
)

const (
	watchTimeout = 10 * time.Minute
	// timingPause is that between the attempts of a wait that is timed.
	timingPause = 25 * time.Millisecond
)

// awaitWatch waits until a new watch gets its first event, which takes a full watch cache.
func (t *trial) awaitWatch(ctx context.Context) error {
	timeout := cluster.WaitTimeout + time.Duration(t.objects)*5*time.Millisecond
	return cluster.Poll(ctx, timingPause, timeout, func(ctx context.Context) error {
		response, err := t.connections[0].open(ctx, call{path: t.subject.collection() + "?watch=true&resourceVersion=0&labelSelector=team=" + team(0)})
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		if event, err := bufio.NewReader(response.Body).ReadBytes('\n'); !bytes.HasPrefix(event, []byte(`{"type":"ADDED"`)) {
			return errors.Join(fmt.Errorf("the watch began with %.500q", event), err)
		}
		return nil
	})
}

// patchWatched lasts until every watcher has had every patch.
func (t *trial) patchWatched(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, watchTimeout)
	defer cancel()
	body, err := t.send(ctx, call{path: t.subject.collection() + "?limit=1"})
	if err != nil {
		return err
	}
	now, err := listMeta(body)
	if err != nil {
		return err
	}
	watchers, err := newClients(t.admin, t.watchers)
	if err != nil {
		return err
	}
	objects := t.someObjects(max(1, t.requests/2) + t.clients)
	var readers errgroup.Group
	for _, watcher := range watchers {
		response, err := watcher.open(ctx, call{path: t.subject.collection() + "?watch=true&resourceVersion=" + now.ResourceVersion})
		if err != nil {
			return err
		}
		readers.Go(func() error {
			defer func() { _ = response.Body.Close() }()
			return readEvents(response.Body, t.subject.apiVersion(), len(objects))
		})
	}
	return t.measure(ctx, load{clients: t.connections, objects: objects, request: t.patchRelease, finish: readers.Wait, check: t.checkObject})
}

// readEvents expects one change, at the right version, to each of count objects.
// Decoding them all would take more CPU than the servers do.
func readEvents(stream io.Reader, apiVersion string, count int) error {
	seen, version := map[string]bool{}, fmt.Appendf(nil, `"apiVersion":%q`, apiVersion)
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, 4<<20)
	for len(seen) < count {
		if !lines.Scan() {
			return errors.Join(fmt.Errorf("a watch ended after %d of %d events", len(seen), count), lines.Err())
		}
		event := lines.Bytes()
		_, rest, _ := bytes.Cut(event, nameMarker)
		number, _, named := bytes.Cut(rest, []byte(`"`))
		// The first apiVersion is the object's own, and the others are its managers'.
		own := event[max(0, bytes.Index(event, []byte(`"apiVersion":`))):]
		if !named || seen[string(number)] || !bytes.HasPrefix(event, []byte(`{"type":"MODIFIED"`)) || !bytes.HasPrefix(own, version) {
			return fmt.Errorf("wrong event: %.500s", event)
		}
		seen[string(number)] = true
	}
	return nil
}

// syncInformers starts generated informers together, with client-go's defaults.
func (t *trial) syncInformers(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, watchTimeout)
	defer cancel()
	var all []cache.SharedIndexInformer
	for range t.informers {
		config := rest.CopyConfig(t.admin)
		// A dialer of its own keeps a client from sharing a connection.
		config.Dial = (&net.Dialer{}).DialContext
		clientset, err := versioned.NewForConfig(config)
		if err != nil {
			return err
		}
		informer := informers.NewWorkerPoolInformer(clientset, "default", 0, nil)
		if err := informer.SetTransform(keepImage); err != nil {
			return err
		}
		all = append(all, informer)
	}
	if err := t.once(func() error {
		var synced []cache.InformerSynced
		for _, informer := range all {
			go informer.RunWithContext(ctx)
			synced = append(synced, informer.HasSynced)
		}
		cache.WaitForCacheSync(ctx.Done(), synced...)
		return ctx.Err()
	}); err != nil {
		return err
	}
	for _, informer := range all {
		for i, at := range t.states {
			got, found, err := informer.GetStore().GetByKey("default/" + objectName(i))
			if !found || got.(*v1beta1.WorkerPool).Spec.Container.Image != image(at) {
				return errors.Join(fmt.Errorf("an informer has %v for %s", got, objectName(i)), err)
			}
		}
	}
	return nil
}

// keepImage keeps the informers' stores small.
func keepImage(obj any) (any, error) {
	if pool, ok := obj.(*v1beta1.WorkerPool); ok {
		pool.ManagedFields, pool.Spec = nil, v1beta1.WorkerPoolSpec{Container: v1beta1.Container{Image: pool.Spec.Container.Image}}
	}
	return obj, nil
}
