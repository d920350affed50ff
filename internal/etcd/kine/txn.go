package kine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
)

// errOvertaken means that a key changed between its condition and its write.
var errOvertaken = errors.New("a key has changed")

func (k kv) Put(ctx context.Context, r *pb.PutRequest, options ...grpc.CallOption) (*pb.PutResponse, error) {
	return (&attempt{kv: k, options: options}).put(ctx, r)
}

func (k kv) DeleteRange(ctx context.Context, r *pb.DeleteRangeRequest, options ...grpc.CallOption) (*pb.DeleteRangeResponse, error) {
	return (&attempt{kv: k, options: options}).deleteRange(ctx, r)
}

// Txn starts again, after taking back its writes, if it is overtaken.
func (k kv) Txn(ctx context.Context, r *pb.TxnRequest, options ...grpc.CallOption) (*pb.TxnResponse, error) {
	for {
		a := &attempt{kv: k, options: options, compared: map[string]*mvccpb.KeyValue{}}
		response, err := a.run(ctx, r)
		if !errors.Is(err, errOvertaken) {
			return response, err
		}
		for _, undo := range slices.Backward(a.undo) {
			if _, err := k.leases.write(ctx, undo, clientv3.NoLease); err != nil {
				return nil, err
			}
		}
	}
}

// attempt is one try at a transaction.
type attempt struct {
	kv
	options []grpc.CallOption
	// compared holds each key of a condition as it was then, or nil if it was absent.
	compared map[string]*mvccpb.KeyValue
	undo     []swap
	// revision is that of the last write, or else of the first read, so that a
	// watch from it misses no change to anything that was read.
	revision int64
}

func (a *attempt) header() *pb.ResponseHeader { return &pb.ResponseHeader{Revision: a.revision} }

func (a *attempt) run(ctx context.Context, r *pb.TxnRequest) (*pb.TxnResponse, error) {
	response, ops := &pb.TxnResponse{Succeeded: true}, r.Success
	for _, condition := range r.Compare {
		if holds, err := a.holds(ctx, condition); err != nil {
			return nil, err
		} else if !holds {
			response.Succeeded, ops = false, r.Failure
			break
		}
	}
	for _, op := range ops {
		result, err := a.do(ctx, op)
		if err != nil {
			return nil, err
		}
		response.Responses = append(response.Responses, result)
	}
	response.Header = a.header()
	return response, nil
}

func (a *attempt) holds(ctx context.Context, c *pb.Compare) (bool, error) {
	if c.Target != pb.Compare_MOD && c.Target != pb.Compare_CREATE {
		return false, errors.New("kine cannot compare a key's " + c.Target.String())
	}
	found, err := a.read(ctx, &pb.RangeRequest{Key: c.Key, RangeEnd: c.RangeEnd})
	if err != nil {
		return false, err
	}
	kvs := found.Kvs
	if len(kvs) == 0 {
		kvs = []*mvccpb.KeyValue{nil}
	}
	if len(c.RangeEnd) == 0 {
		a.compared[string(c.Key)] = kvs[0]
	}
	for _, kv := range kvs {
		order := cmp.Compare(kv.GetModRevision(), c.GetModRevision())
		if c.Target == pb.Compare_CREATE {
			order = cmp.Compare(kv.GetCreateRevision(), c.GetCreateRevision())
		}
		results := map[pb.Compare_CompareResult]bool{pb.Compare_EQUAL: order == 0, pb.Compare_NOT_EQUAL: order != 0, pb.Compare_LESS: order < 0, pb.Compare_GREATER: order > 0}
		if !results[c.Result] {
			return false, nil
		}
	}
	return true, nil
}

func (a *attempt) do(ctx context.Context, op *pb.RequestOp) (*pb.ResponseOp, error) {
	switch op := op.Request.(type) {
	case *pb.RequestOp_RequestRange:
		response, err := a.read(ctx, op.RequestRange)
		return &pb.ResponseOp{Response: &pb.ResponseOp_ResponseRange{ResponseRange: response}}, err
	case *pb.RequestOp_RequestPut:
		response, err := a.put(ctx, op.RequestPut)
		return &pb.ResponseOp{Response: &pb.ResponseOp_ResponsePut{ResponsePut: response}}, err
	case *pb.RequestOp_RequestDeleteRange:
		response, err := a.deleteRange(ctx, op.RequestDeleteRange)
		return &pb.ResponseOp{Response: &pb.ResponseOp_ResponseDeleteRange{ResponseDeleteRange: response}}, err
	}
	return nil, errors.New("kine cannot nest transactions")
}

func (a *attempt) read(ctx context.Context, r *pb.RangeRequest) (*pb.RangeResponse, error) {
	// A branch must see the key as its condition did.
	if kv, compared := a.compared[string(r.Key)]; compared && len(r.RangeEnd) == 0 {
		response := &pb.RangeResponse{Header: a.header()}
		if kv != nil {
			response.Kvs, response.Count = []*mvccpb.KeyValue{kv}, 1
		}
		return response, nil
	}
	response, err := a.Range(ctx, r, a.options...)
	a.revision = cmp.Or(a.revision, response.GetHeader().GetRevision())
	return response, err
}

func (a *attempt) put(ctx context.Context, r *pb.PutRequest) (*pb.PutResponse, error) {
	_, err := a.write(ctx, swap{key: string(r.Key), value: r.Value}, clientv3.LeaseID(r.Lease))
	return &pb.PutResponse{Header: a.header()}, err
}

func (a *attempt) deleteRange(ctx context.Context, r *pb.DeleteRangeRequest) (*pb.DeleteRangeResponse, error) {
	kvs := []*mvccpb.KeyValue{{Key: r.Key}}
	if len(r.RangeEnd) > 0 {
		found, err := a.read(ctx, &pb.RangeRequest{Key: r.Key, RangeEnd: r.RangeEnd, KeysOnly: true})
		if err != nil {
			return nil, err
		}
		kvs = found.Kvs
	}
	var deleted int64
	for _, kv := range kvs {
		existed, err := a.write(ctx, swap{key: string(kv.Key), remove: true}, clientv3.NoLease)
		if err != nil {
			return nil, err
		}
		if existed {
			deleted++
		}
	}
	return &pb.DeleteRangeResponse{Header: a.header(), Deleted: deleted}, nil
}

// write replaces the value that the key's condition saw, or any if it has no condition.
func (a *attempt) write(ctx context.Context, s swap, lease clientv3.LeaseID) (existed bool, err error) {
	for {
		found, err := a.read(ctx, &pb.RangeRequest{Key: []byte(s.key)})
		if err != nil {
			return false, err
		}
		var old *mvccpb.KeyValue
		if len(found.Kvs) > 0 {
			old = found.Kvs[0]
		} else if s.remove {
			return false, nil
		}
		s.from = old.GetModRevision()
		revision, err := a.leases.write(ctx, s, lease)
		if err != nil {
			return false, err
		}
		if revision != 0 {
			undo := swap{key: s.key, from: revision, value: old.GetValue(), remove: old == nil, ttl: old.GetLease()}
			if s.remove {
				undo.from = 0
			}
			a.revision, a.undo = revision, append(a.undo, undo)
			delete(a.compared, s.key)
			return old != nil, nil
		}
		if _, compared := a.compared[s.key]; compared {
			return false, errOvertaken
		}
	}
}
