package storage

import (
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apiserver/pkg/storage/storagebackend"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/test/cluster"
)

var store = flag.String("store", "", "A program of hack/install-tools.sh, etcd-VERSION or kine-VERSION, to test on in place of the embedded etcd.")

// siteOn starts an etcd or a kine as a process.
func siteOn(t *testing.T, tool string, etcdFlags ...string) site {
	program, err := cluster.Tool(tool)
	check(t, err)
	dir, address := t.TempDir(), fmt.Sprint("127.0.0.1:", servertest.FreePort(t))
	endpoint := "http://" + address
	args := []string{address, filepath.Join(dir, "state.db")}
	if strings.HasPrefix(tool, "etcd") {
		args = append(etcdFlags, "--data-dir="+filepath.Join(dir, "data"), "--listen-client-urls="+endpoint, "--advertise-client-urls="+endpoint, "--listen-peer-urls=http://127.0.0.1:0")
	}
	check(t, cluster.Background(t, exec.Command(program, args...)).WaitFor(t.Context(), cluster.Listens(address)))
	client, err := etcd.Dial(t.Context(), storagebackend.TransportConfig{ServerList: []string{endpoint}}, layout.DefaultPrefix)
	check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return site{t: t, etcd: client, api: pooltest.API(), flags: []string{"--etcd-servers=" + endpoint}}
}

// everyCommand runs a server and each storage command on an empty store.
func (s site) everyCommand() {
	t := s.t
	running := s.serve(storing(v1alpha1))
	n := running.populate("")
	running.get("/readyz")
	running.Stop()
	running = s.serve()
	s.run("status").exits(0, running.id())
	s.run("migrate").exits(0)
	s.run("retire", "wp", v1alpha1, askNobody).exits(0)
	s.run("get", "wp", "full", "-n", "default").exits(0, "render:4")
	want, from := running.view(v1), s.backUp()
	next := running.watchFromNow()
	s.run("quarantine", "--force", keyOf+"full").exits(0)
	s.run("release", keyOf+"full").exits(0)
	s.run("quarantine", "--force", keyOf+"full").exits(0)
	s.recovers([4]int{1, 0, 0, 0}, from)
	same(t, "events", next(4), []string{"DELETED full", "ADDED full", "DELETED full", "ADDED full"})
	s.run("discard", keyOf+"full").exits(0)
	s.run("accept").exits(0)
	same(t, "stored versions", s.count().StoredVersions, map[string]int{v1: n})
	same(t, "the pools", running.view(v1), want)
	running.Stop()
	s.run("status").exits(0).lacks(running.id())

	restored := server{Server: servertest.New(t, pooltest.API()), t: t}
	local(t).run("restore", strings.TrimPrefix(from, "--from="), "--data-dir", restored.DataDir).exits(0)
	local(t, "--data-dir="+restored.DataDir).run("status").exits(0).lacks(running.id())
	restored.Restart()
	same(t, "the restored pools", restored.view(v1), want)
}
