package callers

import (
	"context"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/strata/strata/internal/etcd"
)

const (
	saveInterval = 5 * time.Second
	// saveTimeout also keeps an absent etcd from holding up a shutdown.
	saveTimeout = 2 * time.Second
	// Lag is how long after a call a server has saved it, if etcd takes writes.
	Lag = saveInterval + saveTimeout

	// maxUnsaved and maxText bound what a server holds between two saves.
	maxUnsaved = 1000
	maxText    = 256
)

// Call is one request.
type Call struct{ Version, User, UserAgent, Verb string }

// Recorder counts one server's calls of one resource.
type Recorder struct {
	client *clientv3.Client
	key    string

	mu      sync.Mutex
	unsaved tally
	// open counts the watches that have not ended.
	open map[Call]int
}

// NewRecorder returns a recorder for the record at a key of the main etcd.
func NewRecorder(live etcd.Live, key string) *Recorder {
	return &Recorder{client: live.Clients.Main, key: key, unsaved: tally{}, open: map[Call]int{}}
}

// Note counts a request.
func (r *Recorder) Note(call Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(call.caller(1))
}

// Hold counts a watch, and keeps its caller's last call at the present until end is called.
func (r *Recorder) Hold(call Call) (end func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(call.caller(1))
	r.open[call]++
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.add(call.caller(0))
		if r.open[call]--; r.open[call] == 0 {
			delete(r.open, call)
		}
	}
}

// OpenWatches counts this server's watches by version.
func (r *Recorder) OpenWatches() map[string]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	watches := map[string]int{}
	for call, n := range r.open {
		watches[call.Version] += n
	}
	return watches
}

func (c Call) caller(requests int64) Caller {
	return Caller{Version: c.Version, User: clip(c.User), UserAgent: clip(c.UserAgent), Verbs: []string{c.Verb}, Requests: requests, LastSeen: time.Now()}
}

// clip returns text as JSON will hold it, so that it still names the same caller once stored.
func clip(text string) string {
	if len(text) > maxText {
		text = text[:maxText] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func (r *Recorder) add(c Caller) {
	if len(r.unsaved) >= maxUnsaved && r.unsaved[c.identity()] == nil {
		c.User, c.UserAgent = Others, ""
	}
	r.unsaved.add(c)
}

// Run saves the calls until ctx ends, and once more then.
func (r *Recorder) Run(ctx context.Context) {
	save := func() {
		if err := r.save(context.WithoutCancel(ctx)); err != nil {
			klog.V(2).InfoS("Cannot save the callers yet", "key", r.key, "err", err)
		}
	}
	wait.NonSlidingUntil(save, saveInterval, ctx.Done())
	save()
}

func (r *Recorder) save(ctx context.Context) error {
	r.mu.Lock()
	for call := range r.open {
		r.add(call.caller(0))
	}
	taken := r.unsaved
	r.unsaved = tally{}
	r.mu.Unlock()
	if len(taken) == 0 {
		return nil
	}

	calls := taken.sorted()
	err := r.addToRecord(ctx, calls)
	if err != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, c := range calls {
			r.add(c)
		}
	}
	return err
}

func (r *Recorder) addToRecord(ctx context.Context, calls []Caller) error {
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	_, err := etcd.UpdateRecord(ctx, r.client, r.key, func(record *Record) {
		if record.Since.IsZero() {
			record.Since = time.Now().UTC().Truncate(time.Second)
		}
		*record = record.plus(calls, time.Now())
	})
	return err
}
