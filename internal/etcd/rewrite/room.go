package rewrite

import (
	"context"
	"fmt"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// The size that etcd reports lags behind its writes by up to sizeLag.
	sizeLag = 300 * time.Millisecond
	// roomTimeout gives an etcd that reclaims space by itself the time to do so.
	roomTimeout = 3 * time.Second

	makeRoom = "as it keeps each old value until it compacts: compact and defragment it, raise its quota, or use a lower --rate"
)

// room stops a writer short of etcd's quota. Reaching it raises an alarm, under
// which etcd takes no writes from anybody, a cluster that shares it included.
type room struct {
	client *clientv3.Client
	recent []recentWrite
}

type recentWrite struct {
	at    time.Time
	bytes int64
}

// await returns once etcd has room for a batch and a twentieth of its quota besides.
func (r *room) await(ctx context.Context, bytes int64) error {
	maintenance := pb.NewMaintenanceClient(r.client.ActiveConnection())
	for deadline := time.Now().Add(roomTimeout); ; {
		r.recent = slices.DeleteFunc(r.recent, func(w recentWrite) bool { return time.Since(w.at) > sizeLag })
		attempt, cancel := context.WithTimeout(ctx, roomTimeout)
		status, err := maintenance.Status(attempt, &pb.StatusRequest{})
		cancel()
		// etcd tells its quota since 3.6, and not to every user. It enforces it all the same.
		if err != nil || status.DbSizeQuota <= 0 {
			return ctx.Err()
		}
		coming := bytes
		for _, w := range r.recent {
			coming += w.bytes
		}
		// Pages are not filled to the brim, so a value may take twice its size.
		if status.DbSize+2*coming <= status.DbSizeQuota-status.DbSizeQuota/20 {
			r.recent = append(r.recent, recentWrite{time.Now(), bytes})
			return nil
		}
		if len(r.recent) == 0 && time.Now().After(deadline) {
			return fmt.Errorf("etcd is nearly full (%d of %d MiB), %s", status.DbSize>>20, status.DbSizeQuota>>20, makeRoom)
		}
		time.Sleep(sizeLag / 3)
	}
}
