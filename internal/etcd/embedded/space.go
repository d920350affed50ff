package embedded

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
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
	peers Peers
	log   *slog.Logger

	// server is nil until it has started.
	server atomic.Pointer[etcdserver.EtcdServer]
	// atQuota is set by the write that does not fit, and stays until there is room for more.
	atQuota atomic.Bool

	// The revision of the last compaction made here, and the bytes in use after it.
	compacted, live int64
	// The compaction that the last defragmentation followed, whether that had
	// finished, and the earliest time for one that may turn out to gain nothing.
	shrunk      int64
	shrunkFully bool
	nextGuess   time.Time
}

func newSpace(f *Folder, quota int64, peers Peers, log *slog.Logger) *space {
	return &space{quota: quota, disk: newDisk(f, log), peers: peers, log: log}
}

func (s *space) reclaim(ctx context.Context, server *etcdserver.EtcdServer) {
	if err := s.tryReclaim(ctx, server); err != nil && ctx.Err() == nil {
		s.log.Warn("Cannot reclaim space in the database", "err", err)
	}
}

// tryReclaim adds to the API server's compaction by age: it drops all history
// when that takes half of the room that is left, gives unused pages back, and
// takes writes again once there is room.
func (s *space) tryReclaim(ctx context.Context, server *etcdserver.EtcdServer) error {
	alarms := slices.DeleteFunc(server.Alarms(), func(a *pb.AlarmMember) bool { return a.Alarm != pb.AlarmType_NOSPACE })
	full := len(alarms) > 0 || s.atQuota.Load()
	diskFull := s.disk.full()
	backend := server.Backend()
	s.live = min(s.live, backend.SizeInUse())
	pressed := full || diskFull || backend.SizeInUse() > s.live+(s.quota-s.live)/2
	if revision := server.KV().Rev(); pressed && revision > max(s.compacted, server.KV().FirstRev()) {
		// Another member, or an API server, may get there first.
		_, err := server.Compact(ctx, &pb.CompactionRequest{Revision: revision, Physical: true})
		if err != nil && !errors.Is(err, mvcc.ErrCompacted) {
			return err
		}
		s.compacted, s.live = revision, backend.SizeInUse()
	}

	// The size of the file counts against the quota, however little of it is in use.
	size, inUse := backend.Size(), backend.SizeInUse()
	unused := size - inUse
	nearQuota := size > s.quota-s.quota/4 && unused > s.quota/16
	// etcd counts freed pages only at later writes, and when it is full there may be none.
	uncounted := full && (s.shrunk != server.KV().FirstRev() || !s.shrunkFully) && time.Now().After(s.nextGuess)
	if (nearQuota || uncounted || unused > max(inUse, worthShrinking)) && s.disk.holds(inUse) {
		if err := s.defragment(ctx, server); err != nil {
			return err
		}
	}

	if backend.Size() < s.quota-s.quota/16 && s.atQuota.Swap(false) {
		s.log.Info("The database reached its quota, and has room again")
	}
	if backend.Size() < s.quota+headroom(s.quota)/2 {
		return s.disarm(ctx, server, alarms)
	}
	return nil
}

// defragment does nothing while it is another member's turn.
func (s *space) defragment(ctx context.Context, server *etcdserver.EtcdServer) error {
	done, ok := s.peers.TakeTurn(ctx)
	if !ok {
		return nil
	}
	defer done()
	started, compacted := time.Now(), server.KV().FirstRev()
	// A compaction that was asked for elsewhere may still be deleting.
	finished := compactionFinished(server)
	if err := server.Defragment(); err != nil {
		return err
	}
	s.shrunk, s.shrunkFully, s.nextGuess = compacted, finished, time.Now().Add(10*time.Since(started))
	return nil
}

func compactionFinished(server *etcdserver.EtcdServer) bool {
	tx := server.Backend().ReadTx()
	tx.RLock()
	defer tx.RUnlock()
	scheduled, _ := mvcc.UnsafeReadScheduledCompact(tx)
	finished, _ := mvcc.UnsafeReadFinishedCompact(tx)
	return finished >= scheduled
}

// disarm lifts this member's alarm, and that of any member which is not there to lift its own.
func (s *space) disarm(ctx context.Context, server *etcdserver.EtcdServer, alarms []*pb.AlarmMember) error {
	for _, alarm := range alarms {
		id := types.ID(alarm.MemberID)
		if member := server.Cluster().Member(id); id != server.MemberID() && member != nil && !s.peers.Away(ctx, member.Name) {
			continue
		}
		_, err := server.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: alarm.MemberID, Alarm: alarm.Alarm})
		if err != nil {
			return err
		}
		s.log.Info("Cleared a NOSPACE alarm, as there is room", "member", id.String())
	}
	return nil
}
