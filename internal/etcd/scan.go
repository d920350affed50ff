package etcd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/strata/strata/internal/etcd/kine"
)

// A page is sized from the one before it.
const (
	pageBytes    = 4 << 20
	firstPageLen = 32
	maxPageLen   = 2000
)

const (
	attemptTimeout = 15 * time.Second
	// patience outlasts the election of a new etcd leader.
	patience = 30 * time.Second
)

type etcdSource struct {
	client *clientv3.Client
	// revision is where each scan starts to read. Zero is the newest.
	revision int64
}

// Scan reads at one revision. If that is compacted away meanwhile it goes on at
// the newest, so a key that exists throughout is still visited exactly once.
func (s etcdSource) Scan(ctx context.Context, start, end string, visit func(Page) error) error {
	revision, remaining := s.revision, int64(0)
	var within window
	for pageLen := firstPageLen; ; {
		bound := within.end(start, end)
		response, err := Retry(ctx, func(ctx context.Context) (*clientv3.GetResponse, error) {
			return s.client.Get(ctx, start, clientv3.WithRange(bound), clientv3.WithLimit(int64(pageLen)), clientv3.WithRev(revision))
		})
		if errors.Is(err, rpctypes.ErrCompacted) {
			revision, within = 0, 0
			continue
		}
		// The values have turned out far larger than those before them.
		if status.Code(err) == codes.ResourceExhausted && pageLen > firstPageLen {
			pageLen = firstPageLen
			continue
		}
		if err != nil {
			return fmt.Errorf("reading from etcd: %w", err)
		}
		if revision == 0 {
			revision = response.Header.Revision
		}
		kvs, isLast := response.Kvs, bound == end && (!response.More || len(response.Kvs) == 0)
		if bound == end {
			remaining = response.Count
		}
		if remaining -= int64(len(kvs)); len(kvs) > 0 || isLast {
			if err := visit(Page{KVs: kvs, Remaining: max(remaining, 0)}); err != nil || isLast {
				return err
			}
		}
		if start = bound; response.More && len(kvs) > 0 {
			start = string(kvs[len(kvs)-1].Key) + "\x00"
		}
		// kine reads whole folders only.
		if !kine.Adapted(s.client) {
			within = within.after(response)
		}
		pageLen = nextPageLen(pageLen, kvs)
	}
}

func nextPageLen(pageLen int, kvs []*mvccpb.KeyValue) int {
	size := 0
	for _, kv := range kvs {
		size += len(kv.Key) + len(kv.Value)
	}
	if size == 0 {
		return pageLen
	}
	return max(1, min(pageBytes/(size/len(kvs)), maxPageLen, 4*pageLen))
}

// Retry makes a request that is safe to repeat, again for as long as etcd may
// only be between leaders.
func Retry[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	for deadline := time.Now().Add(patience); ; {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		response, err := request(attempt)
		cancel()
		if !transient(err) || time.Now().After(deadline) {
			return response, err
		}
		select {
		case <-ctx.Done():
			return response, ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func transient(err error) bool {
	code := status.Code(err)
	if etcdErr, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = etcdErr.Code()
	}
	return code == codes.Unavailable || code == codes.DeadlineExceeded ||
		errors.Is(err, context.DeadlineExceeded) || errors.Is(err, rpctypes.ErrTooManyRequests)
}
