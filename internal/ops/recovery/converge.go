package recovery

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/client-go/util/workqueue"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/rewrite"
)

const (
	// chunkLen keys are read in one transaction, and so bound the memory in use.
	chunkLen = 100
	// maxAttempts ends the race with a client that keeps writing one object.
	maxAttempts = 20
)

// converge brings some keys to what the snapshot and the options ask for. A key
// that is written meanwhile is looked at again.
func (r *recovery) converge(ctx context.Context, p *part, keys []string, done func(n int)) error {
	for chunk := range slices.Chunk(keys, chunkLen) {
		left := chunk
		for attempt := 0; len(left) > 0 && attempt < maxAttempts; attempt++ {
			plans, err := r.planAll(ctx, p, left)
			if err != nil {
				return err
			}
			if left, err = r.carryOut(ctx, p, plans); err != nil {
				return err
			}
		}
		for _, key := range left {
			p.Skipped = append(p.Skipped, etcd.NewFinding(key, "it changes faster than it can be replaced: stop what writes it, and recover again"))
		}
		done(len(chunk))
	}
	return nil
}

func (r *recovery) planAll(ctx context.Context, p *part, keys []string) ([]plan, error) {
	saved, current, gets := make([]*mvccpb.KeyValue, len(keys)), make([]*mvccpb.KeyValue, len(keys)), make([]clientv3.Op, len(keys))
	for i, key := range keys {
		var err error
		if saved[i], err = etcd.Lookup(ctx, r.snapshot.Source, key); err != nil {
			return nil, err
		}
		gets[i] = clientv3.OpGet(key)
	}
	response, err := etcd.Retry(ctx, func(ctx context.Context) (*clientv3.TxnResponse, error) {
		return p.client.Txn(ctx).Then(gets...).Commit()
	})
	if err != nil {
		return nil, fmt.Errorf("reading from etcd: %w", err)
	}
	plans := make([]plan, len(keys))
	workqueue.ParallelizeUntil(ctx, runtime.GOMAXPROCS(0), len(keys), func(i int) {
		if kvs := response.Responses[i].GetResponseRange().Kvs; len(kvs) > 0 {
			current[i] = kvs[0]
		}
		plans[i] = r.plan(ctx, p, keys[i], saved[i], current[i])
	})
	for i := range plans {
		if plans[i].unreadable != nil && plans[i].count != nil {
			if err := r.keepUnreadable(ctx, p, &plans[i], current[i]); err != nil {
				return nil, err
			}
		}
	}
	return plans, ctx.Err()
}

// carryOut makes and counts the planned changes, and returns the keys that had changed meanwhile.
func (r *recovery) carryOut(ctx context.Context, p *part, plans []plan) (changed []string, err error) {
	if !r.DryRun {
		var deletions, changes []*rewrite.Change
		for i, next := range plans {
			if next.count == nil {
				continue
			}
			// If the deletion loses a race, the key exists and the creation fails too.
			if next.anotherObject {
				deletions = append(deletions, &rewrite.Change{Key: next.Key, Revision: next.Revision})
				plans[i].Revision = 0
			}
			changes = append(changes, &plans[i].Change)
		}
		for _, step := range [][]*rewrite.Change{deletions, changes} {
			if err := p.Write(ctx, step, func([]*rewrite.Change) {}); err != nil {
				return nil, err
			}
		}
	}
	for _, next := range plans {
		switch {
		case next.differs:
			p.Differing++
		case next.skipped+next.Refused != "":
			p.Skipped = append(p.Skipped, etcd.NewFinding(next.Key, next.skipped+next.Refused))
		case next.count == nil:
		case r.DryRun:
			*next.count++
		case next.WrittenAt == 0:
			changed = append(changed, next.Key)
		default:
			*next.count++
			if err := warnOfAbsentOwners(ctx, p, next.Key, next.owners); err != nil {
				return nil, err
			}
		}
	}
	return changed, nil
}
