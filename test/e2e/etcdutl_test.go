//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/strata/strata/test/cluster"
)

// TestTheRunbookForEtcdutl restores one snapshot twice, with the commands of docs/guides/storage.md.
func TestTheRunbookForEtcdutl(t *testing.T) {
	t.Parallel()
	runbook := regexp.MustCompile("(?s)### Restore a whole etcd\n.*?```sh\n(.*?)```").FindStringSubmatch(readFile(t, filepath.Join(cluster.Root(), "docs", "guides", "storage.md")))
	if runbook == nil {
		t.Fatal("the page has no such runbook")
	}
	etcdutl, err := cluster.Tool("etcdutl")
	check(t, err)
	ctx, dir := t.Context(), t.TempDir()
	start := func(member string) (etcd *cluster.Etcd, server *cluster.Process, k kubectl) {
		etcd, err := cluster.StartEtcd(ctx, filepath.Join(dir, member))
		check(t, err)
		t.Cleanup(etcd.Kill)
		server, k = startStandalone(t, filepath.Join(dir, "server"), "--etcd-servers="+etcd.URL)
		return etcd, server, k
	}
	etcd, server, k := start("original")
	k.run("apply", "--filename="+poolVersions[0].example())
	uids := func() string { return k.run("get", "workerpools", "--output=jsonpath={.items[*].metadata.uid}") }
	want := uids()
	_, err = cluster.Run(ctx, "", strata, "storage", "snapshot", filepath.Join(dir, "backup.db"), "--etcd-servers="+etcd.URL)
	check(t, err)

	for _, member := range []string{"first", "second"} {
		lastSeen := k.run("apply", "--filename="+poolVersions[1].example(), "--output=jsonpath={.metadata.resourceVersion}")
		check(t, server.Stop())
		etcd.Kill()
		places := strings.NewReplacer("NEW", member+"/data", "NAME", "default", "PEER_URL", "http://127.0.0.1:0", ",…", "")
		shell := exec.CommandContext(ctx, "bash", "-eu", "-c", places.Replace(runbook[1]))
		shell.Dir, shell.Env = dir, []string{"PATH=" + filepath.Dir(etcdutl) + ":" + os.Getenv("PATH")}
		if out, err := shell.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		etcd, server, k = start(member)
		wantEqual(t, "the pools after the "+member+" restore", uids(), want)
		wantText(t, k.run("get", "--raw", fmt.Sprintf("/apis/%s/v1/workerpools?watch=true&timeoutSeconds=30&resourceVersion=%s", group, lastSeen)), `"code":410`)
	}
}
