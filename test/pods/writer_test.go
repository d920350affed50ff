//go:build pods

package pods

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/strata/strata/test/cluster"
)

// writeTimeout is when a write counts as failed.
const writeTimeout = 30 * time.Second

// kind is what a writer creates.
type kind struct {
	resource   schema.GroupVersionResource
	name, spec string
}

var (
	pools   = kind{schema.GroupVersionResource{Group: "workloads.strata.dev", Version: "v1", Resource: "workerpools"}, "WorkerPool", `{"template": {"containers": [{"name": "worker", "image": "worker:1"}]}}`}
	queues  = kind{schema.GroupVersionResource{Group: "messaging.example.com", Version: "v1", Resource: "queues"}, "Queue", `{"consumers": 1}`}
	widgets = kind{schema.GroupVersionResource{Group: "parts.example.com", Version: "v1alpha1", Resource: "widgets"}, "Widget", `{"size": 3}`}
	shifts  = kind{schema.GroupVersionResource{Group: "rota.example.com", Version: "v1", Resource: "shifts"}, "Shift", `{"start": "2030-01-01T08:00:00Z"}`}
)

// queueFiles are the flags that install queues.
const queueFiles = "--api artifacts/examples/crd"

func (k kind) path() string {
	return fmt.Sprintf("/apis/%s/namespaces/default/%s", k.resource.GroupVersion(), k.resource.Resource)
}

// writer creates objects through the cluster from several clients, and repeats no request.
type writer struct {
	user
	stop    context.CancelFunc
	running wait.Group

	mu sync.Mutex
	// created has NAME=UID for each write that was acknowledged.
	created []string
	// These count from the last report.
	failures     []error
	longestPause time.Duration
	reportedAt   time.Time
}

func (u user) startWriter() *writer {
	ctx, stop := context.WithCancel(u.Context())
	w := &writer{user: u, stop: stop, reportedAt: time.Now()}
	u.Cleanup(w.running.Wait)
	for range *clients {
		w.running.StartWithContext(ctx, w.write)
	}
	w.awaitWrites()
	return w
}

// write is one client.
func (w *writer) write(ctx context.Context) {
	lastSuccess := time.Now()
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		object, err := w.create(context.WithoutCancel(ctx))
		w.mu.Lock()
		defer w.mu.Unlock()
		if err != nil {
			w.failures = append(w.failures, fmt.Errorf("at %s: %w", time.Now().Format(time.TimeOnly), err))
			return
		}
		w.created = append(w.created, fmt.Sprintf("%s=%s", object.Name, object.UID))
		w.longestPause, lastSuccess = max(w.longestPause, time.Since(lastSuccess)), time.Now()
	}, 50*time.Millisecond, 1, true)
}

func (w *writer) create(ctx context.Context) (object metav1.PartialObjectMetadata, err error) {
	body := fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, "metadata": {"name": "written-%d"}, "spec": %s}`,
		w.kind.resource.GroupVersion(), w.kind.name, time.Now().UnixNano(), w.kind.spec)
	answer, err := host.Client.Discovery().RESTClient().Post().AbsPath(w.kind.path()).SetHeader("Content-Type", "application/json").
		Body(body).MaxRetries(0).Timeout(writeTimeout).DoRaw(ctx)
	if err != nil {
		return object, fmt.Errorf("%w: %s", err, answer)
	}
	return object, json.Unmarshal(answer, &object)
}

// awaitWrites waits until ten more writes have succeeded.
func (w *writer) awaitWrites() {
	w.Helper()
	w.mu.Lock()
	want := len(w.created) + 10
	w.mu.Unlock()
	w.check(cluster.Eventually(w.Context(), func(context.Context) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if len(w.created) < want {
			return fmt.Errorf("writes do not succeed: %v", w.failures[max(0, len(w.failures)-3):])
		}
		return nil
	}))
}

// report logs what the writer has seen since the last report, and returns that.
func (w *writer) report(during string) (failures []error, longestPause time.Duration) {
	w.Helper()
	w.awaitWrites()
	w.mu.Lock()
	defer w.mu.Unlock()
	failures, longestPause = w.failures, w.longestPause
	w.Logf("%s took %.0f s: %d writes failed, and the longest pause was %.2f s", during, time.Since(w.reportedAt).Seconds(), len(failures), longestPause.Seconds())
	w.failures, w.longestPause, w.reportedAt = nil, 0, time.Now()
	return failures, longestPause
}

// wantUndisturbed fails the test if a write has failed or been held up since the last report.
func (w *writer) wantUndisturbed(during string) {
	w.Helper()
	if failures, pause := w.report(during); len(failures) > 0 || pause >= *maxPause {
		w.Errorf("%s disturbed the writer. Its first failures: %v", during, failures[:min(len(failures), 5)])
	}
}

// finish stops the writer, checks that every acknowledged write is there, and returns all objects.
func (w *writer) finish() string {
	w.Helper()
	w.stop()
	w.running.Wait()
	objects := w.objects()
	for _, object := range w.created {
		if !strings.Contains(objects, object) {
			w.Fatalf("%s was acknowledged, and is lost", object)
		}
	}
	return objects
}
