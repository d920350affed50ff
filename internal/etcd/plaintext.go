package etcd

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/support/printable"
)

// RecordedKey returns the encryption key that the resource's last writer used.
// It is the identity if etcd has no record of one.
//
// The record makes a forgotten flag known even while the resource has no
// objects, or too many to look at before the first write.
func (l Live) RecordedKey(ctx context.Context, r Resource) (encryption.Key, error) {
	kv, err := Lookup(ctx, l.Source, l.Prefix.WriteKey(r.Kind.GroupResource()))
	if kv == nil {
		return encryption.Identity, err
	}
	return ParseRecordedKey(kv.Value), nil
}

// ParseRecordedKey reads such a record. A damaged one still shows that the resource was encrypted.
func ParseRecordedKey(record []byte) (key encryption.Key) {
	if err := json.Unmarshal(record, &key); err != nil || key.Name == "" {
		return encryption.Key{Name: "(unknown)"}
	}
	return key
}

// RecordKey notes the key with which the resource's keyring writes. Only a
// configuration that names the resource changes the record.
func (l Live) RecordKey(ctx context.Context, r Resource) error {
	if !r.Keyring.Configured {
		return nil
	}
	if recorded, err := l.RecordedKey(ctx, r); err != nil || recorded == r.Keyring.WriteKey() {
		return err
	}
	_, err := UpdateRecord(ctx, l.Clients.Main, l.Prefix.WriteKey(r.Kind.GroupResource()), func(key *encryption.Key) { *key = r.Keyring.WriteKey() })
	if err != nil {
		return fmt.Errorf("recording the encryption key of %s in etcd: %w", r.Name(), err)
	}
	return nil
}

// CheckKeysGiven refuses to go on without a configuration for a resource that is recorded as encrypted.
func (l Live) CheckKeysGiven(ctx context.Context, r Resource) error {
	if r.Keyring.Configured {
		return nil
	}
	key, err := l.RecordedKey(ctx, r)
	if err != nil || key == encryption.Identity {
		return err
	}
	return r.plaintextError("it is encrypted with the key " + printable.String(key.Name))
}

// CheckNoDowngrade refuses to write plain text beside a value whose encryption key the keyring lacks.
func (r Resource) CheckNoDowngrade(key string, value []byte) error {
	if r.Keyring.WriteKey() != encryption.Identity {
		return nil
	}
	name := r.Keyring.KeyName(value)
	if name == "" || r.Keyring.Has(name) {
		return nil
	}
	return fmt.Errorf("%w. If that value is only damaged, move it aside with 'storage quarantine'",
		r.plaintextError(fmt.Sprintf("%s is encrypted with the key %s", printable.Word(key), printable.String(name))))
}

func (r Resource) plaintextError(evidence string) error {
	return fmt.Errorf("%s would be stored as plain text, but %s: give an --encryption-provider-config that has that key for this resource. "+
		"To switch encryption off, list the identity provider before the key, and migrate", r.Name(), evidence)
}
