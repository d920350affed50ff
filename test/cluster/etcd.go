package cluster

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/strata/strata/internal/servertest/ports"
)

// Etcd is a single-member etcd.
type Etcd struct {
	*Process
	// URL is where clients connect.
	URL string
}

// StartEtcd runs etcd with its data and log in dir, and waits until it is healthy.
func StartEtcd(ctx context.Context, dir string, args ...string) (*Etcd, error) {
	program, err := Tool("etcd")
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	port, err := ports.Free()
	if err != nil {
		return nil, err
	}
	e := &Etcd{URL: fmt.Sprintf("http://127.0.0.1:%d", port)}
	e.Process, err = StartProcess(filepath.Join(dir, "etcd.log"), program, append([]string{
		"--data-dir=" + filepath.Join(dir, "data"),
		"--listen-client-urls=" + e.URL,
		"--advertise-client-urls=" + e.URL,
		"--listen-peer-urls=http://127.0.0.1:0",
		"--log-level=warn",
	}, args...)...)
	if err != nil {
		return nil, err
	}
	if err := e.WaitFor(ctx, answersOK(http.DefaultClient, e.URL+"/health")); err != nil {
		e.Kill()
		return nil, err
	}
	return e, nil
}

// Etcdctl runs etcdctl against this etcd and returns what it printed.
func (e *Etcd) Etcdctl(ctx context.Context, args ...string) (string, error) {
	program, err := Tool("etcdctl")
	if err != nil {
		return "", err
	}
	return Run(ctx, "", program, append([]string{"--endpoints=" + e.URL, "--command-timeout=1m"}, args...)...)
}
