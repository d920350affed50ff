package migrate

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

	"github.com/strata/strata/internal/storage"
)

// A batch stays within etcd's default limits on a request: 128 operations and 1.5 MiB.
const (
	maxBatchLen   = 100
	maxBatchBytes = 1 << 20
)

// errServerJoined means that a transaction did nothing, as the servers must be checked again.
var errServerJoined = errors.New("a server has joined")

func (m *Migration) batchLen(rewrites []rewrite) int {
	size := 0
	for i, r := range rewrites {
		size += len(r.key) + len(r.value)
		if i == m.limiter.Burst() || (i > 0 && size > maxBatchBytes) {
			return i
		}
	}
	return len(rewrites)
}

// write stores a batch, and returns how many of its keys had not changed meanwhile.
//
// All keys of one transaction get the same revision, and so the same
// resourceVersion. A client that lists, or resumes a watch, between two such
// events never gets the rest, and its next update of them fails for ever. So
// while a server is live each key gets a transaction of its own, and etcd
// commits the batch together because they are all sent at once.
func (m *Migration) write(ctx context.Context, batch []rewrite) (written int, err error) {
	if err := m.limiter.WaitN(ctx, len(batch)); err != nil {
		return 0, err
	}
	for size := len(batch); len(batch) > 0; {
		if m.watched {
			size = 1
		}
		parts := slices.Collect(slices.Chunk(batch, size))
		commits, errs := make([]committed, len(parts)), make([]error, len(parts))
		var sent sync.WaitGroup
		for i, part := range parts {
			sent.Go(func() { commits[i], errs[i] = m.commit(ctx, part) })
		}
		sent.Wait()

		batch = nil
		for i, part := range parts {
			// A transaction that wrote nothing has the revision of somebody else's write.
			if commits[i].keys > 0 {
				written += commits[i].keys
				m.wrote.Insert(commits[i].revision)
			}
			switch cause := errs[i]; {
			case cause == nil:
			case errors.Is(cause, errServerJoined):
				batch = append(batch, part...)
			case tooLarge(cause) && len(part) > 1:
				batch, size = append(batch, part...), 1
			case tooLarge(cause):
				m.refused[part[0].key] = fmt.Sprintf("too large: etcd refuses its %d bytes at %s; make it smaller, or raise etcd's --max-request-bytes", len(part[0].value), m.target.Version)
			case errors.Is(cause, rpctypes.ErrNoSpace):
				err = fmt.Errorf("etcd is full, as it keeps each old value until it compacts: reclaim space, or use a lower --rate (%w)", cause)
			default:
				err = fmt.Errorf("writing to etcd: %w", cause)
			}
		}
		if err == nil && len(batch) > 0 {
			err = m.agree(ctx)
		}
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func tooLarge(err error) bool {
	// gRPC has a limit of its own, a little above etcd's.
	return errors.Is(err, rpctypes.ErrRequestTooLarge) || errors.Is(err, rpctypes.ErrTooManyOps) || status.Code(err) == codes.ResourceExhausted
}

// committed is how many keys a transaction wrote, and at which revision.
type committed struct {
	keys     int
	revision int64
}

// commit is one transaction. It does nothing if a server has joined since they
// were seen to agree, and leaves each key alone that has changed or gone since
// it was read; the next pass looks at those again.
func (m *Migration) commit(ctx context.Context, rewrites []rewrite) (committed, error) {
	swaps := make([]clientv3.Op, len(rewrites))
	for i, r := range rewrites {
		unchanged := clientv3.Compare(clientv3.ModRevision(r.key), "=", r.revision)
		swaps[i] = clientv3.OpTxn([]clientv3.Cmp{unchanged}, []clientv3.Op{clientv3.OpPut(r.key, r.value)}, nil)
	}
	response, err := storage.Retry(ctx, func(ctx context.Context) (*clientv3.TxnResponse, error) {
		return m.live.Client.Txn(ctx).If(m.live.Servers.NoneJoined(m.Kind.Group, m.agreedAt)).Then(swaps...).Commit()
	})
	if err != nil {
		return committed{}, err
	}
	if !response.Succeeded {
		return committed{}, errServerJoined
	}
	result := committed{revision: response.Header.Revision}
	for _, swap := range response.Responses {
		if swap.GetResponseTxn().Succeeded {
			result.keys++
		}
	}
	return result, nil
}
