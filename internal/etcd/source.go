// Package etcd reads and writes an API's keys directly, with no API server in between.
//
// A Source is anything that can be scanned: a running etcd, or a snapshot. A Store is one API's
// part of a Source, and a Resource is one kind's part of a Store. A Live is a Store that also takes writes.
//
// This package and those below it hold the mechanisms that servers and commands share.
// What an operator runs, and the reports that it prints, are in internal/ops.
package etcd

import (
	"context"
	"errors"
	"runtime"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/client-go/util/workqueue"
)

// Source is a store of keys and values: an etcd, or a snapshot of one.
type Source interface {
	// Scan visits the keys from start up to but not including end, in order
	// and in pages. It stops at visit's first error.
	Scan(ctx context.Context, start, end string, visit func(Page) error) error
}

// Page is some consecutive keys.
type Page struct {
	KVs []*mvccpb.KeyValue
	// Remaining counts the keys of the range that follow.
	Remaining int64
}

// ScanPrefix visits, in pages, the keys that have a prefix.
func ScanPrefix(ctx context.Context, source Source, prefix string, visit func(Page) error) error {
	return source.Scan(ctx, prefix, clientv3.GetPrefixRangeEnd(prefix), visit)
}

// EachKey visits, one at a time, the keys that have a prefix.
func EachKey(ctx context.Context, source Source, prefix string, visit func(*mvccpb.KeyValue) error) error {
	return ScanPrefix(ctx, source, prefix, func(page Page) error {
		for _, kv := range page.KVs {
			if err := visit(kv); err != nil {
				return err
			}
		}
		return nil
	})
}

// FindKey returns the first key that has a prefix and matches, or nil if there is none.
func FindKey(ctx context.Context, source Source, prefix string, matches func(*mvccpb.KeyValue) bool) (found *mvccpb.KeyValue, _ error) {
	errFound := errors.New("found")
	err := EachKey(ctx, source, prefix, func(kv *mvccpb.KeyValue) error {
		if !matches(kv) {
			return nil
		}
		found = kv
		return errFound
	})
	if found != nil {
		return found, nil
	}
	return nil, err
}

// HasKeys reports whether any key has one of the prefixes.
func HasKeys(ctx context.Context, source Source, prefixes ...string) (bool, error) {
	for _, prefix := range prefixes {
		if kv, err := FindKey(ctx, source, prefix, func(*mvccpb.KeyValue) bool { return true }); kv != nil || err != nil {
			return kv != nil, err
		}
	}
	return false, nil
}

// Lookup returns one key of a source, or nil if there is none.
func Lookup(ctx context.Context, source Source, key string) (found *mvccpb.KeyValue, err error) {
	err = source.Scan(ctx, key, key+"\x00", func(page Page) error {
		if len(page.KVs) > 0 {
			found = page.KVs[0]
		}
		return nil
	})
	return found, err
}

// Map applies f to a page's keys on every processor.
func Map[T any](ctx context.Context, kvs []*mvccpb.KeyValue, f func(context.Context, *mvccpb.KeyValue) T) ([]T, error) {
	results := make([]T, len(kvs))
	workqueue.ParallelizeUntil(ctx, runtime.GOMAXPROCS(0), len(kvs), func(i int) { results[i] = f(ctx, kvs[i]) }, workqueue.WithChunkSize(32))
	return results, ctx.Err()
}
