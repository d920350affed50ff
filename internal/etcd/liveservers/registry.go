package liveservers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/strata/strata/internal/etcd/layout"
)

const (
	requestTimeout = 10 * time.Second
	retryInterval  = 500 * time.Millisecond
	// maxOperations is what etcd takes in one transaction by default.
	maxOperations = 128
)

// Registry is the live servers of some API groups. A server has one record for
// each of its groups, all named after its lease.
type Registry struct {
	client *clientv3.Client
	prefix layout.Prefix
	groups []string
}

// New returns the registry of the given groups under an etcd prefix.
func New(client *clientv3.Client, prefix layout.Prefix, groups []string) *Registry {
	return &Registry{client: client, prefix: prefix, groups: groups}
}

// List returns the live servers in order of ID, and the revision at which they
// were all live.
func (r *Registry) List(ctx context.Context) ([]Server, int64, error) {
	byLease, revision, err := r.read(ctx)
	return slices.SortedFunc(maps.Values(byLease), func(a, b Server) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), a.Started.Compare(b.Started))
	}), revision, err
}

func (r *Registry) read(ctx context.Context) (map[string]Server, int64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var groups []*etcdserverpb.ResponseOp
	var revision int64
	for some := range slices.Chunk(r.groups, maxOperations) {
		var gets []clientv3.Op
		for _, group := range some {
			gets = append(gets, clientv3.OpGet(r.prefix.Servers(group), clientv3.WithPrefix(), clientv3.WithRev(revision)))
		}
		response, err := r.client.Txn(ctx).Then(gets...).Commit()
		if err != nil {
			return nil, 0, fmt.Errorf("reading the live servers from etcd: %w", err)
		}
		groups, revision = append(groups, response.Responses...), cmp.Or(revision, response.Header.Revision)
	}
	byLease := map[string]Server{}
	for _, group := range groups {
		for _, kv := range group.GetResponseRange().Kvs {
			// Decoding into the same value merges a server's groups.
			lease := path.Base(string(kv.Key))
			server := byLease[lease]
			if err := json.Unmarshal(kv.Value, &server); err != nil {
				return nil, 0, fmt.Errorf("the live-server record %q cannot be read (%w): delete that key with etcdctl, and its server will write it again", kv.Key, err)
			}
			byLease[lease] = server
		}
	}
	return byLease, revision, nil
}

// Full reports whether etcd has no room for a record, so that List may lack
// servers that are running.
func (r *Registry) Full(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// Unlike the list of alarms, this also finds an embedded etcd's full disk.
	lease, err := r.client.Grant(ctx, 1)
	if err == nil {
		r.revoke(lease.ID)
	}
	return errors.Is(err, rpctypes.ErrNoSpace)
}

// NoneJoined returns the condition, for a transaction, that no server of a
// group has registered after a revision. Each registration has new keys, which on
// kine are then written again and again.
func (r *Registry) NoneJoined(group string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.CreateRevision(r.prefix.Servers(group)).WithPrefix(), "<", revision+1)
}

// Watch calls changed with the live servers at once, and again whenever they
// change, until ctx ends. It outlasts outages of etcd and compaction.
func (r *Registry) Watch(ctx context.Context, changed func([]Server)) {
	var last []Server
	first := true
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for {
			servers, revision, err := r.List(ctx)
			if err != nil {
				klog.V(2).InfoS("Cannot list the live servers", "err", err)
				return
			}
			if first || !reflect.DeepEqual(servers, last) {
				first, last = false, servers
				changed(servers)
			}
			if !r.awaitChange(ctx, revision) {
				return
			}
		}
	}, retryInterval)
}

// awaitChange reports whether a record changed after revision, or else that the
// watch broke.
func (r *Registry) awaitChange(ctx context.Context, revision int64) bool {
	// An etcd that has been replaced may never reach the revision.
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), time.Minute)
	defer cancel()
	response, ok := <-r.client.Watch(ctx, r.prefix.Records(), clientv3.WithPrefix(), clientv3.WithRev(revision+1))
	return ok && response.Err() == nil
}
