package adoption_test

import (
	"errors"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/adoption"
	"github.com/strata/strata/internal/etcd/kine"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/servertest"
)

const group = "workloads.strata.dev"

func liveOn(client *clientv3.Client) etcd.Live {
	return etcd.Live{Store: etcd.Store{Prefix: layout.DefaultPrefix}, Clients: etcd.Clients{Main: client}}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestARunThatHasLostItsLockChangesNothing(t *testing.T) {
	etcd := servertest.Connect(t, servertest.StartEtcd(t).Endpoint)
	journal := adoption.NewJournal(liveOn(etcd), group)
	first, err := journal.AcquireLock(t.Context(), nil)
	check(t, err)
	check(t, first.Enter(t.Context(), adoption.Copying, nil))
	second, err := journal.AcquireLock(t.Context(), first.Release)
	check(t, err)
	defer second.Release()
	if err := first.Enter(t.Context(), adoption.Adopted, nil); !errors.Is(err, adoption.ErrLockLost) {
		t.Errorf("the first run gets %v", err)
	}
	if record, err := journal.Read(t.Context()); err != nil || record.Phase != adoption.Copying || second.Record.Phase != adoption.Copying {
		t.Errorf("the record is %+v, %v", record, err)
	}
}

func TestOnKineARecordNeverPrecedesItsFloor(t *testing.T) {
	client := servertest.Connect(t, servertest.StartEtcd(t).Endpoint)
	// To kine, a lease's ID is its time to live.
	_, err := pb.NewLeaseClient(client.ActiveConnection()).LeaseGrant(t.Context(), &pb.LeaseGrantRequest{ID: int64(liveservers.TTL.Seconds()), TTL: 3600})
	check(t, err)
	kine.Adapt(client)
	lock, err := adoption.NewJournal(liveOn(client), group).AcquireLock(t.Context(), func() {})
	check(t, err)
	defer lock.Release()
	for _, phase := range []adoption.Phase{adoption.Copied, adoption.Switching, adoption.Adopted} {
		check(t, lock.Enter(t.Context(), phase, nil))
		if r := lock.Record; r.Floor == 0 || r.Floor > r.Revision {
			t.Errorf("the phase %s is at revision %d, and its floor at %d", phase, r.Revision, r.Floor)
		}
	}
}
