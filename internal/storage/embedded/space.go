package embedded

import (
	"context"
	"log/slog"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"google.golang.org/grpc"
)

const (
	upkeepInterval = 500 * time.Millisecond
	// worthShrinking is the unused space for which a pause to rewrite the
	// database is worth while even far below the quota.
	worthShrinking = 64 << 20
)

// space keeps the database within its quota and its disk.
type space struct {
	quota int64
	disk  *disk
	log   *slog.Logger

	// The revision of the last compaction made here, and the bytes in use after it.
	compacted, live int64
	// The compaction that the last defragmentation followed, and the earliest
	// time for one that may turn out to gain nothing.
	shrunk    int64
	nextGuess time.Time
}

func newSpace(f *Folder, quota int64, log *slog.Logger) *space {
	return &space{quota: quota, disk: newDisk(f, log), log: log}
}

// refuseWhenFull turns away whatever adds data while the disk is nearly full.
// etcd has no such state of its own: a write that fails ends the process.
func (s *space) refuseWhenFull(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	if addsData(request) && s.disk.full() {
		return nil, rpctypes.ErrGRPCNoSpace
	}
	return next(ctx, request)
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

func (s *space) keep(ctx context.Context, server *etcdserver.EtcdServer) {
	ticker := time.NewTicker(upkeepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			s.reclaim(ctx, server)
		}
	}
}

func (s *space) reclaim(ctx context.Context, server *etcdserver.EtcdServer) {
	if err := s.tryReclaim(ctx, server); err != nil && ctx.Err() == nil {
		s.log.Warn("Cannot reclaim space in the database", "err", err)
	}
}

// tryReclaim adds to the API server's compaction by age: it drops all history
// when that takes half of the room that is left, gives unused pages back, and
// lifts etcd's ban on writes once there is room again.
func (s *space) tryReclaim(ctx context.Context, server *etcdserver.EtcdServer) error {
	var alarm *pb.AlarmMember
	for _, raised := range server.Alarms() {
		if raised.Alarm == pb.AlarmType_NOSPACE {
			alarm = raised
		}
	}
	diskFull := s.disk.full()
	backend := server.Backend()
	s.live = min(s.live, backend.SizeInUse())
	pressed := alarm != nil || diskFull || backend.SizeInUse() > s.live+(s.quota-s.live)/2
	if revision := server.KV().Rev(); pressed && revision > max(s.compacted, server.KV().FirstRev()) {
		if _, err := server.Compact(ctx, &pb.CompactionRequest{Revision: revision, Physical: true}); err != nil {
			return err
		}
		s.compacted, s.live = revision, backend.SizeInUse()
	}

	// etcd holds the size of the file against the quota, however little of it is in use.
	size, inUse := backend.Size(), backend.SizeInUse()
	unused := size - inUse
	nearQuota := size > s.quota-s.quota/4 && unused > s.quota/16
	// etcd counts freed pages only at later writes, and under the alarm there may be none.
	uncounted := alarm != nil && s.shrunk != server.KV().FirstRev() && time.Now().After(s.nextGuess)
	if (nearQuota || uncounted || unused > max(inUse, worthShrinking)) && s.disk.holds(inUse) {
		started := time.Now()
		if err := server.Defragment(); err != nil {
			return err
		}
		s.shrunk, s.nextGuess = server.KV().FirstRev(), time.Now().Add(10*time.Since(started))
	}

	if alarm != nil && backend.Size() < s.quota-s.quota/16 {
		_, err := server.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: alarm.MemberID, Alarm: alarm.Alarm})
		if err != nil {
			return err
		}
		s.log.Info("The database reached its quota, and has room again")
	}
	return nil
}
