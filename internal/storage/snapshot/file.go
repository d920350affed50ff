package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"google.golang.org/protobuf/proto"

	"github.com/strata/strata/internal/storage"
)

const pageBytes = 4 << 20

// File is a snapshot that is open for reading. It is never written to.
type File struct {
	db *bolt.DB
	tx *bolt.Tx
	// history holds every kept version of every key, by revision.
	history *bolt.Bucket
	// keys are those that exist at the last revision, in order, and latest
	// holds their places in history.
	keys   []string
	latest map[string][]byte
	// revision is that of the last write.
	revision int64
}

var _ storage.Source = (*File)(nil)

// Open checks a snapshot and indexes its keys.
func Open(path string) (*File, error) {
	f := &File{latest: map[string][]byte{}}
	if err := f.open(path); err != nil {
		f.Close()
		return nil, fmt.Errorf("the snapshot %q cannot be used: %w", path, err)
	}
	return f, nil
}

// OpenStream is Open for a snapshot that is piped in.
func OpenStream(r io.Reader) (f *File, err error) {
	err = withSpooled(r, func(path string) (err error) {
		f, err = Open(path)
		return err
	})
	return f, err
}

func (f *File) open(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	if err := errors.Join(verify(file), file.Close()); err != nil {
		return err
	}
	if f.db, err = bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: time.Second}); err != nil {
		return err
	}
	if f.tx, err = f.db.Begin(false); err != nil {
		return err
	}
	if f.history = f.tx.Bucket(schema.Key.Name()); f.history == nil {
		return errors.New("it is a database, but not etcd's")
	}
	err = f.history.ForEach(func(revision, entry []byte) error {
		var kv mvccpb.KeyValue
		if err := proto.Unmarshal(entry, &kv); err != nil {
			return err
		}
		f.revision = mvcc.BytesToRev(revision).Main
		if mvcc.IsTombstone(revision) {
			delete(f.latest, string(kv.Key))
		} else {
			f.latest[string(kv.Key)] = revision
		}
		return nil
	})
	f.keys = slices.Sorted(maps.Keys(f.latest))
	return err
}

// Scan implements storage.Source.
func (f *File) Scan(ctx context.Context, start, end string, visit func(storage.Page) error) error {
	first, _ := slices.BinarySearch(f.keys, start)
	last, _ := slices.BinarySearch(f.keys, end)
	for keys := f.keys[first:last]; len(keys) > 0 && ctx.Err() == nil; {
		var page storage.Page
		for size := 0; len(keys) > 0 && size < pageBytes; keys = keys[1:] {
			kv := &mvccpb.KeyValue{}
			if err := proto.Unmarshal(f.history.Get(f.latest[keys[0]]), kv); err != nil {
				return err
			}
			page.KVs, size = append(page.KVs, kv), size+len(kv.Key)+len(kv.Value)
		}
		page.Remaining = int64(len(keys))
		if err := visit(page); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// Close releases the file.
func (f *File) Close() {
	if f.tx != nil {
		_ = f.tx.Rollback()
	}
	if f.db != nil {
		_ = f.db.Close()
	}
}
