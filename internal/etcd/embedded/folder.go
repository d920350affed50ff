// Package embedded runs an etcd inside this process, in a data folder that one
// process holds at a time, and keeps it within its quota and its disk.
//
// Nothing in a folder names its own path, so it can be moved. Every file
// appears by a rename, so a crash at any moment leaves a folder that opens.
package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"go.etcd.io/etcd/client/pkg/v3/fileutil"
)

// The entries of a data folder.
const (
	lockFile  = "lock"
	etcdDir   = "etcd"
	socketDir = "run"
	// unfinished ends the name of an entry that is still being written.
	unfinished = ".new"
)

var errHeld = errors.New("is in use by another process")

// Folder is a data folder that this process holds.
type Folder struct {
	path string
	lock *fileutil.LockedFile
	// freeBytes tells the room on the folder's disk.
	freeBytes func() int64
}

// Open takes a data folder for this process alone, and creates it if need be.
func Open(dir string) (*Folder, error) {
	path, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, unusable(path, err)
	}
	lock, err := fileutil.TryLockFile(filepath.Join(path, lockFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if errors.Is(err, fileutil.ErrLocked) {
		return nil, fmt.Errorf("the data folder %q %w: stop that server, or choose another folder with --data-dir", path, errHeld)
	}
	if err != nil {
		return nil, unusable(path, err)
	}
	return &Folder{path: path, lock: lock, freeBytes: func() int64 { return freeBytes(path) }}, nil
}

func unusable(path string, cause error) error {
	if errors.Is(cause, syscall.ENOSPC) {
		return fmt.Errorf("the disk of the data folder %q is full: free some space on it, or move the folder", path)
	}
	return fmt.Errorf("cannot use the data folder %q (%w): give --data-dir a folder that you can write to", path, cause)
}

// Close lets another process take the folder.
func (f *Folder) Close() error { return f.lock.Close() }

// Path returns the absolute path of an entry of the folder.
func (f *Folder) Path(name string) string { return filepath.Join(f.path, name) }

// ReadFile returns the content of a file in the folder, or nil if there is none.
func (f *Folder) ReadFile(name string) ([]byte, error) {
	content, err := os.ReadFile(f.Path(name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, unusable(f.path, err)
	}
	return content, nil
}

// WriteFile replaces a private file, wholly or not at all.
func (f *Folder) WriteFile(name string, content []byte) error {
	if err := f.publish(name, func(draft string) error { return writeSynced(draft, content) }); err != nil {
		return unusable(f.path, err)
	}
	return nil
}

func writeSynced(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Sync(), file.Close())
}

// publish lets fill make a file or directory under another name, and gives it
// its own only when it is whole.
func (f *Folder) publish(name string, fill func(draft string) error) error {
	draft := f.Path(name + unfinished)
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if err := fill(draft); err != nil {
		_ = os.RemoveAll(draft)
		return err
	}
	if err := os.Rename(draft, f.Path(name)); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(draft))
}

// SyncDir makes the renames in a directory outlast a loss of power.
func SyncDir(path string) error {
	dir, err := fileutil.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
