package etcd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/internal/support/printable"
)

// ErrReadable is why Quarantine needs force.
var ErrReadable = errors.New("to the cluster, quarantining it deletes the object, and its dependents may be collected; add --force to do that")

// ErrQuarantineTaken is why CopyToQuarantine may fail.
var ErrQuarantineTaken = errors.New("an earlier value of this key is in quarantine, and is never overwritten")

// place is an object's key and the key that holds its value in quarantine.
type place struct {
	Resource
	key, aside string
}

func (l Live) locate(key string) (place, error) {
	var prefixes []string
	for _, k := range l.Catalog.Kinds {
		r := l.Resource(k)
		if name, ok := strings.CutPrefix(key, r.Objects); ok {
			return place{Resource: r, key: key, aside: r.Quarantine + name}, nil
		}
		prefixes = append(prefixes, r.Objects)
	}
	return place{}, fmt.Errorf("%s is not the key of an object: give a whole key as '%s storage status' prints it, under %s",
		printable.Word(key), l.Catalog.Name, strings.Join(prefixes, " or "))
}

// PeekQuarantined is Peek for a value in quarantine. Its Key is the original one.
func (r Resource) PeekQuarantined(ctx context.Context, kv *mvccpb.KeyValue) Value {
	return r.Peek(ctx, &mvccpb.KeyValue{Key: []byte(r.Objects + string(kv.Key[len(r.Quarantine):])), Value: kv.Value})
}

// Quarantine moves a value aside. Without force it refuses one that this build
// or a live server can read.
func (l Live) Quarantine(ctx context.Context, key string, force bool) error {
	p, err := l.locate(key)
	if err != nil {
		return err
	}
	kv, taken, err := l.pair(ctx, p.key, p.aside)
	switch {
	case err != nil:
		return err
	case kv == nil && taken:
		return fmt.Errorf("%s is in quarantine already", printable.Word(key))
	case kv == nil:
		return fmt.Errorf("missing: etcd has no key %s", printable.Word(key))
	case taken:
		return fmt.Errorf("an earlier value of %s is in quarantine, and is never overwritten: remove it first with '%s storage discard'", printable.Word(key), l.Catalog.Name)
	}
	if !force {
		if err := l.refuseReadable(ctx, p.Resource, p.Read(ctx, kv)); err != nil {
			return err
		}
	}
	return l.move(ctx, kv, p.aside)
}

func (l Live) refuseReadable(ctx context.Context, r Resource, v Value) error {
	if v.Err == nil {
		return fmt.Errorf("%s is readable: %w", printable.Word(v.Key), ErrReadable)
	}
	if v.Unconvertible() {
		return fmt.Errorf("%s is intact, and needs a build that can convert it (%v): %w", printable.Word(v.Key), v.Err, ErrReadable)
	}
	reader, err := l.ReaderOf(ctx, r, v)
	if err == nil && reader == "" && v.Encrypted() && !r.Keyring.Configured {
		var recorded encryption.Key
		if recorded, err = l.RecordedKey(ctx, r); recorded != encryption.Identity {
			return fmt.Errorf("%s is encrypted, and may be intact, so give the servers' --encryption-provider-config: %w", printable.Word(v.Key), ErrReadable)
		}
	}
	if reader != "" {
		return fmt.Errorf("%s is unreadable here (%v), but the server %s has what it takes to read it: %w",
			printable.Word(v.Key), v.Err, printable.String(reader), ErrReadable)
	}
	return err
}

// ReaderOf names a live server that has the key or the version for want of which a value is unreadable here.
func (l Live) ReaderOf(ctx context.Context, r Resource, v Value) (id string, err error) {
	servers, _, err := l.Servers.List(ctx)
	if err != nil {
		return "", err
	}
	_, unknownVersion := errors.AsType[*stored.UnknownVersionError](v.Err)
	for _, server := range servers {
		theirs := server.Resources[r.Name()]
		hasOtherKey := slices.ContainsFunc(theirs.ReadKeys, func(key encryption.Key) bool {
			return key.Name == v.KeyName && !slices.Contains(r.Keyring.Keys, key)
		})
		if hasOtherKey || (unknownVersion && slices.Contains(theirs.DecodableVersions, v.Version)) {
			return server.ID, nil
		}
	}
	return "", nil
}

// CopyToQuarantine keeps a value that is about to be replaced. It is safe to repeat.
func (l Live) CopyToQuarantine(ctx context.Context, kv *mvccpb.KeyValue) error {
	p, err := l.locate(string(kv.Key))
	if err != nil {
		return err
	}
	response, err := Retry(ctx, func(ctx context.Context) (*clientv3.TxnResponse, error) {
		return l.Client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(p.aside), "=", 0)).
			Then(clientv3.OpPut(p.aside, string(kv.Value))).Else(clientv3.OpGet(p.aside)).Commit()
	})
	if err != nil {
		return fmt.Errorf("writing to etcd: %w", err)
	}
	if !response.Succeeded && !bytes.Equal(response.Responses[0].GetResponseRange().Kvs[0].Value, kv.Value) {
		return fmt.Errorf("%w: remove it first with '%s storage discard'", ErrQuarantineTaken, l.Catalog.Name)
	}
	return nil
}

// Release moves a value back from quarantine, and returns it as it now reads.
func (l Live) Release(ctx context.Context, key string) (Value, error) {
	p, err := l.locate(key)
	if err != nil {
		return Value{}, err
	}
	kv, taken, err := l.pair(ctx, p.aside, p.key)
	switch {
	case err != nil:
		return Value{}, err
	case kv == nil:
		return Value{}, l.notQuarantined(key)
	case taken:
		return Value{}, fmt.Errorf("%s exists again, and is never overwritten: delete that object first, or leave the old value in quarantine", printable.Word(key))
	}
	return p.Read(ctx, &mvccpb.KeyValue{Key: []byte(key), Value: kv.Value}), l.move(ctx, kv, key)
}

// Discard deletes a value in quarantine for good.
func (l Live) Discard(ctx context.Context, key string) error {
	p, err := l.locate(key)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	response, err := l.Client.Delete(ctx, p.aside)
	if err == nil && response.Deleted == 0 {
		return l.notQuarantined(key)
	}
	return err
}

func (l Live) notQuarantined(key string) error {
	return fmt.Errorf("%s is not in quarantine: '%s storage status' lists what is", printable.Word(key), l.Catalog.Name)
}

// pair returns the value at from, if any, and whether there is one at to.
func (l Live) pair(ctx context.Context, from, to string) (kv *mvccpb.KeyValue, taken bool, err error) {
	response, err := Retry(ctx, func(ctx context.Context) (*clientv3.TxnResponse, error) {
		return l.Client.Txn(ctx).Then(clientv3.OpGet(from), clientv3.OpGet(to, clientv3.WithCountOnly())).Commit()
	})
	if err != nil {
		return nil, false, fmt.Errorf("reading from etcd: %w", err)
	}
	if kvs := response.Responses[0].GetResponseRange().Kvs; len(kvs) > 0 {
		kv = kvs[0]
	}
	return kv, response.Responses[1].GetResponseRange().Count > 0, nil
}

// move gives a value another key in one step, unless either key has changed.
func (l Live) move(ctx context.Context, kv *mvccpb.KeyValue, to string) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	from := string(kv.Key)
	response, err := l.Client.Txn(ctx).
		If(clientv3.Compare(clientv3.ModRevision(from), "=", kv.ModRevision), clientv3.Compare(clientv3.CreateRevision(to), "=", 0)).
		Then(clientv3.OpPut(to, string(kv.Value)), clientv3.OpDelete(from)).
		Commit()
	if errors.Is(err, rpctypes.ErrNoSpace) {
		return errors.New("etcd is out of space, so nothing was moved: delete objects or raise its quota first")
	}
	if err != nil {
		return fmt.Errorf("writing to etcd: %w", err)
	}
	if !response.Succeeded {
		return errors.New("the key was written meanwhile, so nothing was moved: look at it again")
	}
	return nil
}
