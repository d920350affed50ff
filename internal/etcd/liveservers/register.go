package liveservers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

// TTL is how long the record of a server that was killed outlives it.
const TTL = 10 * time.Second

// revokeTimeout keeps an absent etcd from holding up a shutdown.
const revokeTimeout = 5 * time.Second

// Register records a server, and keeps it recorded until leave is called, even
// if its lease expires or its record is deleted. It replaces the records of an
// earlier server with the same ID. ctx bounds only the call itself.
//
// A full etcd takes no record, but needs a server to delete through. The server
// then starts as if its lease had expired.
func (r *Registry) Register(ctx context.Context, server Server) (leave func(), err error) {
	existing, _, err := r.read(ctx)
	if err != nil {
		return nil, err
	}
	var evictions []clientv3.Op
	for lease, other := range existing {
		if other.ID == server.ID {
			for _, group := range r.groups {
				evictions = append(evictions, clientv3.OpDelete(r.prefix.Servers(group)+lease))
			}
		}
	}
	lease, err := r.put(ctx, server, evictions)
	if errors.Is(err, rpctypes.ErrNoSpace) {
		klog.Warning("etcd is out of space, so this server is not among the live ones until it has room")
	} else if err != nil {
		return nil, fmt.Errorf("recording this server in etcd: %w", err)
	}

	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		r.keep(ctx, server, lease)
	}()
	return func() { cancel(); <-done }, nil
}

func (r *Registry) keep(ctx context.Context, server Server, lease clientv3.LeaseID) {
	defer func() { r.revoke(lease) }()
	for {
		if lease != clientv3.NoLease {
			r.hold(ctx, lease)
		}
		if ctx.Err() != nil {
			return
		}
		err := wait.PollUntilContextCancel(ctx, retryInterval, true, func(ctx context.Context) (bool, error) {
			next, err := r.put(ctx, server, nil)
			if err != nil {
				klog.V(2).InfoS("Cannot record this server in etcd", "err", err)
				return false, nil
			}
			// The old lease goes last: it may still hold a record, and then the
			// server is never missing.
			r.revoke(lease)
			lease = next
			return true, nil
		})
		if err != nil {
			return
		}
		klog.InfoS("Recorded this server in etcd again", "id", server.ID)
	}
}

// hold renews a lease, and returns when it or one of its records is lost.
func (r *Registry) hold(ctx context.Context, lease clientv3.LeaseID) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	renewals, err := r.client.KeepAlive(ctx, lease)
	if err != nil {
		return
	}
	for {
		select {
		// A client that is closed during its first KeepAlive never closes renewals.
		case <-ctx.Done():
			return
		case _, open := <-renewals:
			if !open || r.recordsLost(ctx, lease) {
				return
			}
		}
	}
}

func (r *Registry) recordsLost(ctx context.Context, lease clientv3.LeaseID) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := r.client.TimeToLive(ctx, lease, clientv3.WithAttachedKeys())
	return err == nil && len(response.Keys) < len(r.groups)
}

// put writes the server's records under a new lease, together with other operations.
func (r *Registry) put(ctx context.Context, server Server, ops []clientv3.Op) (clientv3.LeaseID, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	lease, err := r.client.Grant(ctx, int64(TTL.Seconds()))
	if err != nil {
		return clientv3.NoLease, err
	}
	for _, group := range r.groups {
		part := Server{ID: server.ID, Started: server.Started, Resources: map[string]Resource{}}
		for name, resource := range server.Resources {
			if schema.ParseGroupResource(name).Group == group {
				part.Resources[name] = resource
			}
		}
		value, err := json.Marshal(part)
		if err != nil {
			return clientv3.NoLease, err
		}
		key := r.prefix.Servers(group) + strconv.FormatInt(int64(lease.ID), 16)
		ops = append(ops, clientv3.OpPut(key, string(value), clientv3.WithLease(lease.ID)))
	}
	// Servers agree group by group, so the records need not appear at once. Those of a failed attempt expire with its lease.
	for some := range slices.Chunk(ops, maxOperations) {
		if _, err = r.client.Txn(ctx).Then(some...).Commit(); err != nil {
			return clientv3.NoLease, err
		}
	}
	return lease.ID, nil
}

func (r *Registry) revoke(lease clientv3.LeaseID) {
	ctx, cancel := context.WithTimeout(context.Background(), revokeTimeout)
	defer cancel()
	// A lease that cannot be revoked has expired, or soon will.
	_, _ = r.client.Revoke(ctx, lease)
}
