package servertest

import (
	"context"
	"log/slog"
	"os"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/strata/strata/internal/etcd/embedded"
)

// Etcd is an etcd in this process, for servers and commands to share.
type Etcd struct {
	// Endpoint is the value for --etcd-servers. It and Client last through restarts.
	Endpoint string
	Client   *clientv3.Client

	t       testing.TB
	folder  *embedded.Folder
	running *embedded.Etcd
}

// StartEtcd starts an empty etcd. Call it before starting the servers that use
// it, so that it ends after them.
func StartEtcd(t testing.TB) *Etcd {
	t.Helper()
	// A short path holds the socket itself, which keeps the endpoint the same.
	dir, err := os.MkdirTemp("", "etcd")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	folder, err := embedded.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	e := &Etcd{t: t, folder: folder}
	t.Cleanup(func() {
		e.Stop()
		_ = folder.Close()
	})
	e.Start()
	e.Client = Connect(t, e.Endpoint)
	return e
}

// Flag returns the flag that points a server or a command at the etcd.
func (e *Etcd) Flag() string { return "--etcd-servers=" + e.Endpoint }

// Start starts a stopped etcd again, with its data.
func (e *Etcd) Start() {
	e.t.Helper()
	running, err := e.folder.StartEtcd(context.Background(), embedded.DefaultQuota, slog.New(slog.DiscardHandler))
	if err != nil {
		e.t.Fatal(err)
	}
	e.running, e.Endpoint = running, running.Endpoint()
}

// Stop stops the etcd.
func (e *Etcd) Stop() {
	if e.running != nil {
		e.running.Close()
		e.running = nil
	}
}

// Connect returns a client of any etcd, which is closed with the test.
func Connect(t testing.TB, endpoints ...string) *clientv3.Client {
	t.Helper()
	client, err := clientv3.New(clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}
