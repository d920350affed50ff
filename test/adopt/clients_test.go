//go:build e2e

package adopt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/strata/strata/test/cluster"
)

const requestInterval = 70 * time.Millisecond

// clients run through every move, on every kube-apiserver, and note what no client should see.
type clients struct {
	*fixture
	manager *cluster.Process
	caches  []cache.Store
	// mayGo names the Widgets that the test has deleted.
	mayGo []string

	// acknowledged is the last count that the writer stored in the Widget "counter".
	acknowledged atomic.Int64
	// excused lets reads fail while a test breaks the webhook on purpose.
	excused atomic.Bool

	mu           sync.Mutex
	faults       []string
	deleted      []string
	refusals     int
	longestPause time.Duration
}

func (f *fixture) startClients() *clients {
	c := &clients{fixture: f}
	ctx, cancel := context.WithCancel(klog.NewContext(f.Context(), klog.Logger{}))
	var running sync.WaitGroup
	f.Cleanup(func() { cancel(); running.Wait() })
	running.Go(func() { c.write(ctx) })
	for _, config := range f.apiServers {
		running.Go(func() { c.read(ctx, config) })
	}
	return c
}

// startWatchers adds the controller-runtime manager, and an informer for each kube-apiserver.
func (c *clients) startWatchers() {
	manager, err := cluster.Program(c.Context(), "test/adopt/manager")
	c.check(err)
	c.manager, err = c.StartProcess("manager", manager, "--kubeconfig="+c.Kubeconfig)
	c.check(err)
	for _, config := range c.apiServers {
		informer := dynamicinformer.NewFilteredDynamicInformer(dynamic.NewForConfigOrDie(config), widgetResource("v1"), "", 0, nil, nil).Informer()
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			UpdateFunc: func(before, after any) {
				if was, is := before.(*unstructured.Unstructured), after.(*unstructured.Unstructured); is.GetName() == "counter" && count(is) < count(was) {
					c.fault("an informer went back from %d to %d", count(was), count(is))
				}
			},
			DeleteFunc: func(obj any) {
				name, _ := cache.DeletionHandlingObjectToName(obj)
				c.mu.Lock()
				defer c.mu.Unlock()
				c.deleted = append(c.deleted, name.Name)
			},
		})
		c.check(err)
		go informer.RunWithContext(c.Context())
		c.caches = append(c.caches, informer.GetStore())
	}
}

func (c *clients) fault(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = append(c.faults, time.Now().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func count(w *unstructured.Unstructured) int64 {
	replicas, _, _ := unstructured.NestedInt64(w.Object, "spec", "replicas")
	size, _, _ := unstructured.NestedInt64(w.Object, "spec", "size")
	return replicas + size
}

// write counts up, through each kube-apiserver in turn. Each write tests that the last one is still there.
func (c *clients) write(ctx context.Context) {
	var apiServers []*rest.RESTClient
	for _, config := range c.apiServers {
		client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(config))
		if err != nil {
			c.fault("%v", err)
			return
		}
		apiServers = append(apiServers, client)
	}
	turn, lastAt := 0, time.Now()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		turn++
		last := c.acknowledged.Load()
		patch := fmt.Appendf(nil, `[{"op": "test", "path": "/spec/replicas", "value": %d}, {"op": "replace", "path": "/spec/replicas", "value": %d}]`, last, last+1)
		err := apiServers[turn%len(apiServers)].Patch(types.JSONPatchType).AbsPath("/apis", group, "v1/namespaces/default/widgets/counter").
			MaxRetries(0).Body(patch).Do(ctx).Error()
		switch {
		case err == nil:
			c.acknowledged.Store(last + 1)
			c.mu.Lock()
			defer c.mu.Unlock()
			c.longestPause, lastAt = max(c.longestPause, time.Since(lastAt)), time.Now()
		case strings.Contains(err.Error(), "retry in a few seconds") && strings.Contains(err.Error(), "'strata adopt "+group+"'"):
			c.mu.Lock()
			defer c.mu.Unlock()
			c.refusals++
		case ctx.Err() == nil && !c.excused.Load():
			c.fault("the write after %d failed: %v", last, err)
		}
	}, 3*requestInterval)
}

// read gets and lists the counter at both versions.
func (c *clients) read(ctx context.Context, config *rest.Config) {
	versions := []dynamic.ResourceInterface{widgetsAt(config, "v1"), widgetsAt(config, "v1alpha1")}
	turn := 0
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		turn++
		atLeast, widgets := c.acknowledged.Load(), versions[turn%2]
		var counter *unstructured.Unstructured
		var err error
		if turn%8 > 1 {
			counter, err = widgets.Get(ctx, "counter", metav1.GetOptions{})
		} else if list, listErr := widgets.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=counter"}); listErr != nil || len(list.Items) != 1 {
			err = errors.Join(errors.New("the list lacks the counter"), listErr)
		} else {
			counter = &list.Items[0]
		}
		if err != nil && ctx.Err() == nil && !c.excused.Load() {
			c.fault("a read failed: %v", err)
		} else if err == nil && count(counter) < atLeast {
			c.fault("a read at %s went back to %d, after the write of %d", counter.GetAPIVersion(), count(counter), atLeast)
		}
	}, requestInterval)
}

// awaitWrites waits for a write through each kube-apiserver, and returns the last count.
func (c *clients) awaitWrites() int64 {
	c.Helper()
	goal := c.acknowledged.Load() + 3
	c.eventually(func(context.Context) error {
		c.wantNoFaults()
		if c.acknowledged.Load() < goal {
			return errors.New("the writer makes no progress")
		}
		return nil
	})
	return goal
}

func (c *clients) wantNoFaults() {
	c.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.faults) > 0 {
		c.Fatalf("the clients saw %d faults:\n%s", len(c.faults), strings.Join(c.faults[:min(10, len(c.faults))], "\n"))
	}
}

// wantCaughtUp checks that writes go on, that every cache has followed them and
// has the current resourceVersions, and that only those of mayGo were seen to go.
func (c *clients) wantCaughtUp() {
	c.Helper()
	written := c.awaitWrites()
	c.eventually(func(ctx context.Context) error {
		list, err := widgetsAt(c.Config, "v1").List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, live := range list.Items {
			isCounter := live.GetName() == "counter"
			// The counter's generation is its count and one.
			if observed, _, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration"); isCounter && observed <= written {
				return fmt.Errorf("the manager is at generation %d, behind the write of %d:\n%s", observed, written, c.manager.Log())
			}
			for _, store := range c.caches {
				item, _, _ := store.Get(&live)
				cached, _ := item.(*unstructured.Unstructured)
				if cached == nil || (isCounter && count(cached) < written) || (!isCounter && cached.GetResourceVersion() != live.GetResourceVersion()) {
					return fmt.Errorf("an informer is behind on %s", live.GetName())
				}
			}
		}
		return nil
	})
	c.wantNoFaults()
	c.mu.Lock()
	seen := slices.Clone(c.deleted)
	c.mu.Unlock()
	for line := range strings.Lines(c.manager.Log()) {
		if name, ok := strings.CutPrefix(strings.TrimSpace(line), "saw the deletion of "); ok {
			seen = append(seen, name)
		}
	}
	if seen = slices.DeleteFunc(seen, func(name string) bool { return slices.Contains(c.mayGo, name) }); len(seen) > 0 {
		c.Errorf("watchers saw the deletion of %v", seen)
	}
}

// takePause returns the longest wait between two writes since the last call, and the refusals in that time.
func (c *clients) takePause() (time.Duration, int) {
	c.awaitWrites()
	c.mu.Lock()
	defer c.mu.Unlock()
	pause, refusals := c.longestPause, c.refusals
	c.longestPause, c.refusals = 0, 0
	return pause, refusals
}
