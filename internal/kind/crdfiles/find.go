package crdfiles

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

var suffixes = []string{".yaml", ".yml", ".json", PackedSuffix}

func hasKnownSuffix(name string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// file is the content of a file, and the given path through which it was found.
type file struct {
	name, givenPath string
	content         []byte
}

// finder collects files, until they pass a limit.
type finder struct {
	// paths are the given ones that could be read.
	paths     []string
	files     []file
	bytes     int64
	mistakes  Mistakes
	overLimit bool
}

func (f *finder) addPath(name string) {
	info, err := os.Stat(name)
	switch {
	case name == "":
		f.mistakes = append(f.mistakes, Mistake{Message: "a path is empty: name a file or a folder of CRDs"})
	case err != nil:
		f.cannotRead(name, err)
	case info.IsDir():
		f.addFolder(os.DirFS(name), name)
	case f.addFile(name, name, func() (io.ReadCloser, error) { return os.Open(name) }):
		f.paths = append(f.paths, name)
	}
}

func (f *finder) addFolder(fsys fs.FS, givenPath string) {
	before := len(f.mistakes)
	var entered []fs.FileInfo
	var visit func(name string)
	visit = func(name string) {
		shown := filepath.Join(givenPath, name)
		wanted := hasKnownSuffix(name)
		// Stat follows links, of which a mounted ConfigMap is made.
		switch info, err := fs.Stat(fsys, name); {
		case f.overLimit:
		case err != nil && (wanted || name == "."):
			f.cannotRead(shown, err)
		case err != nil:
		case info.Mode().IsRegular() && wanted:
			f.addFile(shown, givenPath, func() (io.ReadCloser, error) { return fsys.Open(name) })
		case info.IsDir() && !slices.ContainsFunc(entered, func(other fs.FileInfo) bool { return os.SameFile(info, other) }):
			entered = append(entered, info)
			entries, err := fs.ReadDir(fsys, name)
			if err != nil {
				f.cannotRead(shown, err)
			}
			for _, entry := range entries {
				// These are a ConfigMap's ..data, .git, and what editors leave behind.
				if !strings.HasPrefix(entry.Name(), ".") {
					visit(path.Join(name, entry.Name()))
				}
			}
		}
	}
	visit(".")
	if len(f.mistakes) == before {
		f.paths = append(f.paths, givenPath)
	}
}

func (f *finder) addFile(name, givenPath string, open func() (io.ReadCloser, error)) (added bool) {
	if f.overLimit {
		return false
	}
	opened, err := open()
	if err != nil {
		f.cannotRead(name, err)
		return false
	}
	defer func() { _ = opened.Close() }()
	content, err := readUpTo(opened, strings.HasSuffix(name, PackedSuffix), maxTotalBytes-f.bytes+1)
	f.bytes += int64(len(content))
	switch {
	case err != nil:
		f.cannotRead(name, err)
	case f.bytes > maxTotalBytes:
		f.passLimit(name, fmt.Sprintf("%d MiB", maxTotalBytes>>20))
	case len(f.files) == maxFiles:
		f.passLimit(name, fmt.Sprintf("%d files", maxFiles))
	default:
		f.files = append(f.files, file{name: name, givenPath: givenPath, content: content})
		return true
	}
	return false
}

func readUpTo(r io.Reader, packed bool, limit int64) (content []byte, err error) {
	if packed {
		if r, err = gzip.NewReader(r); err != nil {
			return nil, err
		}
	}
	return io.ReadAll(io.LimitReader(r, limit))
}

func (f *finder) passLimit(name, limit string) {
	f.overLimit = true
	f.mistakes = append(f.mistakes, Mistake{File: name, Message: "with this file, the files pass the limit of " + limit + " in all: name only those that hold CRDs and Conversions"})
}

func (f *finder) cannotRead(name string, err error) {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	f.mistakes = append(f.mistakes, Mistake{File: name, Message: "cannot be read: " + err.Error()})
}
