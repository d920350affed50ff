package etcd

import (
	"context"
	"errors"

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

// NewSource returns a running etcd as a Source.
func NewSource(client *clientv3.Client) Source { return etcdSource{client: client} }

// NewSourceAt is NewSource for several scans that are to see the same revision.
func NewSourceAt(client *clientv3.Client, revision int64) Source {
	return etcdSource{client: client, revision: revision}
}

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
		response, err := Get(ctx, s.client, start, clientv3.WithRange(bound), clientv3.WithLimit(int64(pageLen)), clientv3.WithRev(revision))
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
			return err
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
