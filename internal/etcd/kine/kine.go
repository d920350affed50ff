// Package kine lets an etcd client work on kine, the store of k3s. kine takes
// only the requests that kube-apiserver makes: it reads a key or a folder, and
// swaps one key's value. This package builds the rest from those.
//
// A transaction is then atomic for each key, and not across keys. Its conditions
// on the keys that it writes hold at each write, and those on other keys just
// before the first. If it is killed, only its earlier writes have been made.
package kine

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Detect reports whether a store refuses a transaction that only reads a key.
func Detect(ctx context.Context, client *clientv3.Client, key string) (bool, error) {
	_, err := client.Txn(ctx).Then(clientv3.OpGet(key)).Commit()
	if status.Code(err) == codes.InvalidArgument {
		return true, nil
	}
	return false, err
}

// Adapt changes a client of kine that nothing uses yet.
func Adapt(client *clientv3.Client) {
	remote := clientv3.RetryKVClient(client)
	leases := &leases{Lease: client.Lease, remote: remote, granted: map[clientv3.LeaseID]*lease{}}
	client.KV, client.Lease = clientv3.NewKVFromKVClient(kv{KVClient: remote, leases: leases}, client), leases
}

// Adapted reports whether a client is one of kine.
func Adapted(client *clientv3.Client) bool {
	_, is := client.Lease.(*leases)
	return is
}

// kv turns etcd's requests into kine's.
type kv struct {
	pb.KVClient
	leases *leases
}
