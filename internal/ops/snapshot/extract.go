package snapshot

import (
	"bufio"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"os"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"k8s.io/apiserver/pkg/storage/storagebackend"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/embedded"
	"github.com/strata/strata/internal/etcd/layout"
)

// extractHeader begins an extract, which is a snapshot of one API's keys. Then come the keys
// in order, each an mvccpb.KeyValue after its length, and last the SHA-256 of all before it.
//
// It is deliberately no etcd database: etcdutl would otherwise replace a whole shared etcd with it.
const extractHeader = "Strata snapshot, format 1. It has the keys of one API: use 'storage recover' or 'storage restore', not etcdutl.\n"

func isExtract(file *os.File) bool {
	header := make([]byte, len(extractHeader))
	_, err := file.ReadAt(header, 0)
	return err == nil && string(header) == extractHeader
}

// writeExtract returns the size of what it wrote.
func (s *scope) writeExtract(ctx context.Context, w io.Writer) (int64, error) {
	hash := sha256.New()
	out := bufio.NewWriterSize(io.MultiWriter(w, hash), pageBytes)
	size, _ := out.WriteString(extractHeader)
	err := s.each(ctx, func(kv *mvccpb.KeyValue) error {
		// Without its lease, a server's record or a lock would never end.
		if kv.Lease != 0 {
			return nil
		}
		encoded, err := proto.Marshal(kv)
		if err != nil {
			return err
		}
		n, err := out.Write(protowire.AppendBytes(nil, encoded))
		size += n
		return err
	})
	if err == nil {
		err = out.Flush()
	}
	if err == nil {
		_, err = w.Write(hash.Sum(nil))
	}
	if err != nil {
		return 0, fmt.Errorf("the snapshot broke off: %w", err)
	}
	return int64(size + sha256.Size), nil
}

// openExtract maps and indexes an extract whose checksum is right.
func (f *File) openExtract(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if f.mapped, err = unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED); err != nil {
		return err
	}
	var previous []byte
	for rest := f.mapped[len(extractHeader) : len(f.mapped)-sha256.Size]; len(rest) > 0; {
		encoded, size := protowire.ConsumeBytes(rest)
		key, fields := entry(encoded).split()
		if size < 0 || !wellFormed(fields) || string(key) <= string(previous) {
			return fmt.Errorf("its entry %d is damaged", len(f.entries)+1)
		}
		f.entries, previous, rest = append(f.entries, encoded), key, rest[size:]
	}
	return nil
}

// A batch stays within etcd's default limits on a request.
const (
	batchLen   = 100
	batchBytes = 1 << 20
)

// writeStandard copies the keys to an etcd of its own, and writes a standard snapshot of that.
func (f *File) writeStandard(ctx context.Context, w io.Writer) error {
	dir, err := os.MkdirTemp("", "snapshot-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	folder, err := embedded.Open(dir)
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	running, err := folder.StartEtcd(ctx, embedded.MaxQuota, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer running.Close()
	scratch, err := etcd.Dial(ctx, storagebackend.TransportConfig{ServerList: []string{running.Endpoint()}}, layout.DefaultPrefix)
	if err != nil {
		return err
	}
	defer func() { _ = scratch.Close() }()
	if err := f.copyTo(ctx, scratch); err != nil {
		return fmt.Errorf("copying the keys by way of %q: %w", dir, err)
	}
	_, err = stream(ctx, scratch, w)
	return err
}

func (f *File) copyTo(ctx context.Context, to *clientv3.Client) error {
	var batch []clientv3.Op
	size := 0
	flush := func() error {
		_, err := to.Txn(ctx).Then(batch...).Commit()
		batch, size = nil, 0
		return err
	}
	for _, e := range f.entries {
		if len(batch) == batchLen || size+len(e) > batchBytes {
			if err := flush(); err != nil {
				return err
			}
		}
		kv := &mvccpb.KeyValue{}
		if err := proto.Unmarshal(e, kv); err != nil {
			return err
		}
		batch, size = append(batch, clientv3.OpPut(string(kv.Key), string(kv.Value))), size+len(e)
	}
	return flush()
}
