// Package quarantine moves stored values aside and back, with their bytes intact.
//
// A move copies the value and then deletes the original, because the two keys may be in different
// etcds. If it is killed in between, both keys hold the value, and running it again finishes it.
package quarantine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/support/printable"
)

// ErrReadable is why Add needs force.
var ErrReadable = errors.New("to the cluster, quarantining it deletes the object, and its dependents may be collected; add --force to do that")

// ErrTaken is why Add and Copy may fail.
var ErrTaken = errors.New("is in quarantine, and is never overwritten")

// location is a key in one etcd.
type location struct {
	client *clientv3.Client
	key    string
}

func (l location) read(ctx context.Context) (*mvccpb.KeyValue, error) {
	return etcd.Lookup(ctx, etcd.NewSource(l.client), l.key)
}

// create writes a value unless the key has another. It reports whether the key now holds that value.
// It also writes a value that is there already, so that a move the other way cannot go on to delete it.
func (l location) create(ctx context.Context, value []byte) (bool, error) {
	created, current, err := etcd.DoIfUnchanged(ctx, l.client, 0, clientv3.OpPut(l.key, string(value)))
	for err == nil && !created && (current == nil || bytes.Equal(current.Value, value)) {
		created, current, err = etcd.DoIfUnchanged(ctx, l.client, current.GetModRevision(), clientv3.OpPut(l.key, string(value)))
	}
	if errors.Is(err, rpctypes.ErrNoSpace) {
		return false, errors.New("etcd is out of space, so nothing was moved: delete objects or raise its quota first")
	} else if err != nil {
		return false, fmt.Errorf("writing to etcd: %w", err)
	}
	return created, nil
}

// remove deletes the key unless it has been written since kv was read. It reports whether the key is now gone.
func (l location) remove(ctx context.Context, kv *mvccpb.KeyValue) (bool, error) {
	_, current, err := etcd.DoIfUnchanged(ctx, l.client, kv.ModRevision, clientv3.OpDelete(l.key))
	if err != nil {
		return false, fmt.Errorf("writing to etcd: %w", err)
	}
	return current == nil, nil
}

// entry is an object's own key, and the key that holds its value in quarantine.
type entry struct {
	etcd.Resource
	object, aside location
	program       string
}

func locate(live etcd.Live, key string) (entry, error) {
	var prefixes []string
	for _, k := range live.Catalog.Kinds {
		r := live.Resource(k)
		if name, ok := strings.CutPrefix(key, r.Objects); ok {
			return entry{r, location{live.For(k).Client, key}, location{live.Clients.Main, r.Quarantine + name}, live.Catalog.Name}, nil
		}
		prefixes = append(prefixes, r.Objects)
	}
	return entry{}, fmt.Errorf("%s is not the key of an object: give a whole key as '%s storage status' prints it, under %s",
		printable.Word(key), live.Catalog.Name, strings.Join(prefixes, " or "))
}

// Add moves a value aside. Without force it refuses one that this build or a live server can read.
func Add(ctx context.Context, live etcd.Live, key string, force bool) error {
	e, err := locate(live, key)
	if err != nil {
		return err
	}
	kv, err := e.object.read(ctx)
	earlier, earlierErr := e.aside.read(ctx)
	switch err = cmp.Or(err, earlierErr); {
	case err != nil:
	case kv == nil && earlier != nil:
		err = fmt.Errorf("%s is in quarantine already", printable.Word(key))
	case kv == nil:
		err = fmt.Errorf("missing: etcd has no key %s", printable.Word(key))
	case !force:
		err = refuseReadable(ctx, live, e.Resource, e.Read(ctx, kv))
	}
	if err != nil {
		return err
	}
	if err := Copy(ctx, live, kv); err != nil {
		return err
	}
	if gone, err := e.object.remove(ctx, kv); gone || err != nil {
		return err
	}
	return cmp.Or(Discard(ctx, live, key), errors.New("the key was written meanwhile, so nothing was moved: look at it again"))
}

// Copy keeps a value that is about to be replaced. It is safe to repeat.
func Copy(ctx context.Context, live etcd.Live, kv *mvccpb.KeyValue) error {
	e, err := locate(live, string(kv.Key))
	if err != nil {
		return err
	}
	if kept, err := e.aside.create(ctx, kv.Value); kept || err != nil {
		return err
	}
	return fmt.Errorf("an earlier value of %s %w: remove it first with '%s storage discard'", printable.Word(e.object.key), ErrTaken, e.program)
}

// Release moves a value back from quarantine, and returns it as it now reads.
func Release(ctx context.Context, live etcd.Live, key string) (etcd.Value, error) {
	e, kv, err := find(ctx, live, key)
	if err != nil {
		return etcd.Value{}, err
	}
	if back, err := e.object.create(ctx, kv.Value); !back {
		return etcd.Value{}, cmp.Or(err, fmt.Errorf("%s exists again, and is never overwritten: delete that object first, or leave the old value in quarantine", printable.Word(key)))
	}
	_, err = e.aside.remove(ctx, kv)
	return e.Read(ctx, &mvccpb.KeyValue{Key: []byte(key), Value: kv.Value}), err
}

// Discard deletes a value in quarantine for good.
func Discard(ctx context.Context, live etcd.Live, key string) error {
	e, kv, err := find(ctx, live, key)
	if err == nil {
		_, err = e.aside.remove(ctx, kv)
	}
	return err
}

// find returns the value that an object's key has in quarantine, or an error if it has none.
func find(ctx context.Context, live etcd.Live, key string) (e entry, kv *mvccpb.KeyValue, err error) {
	if e, err = locate(live, key); err != nil {
		return e, nil, err
	}
	if kv, err = e.aside.read(ctx); kv == nil && err == nil {
		err = fmt.Errorf("%s is not in quarantine: '%s storage status' lists what is", printable.Word(key), e.program)
	}
	return e, kv, err
}
