package embedded

import (
	"errors"
	"log/slog"
	"math"
	"os"
	"sync"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"golang.org/x/sys/unix"
)

const (
	// minFree covers the next segment of etcd's log, which takes 64 MB at once.
	minFree = 80 << 20
	// The reserve is given up when another program fills the disk, so that etcd
	// can finish the writes that it has accepted, and can still delete.
	reserveFile = "reserve"
	reserveSize = 80 << 20
)

// disk watches the free space under a data folder.
type disk struct {
	reserve string
	free    func() int64
	log     *slog.Logger

	mu                sync.Mutex
	reserved, wasFull bool
}

func newDisk(f *Folder, log *slog.Logger) *disk {
	d := &disk{reserve: f.Path(reserveFile), free: f.freeBytes, log: log}
	d.reserved = fileutil.Exist(d.reserve)
	return d
}

func freeBytes(path string) int64 {
	var stat unix.Statfs_t
	if unix.Statfs(path, &stat) != nil || stat.Blocks == 0 {
		return math.MaxInt64 // a file system that cannot tell is not held to be full
	}
	return int64(stat.Bavail) * int64(stat.Bsize)
}

// holds reports whether the disk has room for so many more bytes.
func (d *disk) holds(bytes int64) bool { return d.free()-minFree > bytes }

// full reports whether writes must wait. It stays so until there is room for
// the reserve again.
func (d *disk) full() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.reserved && !d.holds(0):
		d.reserved = false
		_ = os.Remove(d.reserve)
	case !d.reserved && d.holds(reserveSize+1<<20):
		d.reserved = allocate(d.reserve, reserveSize) == nil
	}
	if d.wasFull == d.reserved {
		if d.wasFull = !d.reserved; d.wasFull {
			d.log.Warn("The data folder's disk is nearly full: only reads and deletions work until it has 161 MiB free")
		} else {
			d.log.Info("The data folder's disk has room again")
		}
	}
	return d.wasFull
}

func allocate(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(fileutil.Preallocate(file, size, true), file.Close())
}
