package storage

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apiserver/pkg/storage/storagebackend"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/etcdtest"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/test/cluster"
)

var storeTool = flag.String("store", "", "A program of hack/install-tools.sh, etcd-VERSION, kine-VERSION or kine-postgres-VERSION, to test on in place of the embedded etcd.")

func siteOn(t *testing.T, tool string, etcdFlags ...string) site {
	client := startStore(t, tool, etcdFlags...)
	return site{t: t, etcd: client, api: pooltest.API(), flags: []string{"--etcd-servers=" + client.Endpoints()[0]}}
}

// startStore starts an etcd or a kine as a process, or with no tool, the embedded etcd.
func startStore(t testing.TB, tool string, etcdFlags ...string) *clientv3.Client {
	if tool == "" {
		return etcdtest.StartEtcd(t)
	}
	program, err := cluster.Tool(tool)
	check(t, err)
	dir, address := t.TempDir(), fmt.Sprint("127.0.0.1:", servertest.FreePort(t))
	endpoint := "http://" + address
	args := []string{address, filepath.Join(dir, "state.db")}
	if strings.HasPrefix(tool, "kine-postgres") {
		args[1] = startPostgres(t)
	} else if strings.HasPrefix(tool, "etcd") {
		args = append(etcdFlags, "--data-dir="+filepath.Join(dir, "data"), "--listen-client-urls="+endpoint, "--advertise-client-urls="+endpoint, "--listen-peer-urls=http://127.0.0.1:0")
	}
	check(t, cluster.Background(t, exec.Command(program, args...)).WaitFor(t.Context(), cluster.Listens(address)))
	client, err := etcd.Dial(t.Context(), storagebackend.TransportConfig{ServerList: []string{endpoint}}, layout.DefaultPrefix)
	check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// startPostgres starts an empty PostgreSQL with its default durability, and returns the URL of a database.
func startPostgres(t testing.TB) string {
	// The folders of t.TempDir are closed to other users.
	dir, err := os.MkdirTemp("", "postgres")
	check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	command := func(tool string, args ...string) *exec.Cmd {
		program, err := cluster.Tool(tool)
		check(t, err)
		cmd := exec.Command(program, append(args, "-D", dir)...)
		// PostgreSQL refuses to run as root.
		if cmd.Dir = dir; os.Getuid() == 0 {
			const nobody = 65534
			check(t, os.Chown(dir, nobody, nobody))
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
		return cmd
	}
	_, _, err = cluster.RunCommand(command("initdb", "--username=kine", "--auth=trust", "--no-locale", "--no-sync"))
	check(t, err)
	port := fmt.Sprint(servertest.FreePort(t))
	postgres := cluster.Background(t, command("postgres", "-h", "127.0.0.1", "-p", port, "-k", dir))
	// This signal makes it end its own child processes at once.
	t.Cleanup(func() {
		_ = postgres.Signal(syscall.SIGQUIT)
		_ = postgres.Wait()
	})
	check(t, postgres.WaitForLog(t.Context(), "ready to accept connections"))
	return "postgres://kine@127.0.0.1:" + port + "/kine?sslmode=disable"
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
