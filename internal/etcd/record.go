package etcd

import (
	"context"
	"encoding/json"
	"reflect"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// ParseRecord reads a key that holds JSON. A key that is absent or damaged gives an empty record.
func ParseRecord[T any](kv *mvccpb.KeyValue) T {
	var record, empty T
	if kv == nil || json.Unmarshal(kv.Value, &record) != nil {
		return empty
	}
	return record
}

// UpdateRecord edits the record at a key and returns it. It writes only if the edit
// changes the record, and repeats the edit if another writer came first.
func UpdateRecord[T any](ctx context.Context, client *clientv3.Client, key string, edit func(*T)) (record T, _ error) {
	kv, err := Lookup(ctx, NewSource(client), key)
	for done := false; err == nil && !done; {
		record = ParseRecord[T](kv)
		if edit(&record); reflect.DeepEqual(record, ParseRecord[T](kv)) {
			break
		}
		var value []byte
		if value, err = json.Marshal(record); err == nil {
			done, kv, err = DoIfUnchanged(ctx, client, kv.GetModRevision(), clientv3.OpPut(key, string(value)))
		}
	}
	return record, err
}
