package rewrite

import (
	"context"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// The size that etcd reports lags behind its writes by up to sizeLag.
	sizeLag        = 300 * time.Millisecond
	statusInterval = sizeLag / 3
	// roomTimeout gives an etcd that reclaims space by itself the time to do so.
	roomTimeout = 3 * time.Second

	makeRoom = "as it keeps each old value until it compacts: compact and defragment it, raise its quota, or use a lower --rate"
)

// room stops a writer short of etcd's quota. Reaching it raises an alarm, under
// which etcd takes no writes from anybody, a cluster that shares it included.
type room struct {
	client *clientv3.Client
	// status is etcd's answer at askedAt, or nil if it gave none. recent has the writes that it may not include.
	status  *pb.StatusResponse
	askedAt time.Time
	recent  []recentWrite
}

type recentWrite struct {
	at    time.Time
	bytes int64
}

// await returns once etcd has room for a batch and a twentieth of its quota besides.
func (r *room) await(ctx context.Context, bytes int64) error {
	deadline := time.Now().Add(roomTimeout)
	return wait.PollUntilContextCancel(ctx, statusInterval, true, func(ctx context.Context) (bool, error) {
		if time.Since(r.askedAt) >= statusInterval {
			r.askStatus(ctx)
		}
		size, quota, coming := r.status.GetDbSize(), r.status.GetDbSizeQuota(), bytes
		for _, w := range r.recent {
			coming += w.bytes
		}
		// etcd tells its quota since 3.6, and not to every user. It enforces it all the same.
		// Pages are not filled to the brim, so a value may take twice its size.
		if quota <= 0 || size+2*coming <= quota-quota/20 {
			r.recent = append(r.recent, recentWrite{time.Now(), bytes})
			return true, ctx.Err()
		}
		if len(r.recent) == 0 && time.Now().After(deadline) {
			return false, fmt.Errorf("etcd is nearly full (%d of %d MiB), %s", size>>20, quota>>20, makeRoom)
		}
		return false, nil
	})
}

// askStatus reads etcd's size, and forgets the writes that this size includes.
func (r *room) askStatus(ctx context.Context) {
	r.recent = slices.DeleteFunc(r.recent, func(w recentWrite) bool { return time.Since(w.at) > sizeLag })
	ctx, cancel := context.WithTimeout(ctx, roomTimeout)
	defer cancel()
	r.askedAt = time.Now()
	r.status, _ = pb.NewMaintenanceClient(r.client.ActiveConnection()).Status(ctx, &pb.StatusRequest{})
}
