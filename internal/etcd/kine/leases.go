package kine

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// leases are kept by the client. kine has none, but deletes a key some time after
// its last write, so a lease is renewed by writing its keys again.
type leases struct {
	clientv3.Lease
	remote pb.KVClient

	// mu is held across each write of a leased key, so that a renewal knows its revision.
	mu      sync.Mutex
	granted map[clientv3.LeaseID]*lease
}

type lease struct {
	ttl int64
	// renewals holds the next write of each key.
	renewals map[string]swap
}

func (l *leases) Grant(_ context.Context, ttl int64) (*clientv3.LeaseGrantResponse, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	id := clientv3.LeaseID(1 + rand.Int64N(math.MaxInt64))
	l.granted[id] = &lease{ttl: ttl, renewals: map[string]swap{}}
	return &clientv3.LeaseGrantResponse{ID: id, TTL: ttl}, nil
}

// write sends a swap, after which the key belongs to the given lease, if any, and to no other.
func (l *leases) write(ctx context.Context, s swap, id clientv3.LeaseID) (int64, error) {
	l.mu.Lock()
	var previous *lease
	for _, other := range l.granted {
		if _, has := other.renewals[s.key]; has {
			previous = other
		}
	}
	if previous == nil && id == clientv3.NoLease {
		l.mu.Unlock()
		return s.send(ctx, l.remote)
	}
	defer l.mu.Unlock()
	next := l.granted[id]
	if next != nil {
		s.ttl = next.ttl
	} else if id != clientv3.NoLease {
		return 0, rpctypes.ErrLeaseNotFound
	}
	revision, err := s.send(ctx, l.remote)
	if revision != 0 && previous != nil {
		delete(previous.renewals, s.key)
	}
	if s.from = revision; revision != 0 && next != nil {
		next.renewals[s.key] = s
	}
	return revision, err
}

func (l *leases) Revoke(ctx context.Context, id clientv3.LeaseID) (*clientv3.LeaseRevokeResponse, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	revoked := l.granted[id]
	if revoked == nil {
		return nil, rpctypes.ErrLeaseNotFound
	}
	delete(l.granted, id)
	for _, s := range revoked.renewals {
		s.remove = true
		if _, err := s.send(ctx, l.remote); err != nil {
			return nil, err
		}
	}
	return &clientv3.LeaseRevokeResponse{}, nil
}

// TimeToLive tells the keys as of the last renewal, and not the time that is left.
func (l *leases) TimeToLive(_ context.Context, id clientv3.LeaseID, _ ...clientv3.LeaseOption) (*clientv3.LeaseTimeToLiveResponse, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	response := &clientv3.LeaseTimeToLiveResponse{ID: id, TTL: -1}
	if found := l.granted[id]; found != nil {
		response.TTL, response.GrantedTTL = found.ttl, found.ttl
		for key := range found.renewals {
			response.Keys = append(response.Keys, []byte(key))
		}
	}
	return response, nil
}

// KeepAlive closes its channel when a key is lost, or may have been.
func (l *leases) KeepAlive(ctx context.Context, id clientv3.LeaseID) (<-chan *clientv3.LeaseKeepAliveResponse, error) {
	lease, _ := l.TimeToLive(ctx, id)
	if lease.TTL <= 0 {
		return nil, rpctypes.ErrLeaseNotFound
	}
	ttl := time.Duration(lease.TTL) * time.Second
	renewed := make(chan *clientv3.LeaseKeepAliveResponse, 1)
	go func() {
		defer close(renewed)
		for expiry := time.Now().Add(ttl); time.Now().Before(expiry); {
			select {
			case <-ctx.Done():
				return
			case <-time.After(ttl / 3):
			}
			began := time.Now()
			if err := l.renew(ctx, id, expiry); errors.Is(err, rpctypes.ErrLeaseNotFound) {
				return
			} else if err == nil {
				expiry = began.Add(ttl)
				select {
				case renewed <- &clientv3.LeaseKeepAliveResponse{ID: id, TTL: lease.TTL}:
				default:
				}
			}
		}
	}()
	return renewed, nil
}

func (l *leases) renew(ctx context.Context, id clientv3.LeaseID, expiry time.Time) error {
	// A write that is cut short leaves a revision that Revoke would not know.
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), expiry)
	defer cancel()
	l.mu.Lock()
	defer l.mu.Unlock()
	lease := l.granted[id]
	if lease == nil {
		return rpctypes.ErrLeaseNotFound
	}
	for key, s := range lease.renewals {
		revision, err := s.send(ctx, l.remote)
		if err != nil {
			return err
		}
		if revision == 0 {
			delete(lease.renewals, key)
			return rpctypes.ErrLeaseNotFound
		}
		s.from = revision
		lease.renewals[key] = s
	}
	return nil
}
