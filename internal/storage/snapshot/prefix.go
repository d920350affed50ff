package snapshot

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apiserver/pkg/storage/storagebackend"

	"github.com/strata/strata/internal/storage"
	"github.com/strata/strata/internal/storage/embedded"
)

// A batch stays within etcd's default limits on a request.
const (
	batchLen   = 100
	batchBytes = 1 << 20
)

// streamPrefix copies the keys under the prefix to an etcd of its own, and writes a snapshot of that.
func (o Origin) streamPrefix(ctx context.Context, w io.Writer) (int64, error) {
	dir, err := os.MkdirTemp("", "snapshot-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	folder, err := embedded.Open(dir)
	if err != nil {
		return 0, err
	}
	defer func() { _ = folder.Close() }()
	etcd, err := folder.StartEtcd(ctx, embedded.MaxQuota, slog.New(slog.DiscardHandler))
	if err != nil {
		return 0, err
	}
	defer etcd.Close()
	scratch, err := storage.Dial(ctx, storagebackend.TransportConfig{ServerList: []string{etcd.Endpoint()}}, o.Prefix)
	if err != nil {
		return 0, err
	}
	defer func() { _ = scratch.Close() }()
	if err := o.copyPrefix(ctx, scratch); err != nil {
		return 0, fmt.Errorf("copying the keys by way of %q: %w", dir, err)
	}
	return stream(ctx, scratch, w)
}

func (o Origin) copyPrefix(ctx context.Context, to *clientv3.Client) error {
	var batch []clientv3.Op
	size := 0
	flush := func() error {
		_, err := to.Txn(ctx).Then(batch...).Commit()
		batch, size = nil, 0
		return err
	}
	root := o.Prefix.Root()
	err := storage.EtcdSource(o.Client).Scan(ctx, root, clientv3.GetPrefixRangeEnd(root), func(page storage.Page) error {
		for _, kv := range page.KVs {
			// Without its lease, a server's record or a lock would never end.
			if kv.Lease != 0 {
				continue
			}
			if len(batch) == batchLen || size+len(kv.Value) > batchBytes {
				if err := flush(); err != nil {
					return err
				}
			}
			batch, size = append(batch, clientv3.OpPut(string(kv.Key), string(kv.Value))), size+len(kv.Key)+len(kv.Value)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}
