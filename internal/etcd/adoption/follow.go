package adoption

import (
	"context"
	"errors"
	"strconv"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// acknowledgementTTL is how long a server's answer is kept. Each run asks anew.
const acknowledgementTTL = 10 * time.Minute

// Follow reads the record, and returns with it a function that waits until it has changed or its context ends.
func (j Journal) Follow(ctx context.Context) (record Record, awaitChange func(context.Context) error, err error) {
	record, revision, err := j.read(ctx)
	return record, func(ctx context.Context) error {
		change := <-j.client.Watch(ctx, j.recordKey(), clientv3.WithRev(revision+1))
		switch {
		case ctx.Err() != nil || len(change.Events) > 0:
			return nil
		case change.Err() != nil:
			return change.Err()
		}
		return errWatchEnded
	}, err
}

var errWatchEnded = errors.New("etcd ended the watch")

// Acknowledge tells the adopt command that a server obeys a record.
func (j Journal) Acknowledge(ctx context.Context, server string, record Record) error {
	lease, err := j.client.Grant(ctx, int64(acknowledgementTTL/time.Second))
	if err == nil {
		_, err = j.client.Put(ctx, j.seenKey(server), strconv.FormatInt(record.Revision, 10), clientv3.WithLease(lease.ID))
	}
	return err
}
