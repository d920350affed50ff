package adoption

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/liveservers"
)

// ErrTurnLost means that another run may have taken over.
var ErrTurnLost = errors.New("this run lost its lock in etcd")

// Turn is the right to move a group, which one run holds at a time.
type Turn struct {
	Journal
	// Record is the journal's, as of the last change.
	Record Record

	session *concurrency.Session
	lock    *concurrency.Mutex
}

// TakeTurn waits for any other run to end, and calls waiting if there is one.
// That of a killed run ends after liveservers.TTL.
func (j Journal) TakeTurn(ctx context.Context, waiting func()) (*Turn, error) {
	lease, err := j.client.Grant(ctx, int64(liveservers.TTL/time.Second))
	if err != nil {
		return nil, fmt.Errorf("taking a lock in etcd: %w", err)
	}
	// The session outlives ctx, so that an interrupted run can tidy up.
	session, err := concurrency.NewSession(j.client, concurrency.WithLease(lease.ID), concurrency.WithTTL(int(lease.TTL)))
	if err != nil {
		return nil, fmt.Errorf("taking a lock in etcd: %w", err)
	}
	t := &Turn{Journal: j, session: session, lock: concurrency.NewMutex(session, j.base+"lock")}
	if err = t.lock.TryLock(ctx); errors.Is(err, concurrency.ErrLocked) {
		waiting()
		err = t.lock.Lock(ctx)
	}
	if err == nil {
		t.Record, err = j.Read(ctx)
	}
	if err != nil {
		t.End()
		return nil, err
	}
	return t, nil
}

// End lets the next run begin.
func (t *Turn) End() { _ = t.session.Close() } // The lease expires in any case.

// Lost is closed if the turn ends by itself.
func (t *Turn) Lost() <-chan struct{} { return t.session.Done() }

// Check returns ErrTurnLost if it is. It goes before a change to the cluster, which no lock in etcd can guard.
func (t *Turn) Check(ctx context.Context) error { return t.commit(ctx) }

// Enter records a phase. The floor rises until the CRDs have stopped serving: a
// kube-apiserver that lags can give its watchers a late write's resourceVersion.
func (t *Turn) Enter(ctx context.Context, phase Phase, copies map[string]Copy) error {
	value, err := json.Marshal(Record{Phase: phase, Copies: copies})
	if err != nil {
		return err
	}
	var ops []clientv3.Op
	if phase == Copied || (phase == Adopted && t.Record.Phase == Switching) {
		ops = append(ops, clientv3.OpPut(t.takenOverKey(), ""), clientv3.OpPut(t.floorKey(), ""))
	} else if phase == Adopted && len(t.Record.Copies) > 0 && len(copies) == 0 {
		ops = append(ops, clientv3.OpPut(t.floorKey(), ""))
	}
	// The record comes last: kine writes one key at a time, and a server takes the floor that it finds with a new record.
	return t.commit(ctx, append(ops, clientv3.OpPut(t.recordKey(), string(value)))...)
}

// Forget removes all trace of the move.
func (t *Turn) Forget(ctx context.Context) error {
	return t.commit(ctx, clientv3.OpDelete(t.base+"state/", clientv3.WithPrefix()))
}

// DeleteObjects removes the keys that have a prefix, unless the turn is lost.
func (t *Turn) DeleteObjects(ctx context.Context, prefix string) error {
	return t.commit(ctx, clientv3.OpDelete(prefix, clientv3.WithPrefix()))
}

// SaveCRD keeps what a run is about to change in a CRD. Nil forgets it.
func (t *Turn) SaveCRD(ctx context.Context, name string, saved []byte) error {
	if saved == nil {
		return t.commit(ctx, clientv3.OpDelete(t.savedKey(name)))
	}
	return t.commit(ctx, clientv3.OpPut(t.savedKey(name), string(saved)))
}

// SavedCRD returns what SaveCRD was last given.
func (t *Turn) SavedCRD(ctx context.Context, name string) ([]byte, error) {
	response, err := t.get(ctx, t.savedKey(name))
	if err != nil || len(response.Kvs) == 0 {
		return nil, err
	}
	return response.Kvs[0].Value, nil
}

func (t *Turn) commit(ctx context.Context, ops ...clientv3.Op) error {
	response, err := etcd.Retry(ctx, func(ctx context.Context) (*clientv3.TxnResponse, error) {
		return t.client.Txn(ctx).If(t.lock.IsOwner()).Then(ops...).Commit()
	})
	if err != nil {
		return fmt.Errorf("writing the state of adoption to etcd: %w", err)
	}
	if !response.Succeeded {
		return ErrTurnLost
	}
	record, err := t.Read(ctx)
	if err == nil {
		t.Record = record
	}
	return err
}

// Lagging returns the IDs of those servers that do not obey the record yet.
func (t *Turn) Lagging(ctx context.Context, servers []liveservers.Server) (ids []string, err error) {
	for _, server := range servers {
		response, err := t.get(ctx, t.seenKey(server.ID))
		if err != nil {
			return nil, err
		}
		if len(response.Kvs) == 0 || string(response.Kvs[0].Value) != strconv.FormatInt(t.Record.Revision, 10) {
			ids = append(ids, server.ID)
		}
	}
	return ids, nil
}
