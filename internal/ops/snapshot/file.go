package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/strata/strata/internal/etcd"
)

const pageBytes = 4 << 20

// File is a snapshot that is open for reading. It is never written to.
type File struct {
	// A standard snapshot has db and tx, and an extract has mapped.
	db     *bolt.DB
	tx     *bolt.Tx
	mapped []byte
	// entries are the keys that exist at the last revision, in order.
	entries []entry
	// revision is that of a standard snapshot's last write.
	revision int64
}

// entry is an encoded mvccpb.KeyValue in the mapped file, so an index of a million
// keys takes little memory. That of a deletion has a key and nothing else.
type entry []byte

// split returns the key, which is the first field, and the rest. The key is nil if there is none.
func (e entry) split() (key, rest []byte) {
	number, wireType, tag := protowire.ConsumeTag(e)
	if number != 1 || wireType != protowire.BytesType {
		return nil, nil
	}
	key, size := protowire.ConsumeBytes(e[tag:])
	return key, e[tag+max(size, 0):]
}

func (e entry) key() []byte {
	key, _ := e.split()
	return key
}

// wellFormed is what decoding would check, without the copy of the value.
func wellFormed(fields []byte) bool {
	for len(fields) > 0 {
		_, _, size := protowire.ConsumeField(fields)
		if size < 0 {
			return false
		}
		fields = fields[size:]
	}
	return true
}

var _ etcd.Source = (*File)(nil)

// Open checks a snapshot and indexes its keys.
func Open(path string) (*File, error) {
	f := &File{}
	if err := f.open(path); err != nil {
		f.Close()
		return nil, fmt.Errorf("the snapshot %q cannot be used: %w", path, err)
	}
	return f, nil
}

// OpenStream is Open for a snapshot that is piped in.
func OpenStream(r io.Reader) (f *File, err error) {
	err = withSpooled(copyOf(r), func(path string) (err error) {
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
	defer func() { _ = file.Close() }()
	if err := verify(file); err != nil {
		return err
	}
	if isExtract(file) {
		return f.openExtract(file)
	}
	if f.db, err = bolt.Open(path, 0, &bolt.Options{ReadOnly: true, Timeout: time.Second}); err != nil {
		return err
	}
	if f.tx, err = f.db.Begin(false); err != nil {
		return err
	}
	history := f.tx.Bucket(schema.Key.Name())
	if history == nil {
		return errors.New("it is a database, but not etcd's")
	}
	return f.index(history)
}

// index reads every kept version of every key, which etcd orders by revision.
func (f *File) index(history *bolt.Bucket) error {
	f.entries = make([]entry, 0, history.Stats().KeyN)
	err := history.ForEach(func(revision, encoded []byte) error {
		// A restore raises the revision with one that is empty.
		if f.revision = mvcc.BytesToRev(revision).Main; len(encoded) == 0 {
			return nil
		}
		key, rest := entry(encoded).split()
		if key == nil || !wellFormed(rest) || len(rest) == 0 && !mvcc.IsTombstone(revision) {
			return fmt.Errorf("its revision %d is damaged", f.revision)
		}
		if mvcc.IsTombstone(revision) {
			encoded = encoded[:len(encoded)-len(rest)]
		}
		f.entries = append(f.entries, encoded)
		return nil
	})
	slices.SortStableFunc(f.entries, func(a, b entry) int { return bytes.Compare(a.key(), b.key()) })
	latest := f.entries[:0]
	for i, e := range f.entries {
		if key, rest := e.split(); len(rest) > 0 && (i+1 == len(f.entries) || !bytes.Equal(key, f.entries[i+1].key())) {
			latest = append(latest, e)
		}
	}
	f.entries = latest
	return err
}

// place returns the index of the first entry that is not before key.
func (f *File) place(key string) int {
	i, _ := slices.BinarySearchFunc(f.entries, []byte(key), func(e entry, key []byte) int { return bytes.Compare(e.key(), key) })
	return i
}

// Scan implements etcd.Source.
func (f *File) Scan(ctx context.Context, start, end string, visit func(etcd.Page) error) error {
	for keys := f.entries[f.place(start):f.place(end)]; len(keys) > 0 && ctx.Err() == nil; {
		var page etcd.Page
		for size := 0; len(keys) > 0 && size < pageBytes; keys = keys[1:] {
			kv := &mvccpb.KeyValue{}
			if err := proto.Unmarshal(keys[0], kv); err != nil {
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
	if f.mapped != nil {
		_ = unix.Munmap(f.mapped)
		f.mapped = nil
	}
}
