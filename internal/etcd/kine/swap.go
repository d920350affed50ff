package kine

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// swap is the one write that kine has.
type swap struct {
	key string
	// from is the revision that the key must have, and zero if it must not exist.
	from   int64
	value  []byte
	remove bool
	// ttl is the number of seconds after which kine deletes the key, if not zero.
	ttl int64
}

// send returns the revision of the write, or zero if the key had another.
func (s swap) send(ctx context.Context, remote pb.KVClient) (int64, error) {
	txn := clientv3.NewKVFromKVClient(remote, nil).Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(s.key), "=", s.from))
	if s.remove {
		txn = txn.Then(clientv3.OpDelete(s.key))
	} else {
		txn = txn.Then(clientv3.OpPut(s.key, string(s.value), clientv3.WithLease(clientv3.LeaseID(s.ttl))))
	}
	// kine knows a creation by its lack of an else.
	if s.from != 0 {
		txn = txn.Else(clientv3.OpGet(s.key))
	}
	response, err := txn.Commit()
	if err != nil || !response.Succeeded {
		return 0, err
	}
	return response.Header.Revision, nil
}
