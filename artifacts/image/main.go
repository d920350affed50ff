// Command image packs a static Linux binary as a container image, with no
// container engine and no base image. It is a module of its own, which keeps
// its dependencies away from those who import Strata.
//
//	go run . -binary FILE -tag NAME:TAG -output FILE
package main

import (
	"archive/tar"
	"bytes"
	"debug/buildinfo"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	binDir = "/usr/local/bin"
	user   = "65532:65532"
)

func main() {
	binary := flag.String("binary", "", "the Go binary to pack")
	tag := flag.String("tag", "", "the image's name and tag")
	output := flag.String("output", "", "the tarball to write")
	flag.Parse()
	if *binary == "" || *tag == "" || *output == "" {
		flag.Usage()
		os.Exit(2)
	}
	if err := write(*binary, *tag, *output); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

// write gives the same bytes for the same binary: nothing in the image has a time.
func write(binary, tag, output string) error {
	reference, err := name.NewTag(tag)
	if err != nil {
		return err
	}
	architecture, err := architectureOf(binary)
	if err != nil {
		return err
	}
	program := path.Join(binDir, filepath.Base(binary))
	files, err := fileSystem(binary, program)
	if err != nil {
		return err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }, tarball.WithCompressedCaching)
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: architecture,
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{User: user, Entrypoint: []string{program}, Env: []string{"PATH=" + binDir}, WorkingDir: "/tmp"},
	})
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return err
	}
	return tarball.WriteToFile(output, reference, image)
}

// architectureOf refuses a binary that could not run in an image with no C library.
func architectureOf(binary string) (string, error) {
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		return "", err
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	if settings["GOOS"] != "linux" || settings["CGO_ENABLED"] != "0" {
		return "", errors.New(binary + " is not a static Linux binary: build it with GOOS=linux CGO_ENABLED=0")
	}
	return settings["GOARCH"], nil
}

// fileSystem returns the image's only layer.
func fileSystem(binary, program string) ([]byte, error) {
	content, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	// A webhook with a URL and no caBundle is verified by the system's roots.
	var roots []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}

	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for _, file := range []struct {
		path    string
		mode    int64
		content []byte
	}{
		{"/etc/", 0o755, nil},
		{"/etc/ssl/", 0o755, nil},
		{"/etc/ssl/certs/", 0o755, nil},
		{"/etc/ssl/certs/ca-certificates.crt", 0o644, roots},
		{"/tmp/", 0o1777, nil},
		{"/usr/", 0o755, nil},
		{"/usr/local/", 0o755, nil},
		{binDir + "/", 0o755, nil},
		{program, 0o755, content},
	} {
		// A name that ends in a slash is a directory.
		if err := archive.WriteHeader(&tar.Header{Name: file.path[1:], Mode: file.mode, Size: int64(len(file.content))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(file.content); err != nil {
			return nil, err
		}
	}
	err = archive.Close()
	return layer.Bytes(), err
}
