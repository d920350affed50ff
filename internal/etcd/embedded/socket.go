package embedded

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	socketFile = "etcd.sock"
	// maxSocketPath is below the limit of every system: 104 bytes on macOS.
	maxSocketPath = 100
)

// socket is this process's way to a folder's etcd.
type socket struct {
	path string
	// detour is a temporary directory that holds a link on the way, if any.
	detour string
}

// findSocket returns a path to the folder's socket that fits both a socket
// address and a URL. If the real one does not, it goes through a link.
func findSocket(folder string) (socket, error) {
	dir := filepath.Join(folder, socketDir)
	if path := filepath.Join(dir, socketFile); addressable(path) {
		return socket{path: path}, nil
	}
	detour, err := os.MkdirTemp("", "strata")
	if err != nil {
		return socket{}, fmt.Errorf("a data folder at this path needs a temporary folder (%w): set TMPDIR", err)
	}
	s := socket{path: filepath.Join(detour, socketDir, socketFile), detour: detour}
	if !addressable(s.path) {
		s.release()
		return socket{}, fmt.Errorf("neither %q nor %q can hold a unix socket: set TMPDIR to a short, plain path", folder, os.TempDir())
	}
	if err := os.Symlink(dir, filepath.Dir(s.path)); err != nil {
		s.release()
		return socket{}, err
	}
	return s, nil
}

func addressable(path string) bool {
	return len(path) <= maxSocketPath && !strings.ContainsFunc(path, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune("%?#", r)
	})
}

func (s socket) endpoint() string { return "unix://" + s.path }

func (s socket) release() {
	if s.detour != "" {
		_ = os.RemoveAll(s.detour)
	}
}
