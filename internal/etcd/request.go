package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/strata/strata/internal/etcd/layout"
)

const (
	attemptTimeout = 15 * time.Second
	// retryTimeout outlasts the election of a new etcd leader.
	retryTimeout  = 30 * time.Second
	retryInterval = 200 * time.Millisecond
)

// Retry makes a request that is safe to repeat, and repeats it for as long as etcd may only be between leaders.
func Retry[T any](ctx context.Context, request func(context.Context) (T, error)) (response T, err error) {
	deadline := time.Now().Add(retryTimeout)
	interrupted := wait.PollUntilContextCancel(ctx, retryInterval, true, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		response, err = request(ctx)
		return !transient(err) || time.Now().After(deadline), nil
	})
	return response, cmp.Or(interrupted, err)
}

func transient(err error) bool {
	code := status.Code(err)
	if etcdErr, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		code = etcdErr.Code()
	}
	return code == codes.Unavailable || code == codes.DeadlineExceeded ||
		errors.Is(err, context.DeadlineExceeded) || errors.Is(err, rpctypes.ErrTooManyRequests)
}

// Get is the client's Get, with Retry.
func Get(ctx context.Context, client *clientv3.Client, key string, options ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	response, err := Retry(ctx, func(ctx context.Context) (*clientv3.GetResponse, error) { return client.Get(ctx, key, options...) })
	if err != nil {
		return nil, fmt.Errorf("reading from etcd: %w", err)
	}
	return response, nil
}

// Revision returns an etcd's present revision. It asks under the prefix, as its user may be confined to that.
func Revision(ctx context.Context, client *clientv3.Client, prefix layout.Prefix) (int64, error) {
	response, err := Get(ctx, client, prefix.RevisionCounter())
	if err != nil {
		return 0, err
	}
	return response.Header.Revision, nil
}

// Do makes one write, with Retry.
func Do(ctx context.Context, client *clientv3.Client, op clientv3.Op) error {
	_, err := Retry(ctx, func(ctx context.Context) (clientv3.OpResponse, error) { return client.Do(ctx, op) })
	return err
}

// DoIfUnchanged makes a write only if its key was last modified at a revision, which is zero for a
// key that must not exist. It reports whether it did, and otherwise returns what the key holds, if anything.
func DoIfUnchanged(ctx context.Context, client *clientv3.Client, revision int64, op clientv3.Op) (done bool, current *mvccpb.KeyValue, _ error) {
	key := string(op.KeyBytes())
	response, err := Retry(ctx, func(ctx context.Context) (*clientv3.TxnResponse, error) {
		return client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(key), "=", revision)).Then(op).Else(clientv3.OpGet(key)).Commit()
	})
	if err != nil || response.Succeeded {
		return err == nil, nil, err
	}
	if kvs := response.Responses[0].GetResponseRange().Kvs; len(kvs) > 0 {
		current = kvs[0]
	}
	return false, current, nil
}
