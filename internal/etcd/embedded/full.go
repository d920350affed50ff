package embedded

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
)

// headroom is how far etcd's own quota lies above the one that is enforced here.
// Past its own, etcd takes no put at all, and it takes puts to delete an object
// that has finalizers.
func headroom(quota int64) int64 { return max(quota/4, 64<<20) }

const deletionHeader = "strata-deletion"

// ForDeletion marks the writes under a context as steps towards deleting an
// object, which a full database still takes. Any other etcd ignores the mark.
func ForDeletion(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, deletionHeader, "true")
}

// intercept turns away whatever adds data while the database is at its quota or
// the disk is nearly full. etcd has no state of its own for the latter: a write
// that fails ends the process.
func (s *space) intercept(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	if addsData(request) && (s.disk.full() || !s.fits(request.(proto.Message))) && len(metadata.ValueFromIncomingContext(ctx, deletionHeader)) == 0 {
		return nil, rpctypes.ErrGRPCNoSpace
	}
	response, err := next(ctx, request)
	if status, ok := response.(*pb.StatusResponse); ok && err == nil {
		status.DbSizeQuota = s.quota
	}
	return response, err
}

func (s *space) fits(request proto.Message) bool {
	if server := s.server.Load(); server != nil && server.Backend().Size()+int64(proto.Size(request)) >= s.quota {
		s.atQuota.Store(true)
	}
	return !s.atQuota.Load()
}

// smallRecord is the most that etcd's clients write to keep their own books,
// such as the revision of the last compaction. No object is that small.
const smallRecord = 32

func addsData(request any) bool {
	switch request := request.(type) {
	case *pb.LeaseGrantRequest:
		return true
	case *pb.PutRequest:
		return len(request.GetValue()) > smallRecord
	case *pb.TxnRequest:
		for _, branch := range [][]*pb.RequestOp{request.GetSuccess(), request.GetFailure()} {
			for _, op := range branch {
				if addsData(op.GetRequestPut()) || addsData(op.GetRequestTxn()) {
					return true
				}
			}
		}
	}
	return false
}
