package kine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc"
)

// Range leaves out the values here if only keys are asked for, as some releases of kine refuse to.
func (k kv) Range(ctx context.Context, r *pb.RangeRequest, options ...grpc.CallOption) (*pb.RangeResponse, error) {
	response, err := k.rangeWithValues(ctx, r, options...)
	if r.KeysOnly {
		for _, kv := range response.GetKvs() {
			kv.Value = nil
		}
	}
	return response, err
}

// rangeWithValues sorts and filters by revision here. Only short lists are read that way.
func (k kv) rangeWithValues(ctx context.Context, r *pb.RangeRequest, options ...grpc.CallOption) (*pb.RangeResponse, error) {
	plain := &pb.RangeRequest{Key: r.Key, RangeEnd: r.RangeEnd, Revision: r.Revision, Limit: r.Limit, CountOnly: r.CountOnly}
	// Older releases take every range for a folder.
	if len(r.RangeEnd) == 0 || string(r.RangeEnd) == string(r.Key)+"\x00" {
		plain.RangeEnd, plain.Limit = nil, 0
	}
	inKeyOrder := r.SortTarget == pb.RangeRequest_KEY && r.SortOrder != pb.RangeRequest_DESCEND
	if inKeyOrder && cmp.Or(r.MinModRevision, r.MaxModRevision, r.MinCreateRevision, r.MaxCreateRevision) == 0 {
		return k.KVClient.Range(ctx, plain, options...)
	}
	if !inKeyOrder && r.SortTarget != pb.RangeRequest_CREATE {
		return nil, errors.New("kine cannot sort by " + r.SortTarget.String())
	}

	plain.Limit = 0
	response, err := k.KVClient.Range(ctx, plain, options...)
	if err != nil {
		return nil, err
	}
	response.Kvs = slices.DeleteFunc(response.Kvs, func(kv *mvccpb.KeyValue) bool {
		return outside(kv.ModRevision, r.MinModRevision, r.MaxModRevision) || outside(kv.CreateRevision, r.MinCreateRevision, r.MaxCreateRevision)
	})
	if !inKeyOrder {
		slices.SortFunc(response.Kvs, func(a, b *mvccpb.KeyValue) int { return cmp.Compare(a.CreateRevision, b.CreateRevision) })
		if r.SortOrder == pb.RangeRequest_DESCEND {
			slices.Reverse(response.Kvs)
		}
	}
	if response.More = r.Limit > 0 && int64(len(response.Kvs)) > r.Limit; response.More {
		response.Kvs = response.Kvs[:r.Limit]
	}
	return response, nil
}

// outside reports whether a revision is out of bounds. A bound of zero is no bound.
func outside(revision, least, most int64) bool {
	return revision < least || (most != 0 && revision > most)
}
