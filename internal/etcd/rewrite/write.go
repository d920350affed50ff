package rewrite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/definitions"
)

// A batch stays within etcd's default limits on a request: 128 operations and 1.5 MiB.
const (
	maxBatchLen   = 100
	maxBatchBytes = 1 << 20
)

// Change replaces the value that a key had at a revision.
type Change struct {
	Key string
	// Value is empty to delete the key.
	Value string
	// Revision is zero for a key that must not exist.
	Revision int64

	// Write sets at most one of these, and neither if the key has changed meanwhile.
	// WrittenAt is the revision of the write, and Refused why etcd would not take it.
	WrittenAt int64
	Refused   string
}

func (c *Change) size() int { return len(c.Key) + len(c.Value) }

// errServerJoined means that a transaction did nothing, as the servers must be checked again.
var errServerJoined = errors.New("a server has joined")

// errChanged means that a transaction did nothing, as one of its keys has changed or gone.
var errChanged = errors.New("a key has changed")

// Write makes changes to different keys, in batches and in no order within a
// batch. It calls done after each batch, even one that failed.
func (w *Writer) Write(ctx context.Context, changes []*Change, done func(batch []*Change)) error {
	if len(changes) > 0 && !w.recorded {
		if err := w.live.RecordKey(ctx, w.Resource); err != nil {
			return err
		}
		if err := definitions.Archive(ctx, w.live, w.Kind); err != nil {
			return fmt.Errorf("keeping the definition of %s in etcd: %w", w.Name(), err)
		}
		w.recorded = true
	}
	for len(changes) > 0 {
		n, size := 0, 0
		for n < min(len(changes), w.limiter.Burst()) && (n == 0 || size+changes[n].size() <= maxBatchBytes) {
			n, size = n+1, size+changes[n].size()
		}
		if err := w.limiter.WaitN(ctx, n); err != nil {
			return err
		}
		if err := w.room.await(ctx, int64(size)); err != nil {
			return err
		}
		err := w.writeBatch(ctx, changes[:n])
		if done(changes[:n]); err != nil {
			return err
		}
		changes = changes[n:]
	}
	return nil
}

// writeBatch writes a batch in as few transactions as is safe.
//
// All keys of one transaction get the same revision, and so the same
// resourceVersion. A client that lists, or resumes a watch, between two such
// events never gets the rest, and its next update of them fails for ever. So
// while a server is live each key gets a transaction of its own, and etcd
// commits the batch together because they are all sent at once.
func (w *Writer) writeBatch(ctx context.Context, batch []*Change) (err error) {
	for size := len(batch); len(batch) > 0; {
		if w.watched {
			size = 1
		}
		parts := slices.Collect(slices.Chunk(batch, size))
		errs := make([]error, len(parts))
		var sent sync.WaitGroup
		for i, part := range parts {
			sent.Go(func() { errs[i] = w.commit(ctx, part) })
		}
		sent.Wait()

		batch = nil
		for i, part := range parts {
			switch cause := errs[i]; {
			case errors.Is(cause, errServerJoined):
				batch = append(batch, part...)
			case len(part) > 1 && (errors.Is(cause, errChanged) || tooLarge(cause)):
				batch, size = append(batch, part...), 1
			case cause == nil, errors.Is(cause, errChanged):
			case tooLarge(cause):
				part[0].Refused = fmt.Sprintf("too large: etcd refuses its %d bytes; make it smaller, or raise etcd's --max-request-bytes", len(part[0].Value))
			case errors.Is(cause, rpctypes.ErrNoSpace):
				err = fmt.Errorf("etcd is full, %s (%w)", makeRoom, cause)
			default:
				err = fmt.Errorf("writing to etcd: %w", cause)
			}
		}
		if err == nil && len(batch) > 0 {
			err = w.Agree(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func tooLarge(err error) bool {
	// gRPC has a limit of its own, a little above etcd's.
	return errors.Is(err, rpctypes.ErrRequestTooLarge) || errors.Is(err, rpctypes.ErrTooManyOps) || status.Code(err) == codes.ResourceExhausted
}

// commit is one transaction. It nests none, because etcd 3.5 and 3.6 do not
// hold the puts of a nested one against their quota.
func (w *Writer) commit(ctx context.Context, changes []*Change) error {
	conditions := []clientv3.Cmp{w.servers.NoneJoined(w.Kind.Group, w.agreedAt)}
	var ops []clientv3.Op
	for _, c := range changes {
		conditions = append(conditions, clientv3.Compare(clientv3.ModRevision(c.Key), "=", c.Revision))
		if c.Value == "" {
			ops = append(ops, clientv3.OpDelete(c.Key))
		} else {
			ops = append(ops, clientv3.OpPut(c.Key, c.Value))
		}
	}
	joined := clientv3.OpGet(w.live.Prefix.Servers(w.Kind.Group), clientv3.WithPrefix(), clientv3.WithKeysOnly(), clientv3.WithMinCreateRev(w.agreedAt+1))
	response, err := etcd.Retry(ctx, func(ctx context.Context) (*clientv3.TxnResponse, error) {
		return w.live.Client.Txn(ctx).If(conditions...).Then(ops...).Else(joined).Commit()
	})
	switch {
	case err != nil:
		return err
	case response.Succeeded:
		for _, c := range changes {
			c.WrittenAt = response.Header.Revision
		}
		return nil
	case len(response.Responses[0].GetResponseRange().Kvs) > 0:
		return errServerJoined
	default:
		return errChanged
	}
}
