package etcd

import (
	"context"
	"encoding/json"
	"reflect"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// ParseRecord reads a key that holds JSON. It takes one that is absent or damaged for an empty record.
func ParseRecord[T any](kv *mvccpb.KeyValue) T {
	var record, empty T
	if kv == nil || json.Unmarshal(kv.Value, &record) != nil {
		return empty
	}
	return record
}

// UpdateRecord edits the record at a key and returns it. It writes only if that
// changes the record, and edits it again if another writer came first.
func UpdateRecord[T any](ctx context.Context, live Live, key string, edit func(*T)) (T, error) {
	var empty T
	for {
		kv, err := Lookup(ctx, live.Source, key)
		if err != nil {
			return empty, err
		}
		record := ParseRecord[T](kv)
		if edit(&record); reflect.DeepEqual(record, ParseRecord[T](kv)) {
			return record, nil
		}
		value, err := json.Marshal(record)
		if err != nil {
			return empty, err
		}
		swap, err := Retry(ctx, func(ctx context.Context) (*clientv3.TxnResponse, error) {
			return live.Client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(key), "=", kv.GetModRevision())).
				Then(clientv3.OpPut(key, string(value))).Else(clientv3.OpGet(key)).Commit()
		})
		if err != nil {
			return empty, err
		}
		if swap.Succeeded {
			return record, nil
		}
	}
}
