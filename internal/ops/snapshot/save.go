// Package snapshot saves, reads and restores snapshots. A standard one is etcd's
// bbolt database followed by its SHA-256. Of an etcd that others share it saves
// an extract, which has only one API's keys.
package snapshot

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/embedded"
	"github.com/strata/strata/internal/etcd/identity"
	"github.com/strata/strata/internal/etcd/kine"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/etcd/overrides"
	"github.com/strata/strata/internal/support/printable"
)

// hasChecksum tells from its size whether a file is whole pages and a checksum.
func hasChecksum(size int64) bool { return size > sha256.Size && size%512 == sha256.Size }

// draftMark follows the name of a file that is not whole yet.
const draftMark = ".part"

// Origin is the store to take snapshots of.
type Origin struct {
	Clients etcd.Clients
	Prefix  layout.Prefix
	// Resources are the API's, beside those that etcd has records of.
	Resources []schema.GroupResource
	// WholeEtcd asks for a standard snapshot, whoever else has keys in it.
	WholeEtcd bool
	// Force saves even a store that the servers refuse.
	Force bool
	// OnExtract is told why a snapshot will hold only the records and these resources.
	OnExtract func(reason string, resources []schema.GroupResource)
}

// These are the reasons why a store gives no standard snapshot.
const (
	noSnapshotsInKine = "kine has no snapshots of its own"
	severalEtcds      = "the API has objects in more than one etcd"
	needsRootRole     = "etcd gives a whole one only to a user with the root role"
	oldValuesInFile   = "they are encrypted, and etcd's own file may still have them in plain text or under an old key"
)

// Stream writes a snapshot and returns its size. It is a standard one if the
// etcd gives one and holds nothing but this API, unencrypted. Otherwise it is an extract.
func (o Origin) Stream(ctx context.Context, w io.Writer) (int64, error) {
	own, err := o.findScope(ctx)
	if err == nil {
		err = o.check(ctx, own)
	}
	// The error of the request for a whole snapshot says more clearly which right is missing.
	if o.WholeEtcd && (err == nil || errors.Is(err, rpctypes.ErrPermissionDenied)) {
		return o.streamWhole(ctx, w)
	} else if err != nil {
		return 0, err
	}
	reason, err := own.whyNotWhole(ctx, o.Clients.Main)
	if err != nil {
		return 0, err
	}
	if reason == "" {
		if size, err := stream(ctx, o.Clients.Main, w); !errors.Is(err, rpctypes.ErrPermissionDenied) {
			return size, err
		}
		reason = needsRootRole
	}
	if empty, err := own.isEmpty(ctx); err != nil {
		return 0, err
	} else if empty {
		return 0, fmt.Errorf("nothing was saved, as etcd has no key of this API under %s: give the servers' --etcd-prefix, or --whole-etcd", printable.Word(o.Prefix.Root()))
	}
	o.OnExtract(reason, own.resources)
	return own.writeExtract(ctx, w)
}

// check keeps a snapshot that lacks objects from taking the place of the last good one.
func (o Origin) check(ctx context.Context, own *scope) error {
	if o.WholeEtcd && own.spansEtcds {
		return fmt.Errorf("nothing was saved, as %s: leave out --whole-etcd to save them all, or save each etcd with etcdctl", severalEtcds)
	}
	for _, resource := range own.resources {
		if err := (overrides.Placement{Clients: o.Clients, Prefix: o.Prefix, Resource: resource}).Check(ctx); err != nil {
			return fmt.Errorf("nothing was saved: %w", err)
		}
	}
	group, err := identity.Lost(ctx, own.source, o.Prefix)
	if group != "" && !o.Force {
		return fmt.Errorf("nothing was saved: the servers of %s refuse this store, as their cluster knows another. "+
			"Keep the earlier snapshots and recover from one, or save this store once with --force", printable.String(group))
	}
	return err
}

func (o Origin) streamWhole(ctx context.Context, w io.Writer) (int64, error) {
	const remedy = "leave out --whole-etcd to save this API's keys"
	if kine.Adapted(o.Clients.Main) {
		return 0, fmt.Errorf("%s: %s", noSnapshotsInKine, remedy)
	}
	size, err := stream(ctx, o.Clients.Main, w)
	if errors.Is(err, rpctypes.ErrPermissionDenied) {
		return 0, fmt.Errorf("nothing was saved, as %s: %s", needsRootRole, remedy)
	}
	return size, err
}

func stream(ctx context.Context, client *clientv3.Client, w io.Writer) (int64, error) {
	response, err := client.SnapshotWithVersion(ctx)
	if err != nil {
		return 0, fmt.Errorf("asking etcd for a snapshot: %w", rpctypes.Error(err))
	}
	defer func() { _ = response.Snapshot.Close() }()
	size, err := io.Copy(w, response.Snapshot)
	if err == nil && !hasChecksum(size) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return size, fmt.Errorf("the snapshot broke off after %d bytes: %w", size, err)
	}
	return size, nil
}

// Save writes a snapshot to a private file, which appears only once it is
// whole. It replaces an older snapshot, and no other file that has content.
func (o Origin) Save(ctx context.Context, path string) (int64, error) {
	if err := checkReplaceable(path); err != nil {
		return 0, fmt.Errorf("%q exists and is not a snapshot that can be replaced (%w): give another file, or - for standard output", path, err)
	}
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+draftMark)
	if err != nil {
		return 0, fmt.Errorf("cannot write %q: %w", path, err)
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	size, err := o.Stream(ctx, draft)
	if err == nil {
		err = errors.Join(verify(draft), draft.Sync())
	}
	if err := errors.Join(err, draft.Close()); err != nil {
		return 0, err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return 0, err
	}
	return size, syncDir(filepath.Dir(path))
}

// syncDir makes the renames in a folder outlast a loss of power. A test replaces it to see when that happens.
var syncDir = embedded.SyncDir

func checkReplaceable(path string) error {
	switch old, err := os.Stat(path); {
	case err != nil, old.Mode().IsRegular() && old.Size() == 0:
		return nil
	case !old.Mode().IsRegular():
		return errors.New("it is no regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return verify(file)
}

// verify checks a file against the checksum at its end.
func verify(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	complete := hasChecksum(info.Size())
	if isExtract(file) {
		complete = info.Size() >= int64(len(extractHeader)+sha256.Size)
	}
	if !info.Mode().IsRegular() || !complete {
		return errors.New("it does not end in a checksum, so it is cut short or is no etcd snapshot")
	}
	body := info.Size() - sha256.Size
	hash := sha256.New()
	want := make([]byte, sha256.Size)
	_, copyErr := io.Copy(hash, io.NewSectionReader(file, 0, body))
	_, readErr := file.ReadAt(want, body)
	if err := errors.Join(copyErr, readErr); err != nil {
		return err
	}
	if !bytes.Equal(hash.Sum(nil), want) {
		return errors.New("its checksum does not match, so it is damaged or cut short")
	}
	return nil
}
