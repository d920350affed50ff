package storage

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	etcdutl "go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"

	"github.com/strata/strata/internal/ops/snapshot"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
)

// foreignValue marks each value that is not this API's.
const foreignValue = "somebody else's secret"

func (s site) putKey(key, value string) {
	s.t.Helper()
	_, err := s.etcd.Put(s.t.Context(), key, value)
	check(s.t, err)
}

// save returns a new snapshot's path and content.
func (s site) save(flags ...string) (file, content string) {
	s.t.Helper()
	file = strings.TrimPrefix(s.with(flags...).backUp(), "--from=")
	saved, err := os.ReadFile(file)
	check(s.t, err)
	return file, string(saved)
}

func restoreWithEtcdutl(t *testing.T, file string) error {
	const peer = "http://127.0.0.1:2380"
	return etcdutl.NewV3(zap.NewNop()).Restore(etcdutl.RestoreConfig{
		SnapshotPath: file, OutputDataDir: filepath.Join(t.TempDir(), "data"), Name: "default", PeerURLs: []string{peer}, InitialCluster: "default=" + peer,
	})
}

func TestASnapshotLeavesOutEachKindOfForeignKey(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.plant(2)
	for _, key := range []string{"compact_rev_key", "/registry/_strata-revision"} {
		s.putKey(key, "1")
	}
	file, _ := s.save()
	check(t, restoreWithEtcdutl(t, file))

	for _, key := range []string{
		"/registry/secrets/default/token",
		"/registry/" + group + "/ofacrd/default/name",
		"/registry/" + group + "/workerpools2/default/name",
		"/registry/_strata/other.example.com/quarantine/things/default/name",
		"/another/" + group + "/workerpools/default/name",
		"\x00first", "\xfflast",
	} {
		s.putKey(key, foreignValue)
		file, content := s.save()
		if strings.Contains(content, foreignValue) || strings.Contains(content, key) {
			t.Errorf("the snapshot has %q", key)
		}
		same(t, "the objects beside "+key, local(t, "--snapshot="+file).count().Objects, 2)
		if restoreWithEtcdutl(t, file) == nil {
			t.Errorf("etcdutl restores a snapshot that lacks %q", key)
		}
		_, err := s.etcd.Delete(t.Context(), key)
		check(t, err)
	}
}

func TestBothSnapshotsOfASharedEtcdRecoverAndRestore(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.putKey("/registry/secrets/default/token", foreignValue)
	s.run("snapshot", "-").exits(1, "nothing was saved", "--etcd-prefix", "--whole-etcd")
	running := s.serve()
	n := running.populate("")
	want := running.view(v1)
	s.run("snapshot", "-", "--etcd-prefix=/typo").exits(1, "nothing was saved", "/typo/")
	s.run("snapshot", "-").exits(0, "holds only the records and objects of "+resource, "keys of others")

	whole, content := s.save("--whole-etcd")
	contains(t, content, foreignValue)
	check(t, restoreWithEtcdutl(t, whole))
	own, content := s.save()
	for _, file := range []string{whole, own} {
		s.clear()
		s.recovers([4]int{n, 0, 0, 0}, "--from="+file)
		same(t, "the recovered pools", running.view(v1), want)

		restored := server{Server: servertest.New(t, pooltest.API()), t: t}
		into := local(t, "--data-dir="+restored.DataDir)
		into.run("restore", file).exits(0)
		same(t, "servers after a restore", len(into.report().Servers), 0)
		restored.Restart()
		same(t, "the restored pools", restored.view(v1), want)
		contains(t, restored.get(path(v1, "?watch=true&resourceVersion=2")), `"code":410`)
		// Each form may replace the other.
		s.run("snapshot", file).exits(0)
	}

	flipped := []byte(content)
	flipped[len(flipped)/2] ^= 1
	for _, broken := range []string{content[:20], content[:120], content[:len(content)-1], string(flipped)} {
		s.run("recover", "--from", tempFile(t, broken)).exits(1, "cut short")
	}
}

func TestASnapshotOfASharedEtcdHasTheKindsThatTheCommandLacks(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.putKey("/registry/secrets/default/token", foreignValue)
	running := s.serve("--api=../../artifacts/examples/crd")
	queue, err := os.ReadFile("../../artifacts/examples/queues/v1.yaml")
	check(t, err)
	name := parse(t, string(queue)).GetName()
	running.send(http.StatusCreated, http.MethodPost, "/apis/"+parse(t, string(queue)).GetAPIVersion()+"/namespaces/default/queues", "application/yaml", string(queue))
	// A later build has served another kind in the built-in group.
	s.putKey("/registry/_strata/"+group+"/callers/gadgets", "{}")
	s.putKey("/registry/"+group+"/gadgets/default/one", "a gadget")

	dir := t.TempDir()
	_, stop := s.schedule(dir)
	defer stop()
	latest := filepath.Join(dir, snapshot.Latest)
	var content []byte
	servertest.Eventually(t, func() (err error) {
		content, err = os.ReadFile(latest)
		return err
	})
	contains(t, string(content), "a gadget")
	same(t, "the cluster's Secret is in the scheduled snapshot", strings.Contains(string(content), foreignValue), false)
	local(t, "--snapshot="+tempFile(t, string(content))).run("get", "queues", name).exits(0, fmt.Sprint("name: ", name))
}
