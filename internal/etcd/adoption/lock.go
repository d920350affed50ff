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

// ErrLockLost means that another run may have taken over.
var ErrLockLost = errors.New("this run lost its lock in etcd")

// Lock is the right to move a group, which one run holds at a time.
type Lock struct {
	Journal
	// Record is the journal's, as of the last change.
	Record Record

	session *concurrency.Session
	mutex   *concurrency.Mutex
}

// AcquireLock waits for any other run to end, and calls waiting if there is one.
// That of a killed run ends after liveservers.TTL.
func (j Journal) AcquireLock(ctx context.Context, waiting func()) (*Lock, error) {
	lease, err := j.client.Grant(ctx, int64(liveservers.TTL/time.Second))
	if err != nil {
		return nil, fmt.Errorf("taking a lock in etcd: %w", err)
	}
	// The session outlives ctx, so that an interrupted run can tidy up.
	session, err := concurrency.NewSession(j.client, concurrency.WithLease(lease.ID), concurrency.WithTTL(int(lease.TTL)))
	if err != nil {
		return nil, fmt.Errorf("taking a lock in etcd: %w", err)
	}
	l := &Lock{Journal: j, session: session, mutex: concurrency.NewMutex(session, j.base+"lock")}
	if err = l.mutex.TryLock(ctx); errors.Is(err, concurrency.ErrLocked) {
		waiting()
		err = l.mutex.Lock(ctx)
	}
	if err == nil {
		l.Record, err = j.Read(ctx)
	}
	if err != nil {
		l.Release()
		return nil, err
	}
	return l, nil
}

// Release lets the next run begin.
func (l *Lock) Release() { _ = l.session.Close() } // The lease expires in any case.

// Lost is closed if the lock ends by itself.
func (l *Lock) Lost() <-chan struct{} { return l.session.Done() }

// Check returns ErrLockLost if the lock is lost. Call it before a change to the cluster, which no lock in etcd can guard.
func (l *Lock) Check(ctx context.Context) error { return l.commit(ctx) }

// Enter records a phase. The floor rises until the CRDs have stopped serving: a
// kube-apiserver that lags can give its watchers a late write's resourceVersion.
func (l *Lock) Enter(ctx context.Context, phase Phase, copies map[string]Copy) error {
	value, err := json.Marshal(Record{Phase: phase, Copies: copies})
	if err != nil {
		return err
	}
	var ops []clientv3.Op
	if phase == Copied || (phase == Adopted && l.Record.Phase == Switching) {
		ops = append(ops, clientv3.OpPut(l.takenOverKey(), ""), clientv3.OpPut(l.floorKey(), ""))
	} else if phase == Adopted && len(l.Record.Copies) > 0 && len(copies) == 0 {
		ops = append(ops, clientv3.OpPut(l.floorKey(), ""))
	}
	if err := l.commitIn(ctx, l.Etcds()[1:], ops...); err != nil {
		return err
	}
	// The record comes last: kine writes one key at a time, and a server takes the floor that it finds with a new record.
	return l.commit(ctx, append(ops, clientv3.OpPut(l.recordKey(), string(value)))...)
}

// Forget removes all trace of the move.
func (l *Lock) Forget(ctx context.Context) error {
	forget := clientv3.OpDelete(l.base+"state/", clientv3.WithPrefix())
	if err := l.commit(ctx, forget); err != nil {
		return err
	}
	return l.commitIn(ctx, l.Etcds()[1:], forget)
}

// DeleteObjects removes every object of a resource, unless the lock is lost.
func (l *Lock) DeleteObjects(ctx context.Context, r etcd.Resource) error {
	remove := clientv3.OpDelete(r.Objects, clientv3.WithPrefix())
	if client := l.overrides[r.Kind.GroupResource()]; client != nil {
		return l.commitIn(ctx, []*clientv3.Client{client}, remove)
	}
	return l.commit(ctx, remove)
}

// commitIn writes to etcds other than the main one. No transaction spans two etcds,
// so it checks the lock just before each write, as for a change to the cluster.
func (l *Lock) commitIn(ctx context.Context, clients []*clientv3.Client, ops ...clientv3.Op) error {
	for _, client := range clients {
		for _, op := range ops {
			if err := l.Check(ctx); err != nil {
				return err
			}
			if err := etcd.Do(ctx, client, op); err != nil {
				return fmt.Errorf("writing the state of adoption to etcd: %w", err)
			}
		}
	}
	return nil
}

// SaveCRD keeps what a run is about to change in a CRD. Nil forgets it.
func (l *Lock) SaveCRD(ctx context.Context, name string, saved []byte) error {
	if saved == nil {
		return l.commit(ctx, clientv3.OpDelete(l.savedKey(name)))
	}
	return l.commit(ctx, clientv3.OpPut(l.savedKey(name), string(saved)))
}

// SavedCRD returns what SaveCRD was last given.
func (l *Lock) SavedCRD(ctx context.Context, name string) ([]byte, error) {
	response, err := etcd.Get(ctx, l.client, l.savedKey(name))
	if err != nil || len(response.Kvs) == 0 {
		return nil, err
	}
	return response.Kvs[0].Value, nil
}

func (l *Lock) commit(ctx context.Context, ops ...clientv3.Op) error {
	response, err := etcd.Retry(ctx, func(ctx context.Context) (*clientv3.TxnResponse, error) {
		return l.client.Txn(ctx).If(l.mutex.IsOwner()).Then(ops...).Commit()
	})
	if err != nil {
		return fmt.Errorf("writing the state of adoption to etcd: %w", err)
	}
	if !response.Succeeded {
		return ErrLockLost
	}
	record, err := l.Read(ctx)
	if err == nil {
		l.Record = record
	}
	return err
}

// Lagging returns the IDs of those servers that do not obey the record yet.
func (l *Lock) Lagging(ctx context.Context, servers []liveservers.Server) (ids []string, err error) {
	for _, server := range servers {
		response, err := etcd.Get(ctx, l.client, l.seenKey(server.ID))
		if err != nil {
			return nil, err
		}
		if len(response.Kvs) == 0 || string(response.Kvs[0].Value) != strconv.FormatInt(l.Record.Revision, 10) {
			ids = append(ids, server.ID)
		}
	}
	return ids, nil
}
