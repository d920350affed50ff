package watchcache

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"

	"github.com/strata/strata/internal/kind"
)

const (
	// maxBatch is half of the operations that etcd allows in a transaction by default.
	maxBatch = 64
	// batchPatience keeps a read that hangs, as on a frozen member, from holding up the gets behind it.
	batchPatience = 500 * time.Millisecond
	// restAfterFailure spares a store that cannot run the transaction, such as kine, most of the attempts.
	restAfterFailure = 10 * time.Second
)

// confirmingStore answers a consistent get from the watch cache, if a quorum
// read that began after the request finds that very revision in etcd. In every
// other case the get goes to etcd as usual, so it is linearizable either way.
type confirmingStore struct {
	storage.Interface
	revisions *revisionReader
	root      string
	newObject func() runtime.Object
}

func (s confirmingStore) Get(ctx context.Context, key string, options storage.GetOptions, out runtime.Object) error {
	if options.ResourceVersion == "" && s.ReadinessCheck() == nil {
		cached := s.newObject().(kind.Object)
		if s.Interface.Get(ctx, key, storage.GetOptions{ResourceVersion: "0"}, cached) == nil &&
			cached.GetResourceVersion() == strconv.FormatInt(s.revisions.read(ctx, s.root+strings.TrimPrefix(key, "/")), 10) {
			kind.Assign(out.(kind.Object), cached.DeepCopyObject().(kind.Object))
			return nil
		}
	}
	return s.Interface.Get(ctx, key, options, out)
}

// revisionReader reads the revisions of keys. The requests that arrive during
// one read of etcd share the next.
type revisionReader struct {
	etcd clientv3.KV

	mu        sync.Mutex
	waiting   []*batch
	reading   bool
	restUntil time.Time
}

type batch struct {
	reads []clientv3.Op
	// result is set before done is closed. It is nil after a failure.
	result *clientv3.TxnResponse
	done   chan struct{}
}

// read returns the revision at which a key last changed, or 0 if it cannot tell.
func (r *revisionReader) read(ctx context.Context, key string) int64 {
	b, place := r.join(key)
	if b == nil {
		return 0
	}
	select {
	case <-ctx.Done():
		return 0
	case <-b.done:
	}
	if b.result == nil || len(b.result.Responses) != len(b.reads) {
		return 0
	}
	if found := b.result.Responses[place].GetResponseRange().GetKvs(); len(found) == 1 {
		return found[0].ModRevision
	}
	return 0
}

// join adds a key to a batch that has not been sent.
func (r *revisionReader) join(key string) (b *batch, place int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(r.restUntil) {
		return nil, 0
	}
	if n := len(r.waiting); n == 0 || len(r.waiting[n-1].reads) == maxBatch {
		r.waiting = append(r.waiting, &batch{done: make(chan struct{})})
	}
	b = r.waiting[len(r.waiting)-1]
	b.reads = append(b.reads, clientv3.OpGet(key, clientv3.WithKeysOnly()))
	if !r.reading {
		r.reading = true
		go r.send()
	}
	return b, len(b.reads) - 1
}

// send reads one batch after another until none waits.
func (r *revisionReader) send() {
	for failed := false; ; {
		r.mu.Lock()
		if failed {
			r.restUntil = time.Now().Add(restAfterFailure)
			for _, b := range r.waiting {
				close(b.done)
			}
			r.waiting = nil
		}
		if r.reading = len(r.waiting) > 0; !r.reading {
			r.mu.Unlock()
			return
		}
		b := r.waiting[0]
		r.waiting = r.waiting[1:]
		r.mu.Unlock()

		ctx, cancel := context.WithTimeout(context.Background(), batchPatience)
		result, err := r.etcd.Txn(ctx).Then(b.reads...).Commit()
		cancel()
		if failed = err != nil; !failed {
			b.result = result
		}
		close(b.done)
	}
}
