package etcd

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// maxBatch is half of the operations that etcd allows in a transaction by default.
	maxBatch = 64
	// batchTimeout keeps a read that hangs, as on a frozen member, from holding up the reads behind it.
	batchTimeout = 500 * time.Millisecond
	// pauseAfterFailure spares a store that cannot run the transaction, such as kine, most of the attempts.
	pauseAfterFailure = 10 * time.Second
)

// SharedReader makes quorum reads of single keys. The requests that arrive during one read of
// etcd share the next, which begins after each of them did, so every answer is linearizable.
type SharedReader struct {
	etcd clientv3.KV

	mu          sync.Mutex
	waiting     []*batch
	reading     bool
	pausedUntil time.Time
}

// NewSharedReader returns a reader of an etcd.
func NewSharedReader(etcd clientv3.KV) *SharedReader { return &SharedReader{etcd: etcd} }

type keyRead struct {
	key       string
	withValue bool
}

func (r keyRead) op() clientv3.Op {
	if r.withValue {
		return clientv3.OpGet(r.key)
	}
	return clientv3.OpGet(r.key, clientv3.WithKeysOnly())
}

type batch struct {
	reads []keyRead
	// found is set before done is closed. It has an entry for each read, or is nil after a failure.
	found []*mvccpb.KeyValue
	done  chan struct{}
}

// Get returns a key with its value, or nil if there is none.
func (r *SharedReader) Get(ctx context.Context, key string) (*mvccpb.KeyValue, error) {
	return r.read(ctx, keyRead{key: key, withValue: true})
}

// Revision returns the revision at which a key last changed, or 0 if there is none.
func (r *SharedReader) Revision(ctx context.Context, key string) (int64, error) {
	kv, err := r.read(ctx, keyRead{key: key})
	return kv.GetModRevision(), err
}

func (r *SharedReader) read(ctx context.Context, read keyRead) (*mvccpb.KeyValue, error) {
	if b, place := r.join(read); b != nil {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-b.done:
		}
		if b.found != nil {
			return b.found[place], nil
		}
	}
	found, err := r.ask(ctx, []keyRead{read})
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

// join adds a read to a batch that has not been sent. It returns no batch during a pause.
func (r *SharedReader) join(read keyRead) (b *batch, place int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(r.pausedUntil) {
		return nil, 0
	}
	if n := len(r.waiting); n == 0 || len(r.waiting[n-1].reads) == maxBatch {
		r.waiting = append(r.waiting, &batch{done: make(chan struct{})})
	}
	b = r.waiting[len(r.waiting)-1]
	if place = slices.Index(b.reads, read); place < 0 {
		place, b.reads = len(b.reads), append(b.reads, read)
	}
	if !r.reading {
		r.reading = true
		go r.send()
	}
	return b, place
}

// send reads one batch after another until none waits.
func (r *SharedReader) send() {
	for failed := false; ; {
		r.mu.Lock()
		if failed {
			r.pausedUntil = time.Now().Add(pauseAfterFailure)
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

		ctx, cancel := context.WithTimeout(context.Background(), batchTimeout)
		b.found, _ = r.ask(ctx, b.reads) // Each reader then asks alone, and gets an error of its own.
		cancel()
		failed = b.found == nil
		close(b.done)
	}
}

func (r *SharedReader) ask(ctx context.Context, reads []keyRead) (found []*mvccpb.KeyValue, _ error) {
	first := func(kvs []*mvccpb.KeyValue) *mvccpb.KeyValue {
		if len(kvs) == 0 {
			return nil
		}
		return kvs[0]
	}
	if len(reads) == 1 {
		response, err := r.etcd.Do(ctx, reads[0].op())
		if err != nil {
			return nil, err
		}
		return []*mvccpb.KeyValue{first(response.Get().Kvs)}, nil
	}
	ops := make([]clientv3.Op, len(reads))
	for i, read := range reads {
		ops[i] = read.op()
	}
	response, err := r.etcd.Txn(ctx).Then(ops...).Commit()
	if err != nil || len(response.Responses) != len(reads) {
		return nil, err
	}
	for _, one := range response.Responses {
		found = append(found, first(one.GetResponseRange().GetKvs()))
	}
	return found, nil
}
