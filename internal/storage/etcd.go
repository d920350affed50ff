package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A page is sized from the one before it. Large reads matter because etcd walks
// the index of the whole remaining range for each, so while many pages remain
// one read fetches several.
const (
	pageBytes    = 4 << 20
	firstPageLen = 32
	maxPageLen   = 2000
	manyPages    = 64
	pagesAtOnce  = 4
)

const (
	attemptTimeout = 15 * time.Second
	// patience outlasts the election of a new etcd leader.
	patience = 30 * time.Second
)

type etcdSource struct{ client *clientv3.Client }

// Scan reads at one revision. If that is compacted away meanwhile it goes on at
// the newest, so a key that exists throughout is still visited exactly once.
func (s etcdSource) Scan(ctx context.Context, start, end string, visit func(Page) error) error {
	var revision int64
	for pageLen, limit := firstPageLen, firstPageLen; ; {
		response, err := Retry(ctx, func(ctx context.Context) (*clientv3.GetResponse, error) {
			return s.client.Get(ctx, start, clientv3.WithRange(end), clientv3.WithLimit(int64(limit)), clientv3.WithRev(revision))
		})
		if errors.Is(err, rpctypes.ErrCompacted) {
			revision = 0
			continue
		}
		// The values have turned out far larger than those before them.
		if status.Code(err) == codes.ResourceExhausted && limit > firstPageLen {
			pageLen, limit = firstPageLen, firstPageLen
			continue
		}
		if err != nil {
			return fmt.Errorf("reading from etcd: %w", err)
		}
		if revision == 0 {
			revision = response.Header.Revision
		}
		kvs, remaining := response.Kvs, response.Count
		if len(kvs) == 0 {
			return visit(Page{})
		}
		for page := range slices.Chunk(kvs, pageLen) {
			remaining -= int64(len(page))
			if err := visit(Page{KVs: page, Remaining: remaining}); err != nil {
				return err
			}
		}
		if !response.More {
			return nil
		}
		size := 0
		for _, kv := range kvs {
			size += len(kv.Key) + len(kv.Value)
		}
		start = string(kvs[len(kvs)-1].Key) + "\x00"
		fitting := max(1, min(pageBytes/(size/len(kvs)), maxPageLen))
		pageLen = min(fitting, 4*pageLen)
		if limit = pageLen; pageLen == fitting && remaining > int64(manyPages*pageLen) {
			limit *= pagesAtOnce
		}
	}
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
