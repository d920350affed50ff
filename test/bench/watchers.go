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
)

const watchPatience = 10 * time.Minute

// patchWatched lasts until every watcher has had every patch.
func (t *trial) patchWatched(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, watchPatience)
	defer cancel()
	body, err := t.connections[0].send(ctx, call{path: collection + "?limit=1"})
	if err != nil {
		return err
	}
	now, err := decode[*v1beta1.WorkerPoolList](body)
	if err != nil {
		return err
	}
	watchers, err := newClients(t.admin, t.watchers)
	if err != nil {
		return err
	}
	count := max(1, t.requests/2)
	var readers errgroup.Group
	for _, watcher := range watchers {
		response, err := watcher.open(ctx, call{path: collection + "?watch=true&resourceVersion=" + now.ResourceVersion})
		if err != nil {
			return err
		}
		readers.Go(func() error {
			defer func() { _ = response.Body.Close() }()
			return readEvents(response.Body, count)
		})
	}
	return t.measure(ctx, load{clients: t.connections, count: count, request: t.patchImage, finish: readers.Wait, check: t.pools.checkObject})
}

// readEvents expects one change, at the right version, to each of count pools.
// Decoding them all would take more CPU than the servers do.
func readEvents(stream io.Reader, count int) error {
	seen := map[string]bool{}
	lines := bufio.NewScanner(stream)
	for len(seen) < count {
		if !lines.Scan() {
			return errors.Join(fmt.Errorf("a watch ended after %d of %d events", len(seen), count), lines.Err())
		}
		event := lines.Bytes()
		_, rest, _ := bytes.Cut(event, []byte(`"name":"pool-`))
		number, _, named := bytes.Cut(rest, []byte(`"`))
		if !named || seen[string(number)] || !bytes.HasPrefix(event, []byte(`{"type":"MODIFIED"`)) || !bytes.Contains(event, []byte(`"podLabels":{"app"`)) {
			return fmt.Errorf("wrong event: %.500s", event)
		}
		seen[string(number)] = true
	}
	return nil
}

// syncInformers starts generated informers together, with client-go's defaults.
func (t *trial) syncInformers(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, watchPatience)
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
		for i := range t.pools {
			got, found, err := informer.GetStore().GetByKey("default/" + poolName(i))
			if !found || got.(*v1beta1.WorkerPool).Spec.Container.Image != t.pools.image(i) {
				return errors.Join(fmt.Errorf("an informer has %v for %s", got, poolName(i)), err)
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
