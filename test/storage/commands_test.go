package storage

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/pkg/apiserver"
)

// local is a site whose commands get no etcd, only the given flags.
func local(t *testing.T, flags ...string) site { return site{t: t, api: pooltest.API(), flags: flags} }

func TestStatusOfNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, s := range []site{s, s.with("--etcd-prefix=/wrong")} {
		s.run("status").exits(0, "etcd is empty, or the prefix is wrong").lacks("retire")
		s.run("get", "wp").exits(0, "items: []", "No objects were found")
		var report struct {
			Resources []map[string]json.RawMessage
			Servers   json.RawMessage
		}
		check(t, json.Unmarshal([]byte(s.run("status", "-o", "json").exits(0).stdout), &report))
		same(t, "servers", string(report.Servers), "[]")
		for key, want := range map[string]string{
			"resource": `"` + resource + `"`, "objects": "0", "storedVersions": "{}", "managerVersions": "{}",
			"encryptionKeys": "{}", "unreadable": "[]", "quarantined": "[]", "retirable": "[]",
		} {
			same(t, key, string(report.Resources[0][key]), want)
		}
		s.plant(1)
	}
	same(t, "objects under another spelling of the prefix", s.with("--etcd-prefix=registry/").count().Objects, 1)
}

func TestGet(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := s.serve(storing(v1alpha1))
	n := server.populate("")
	server.send(http.StatusCreated, http.MethodPost, strings.Replace(path(v1, ""), "default", "default-2", 1), "application/yaml", manifest(v1, "far", minimalSpec[v1]))
	for _, format := range []string{"yaml", "json"} {
		get := func(args ...string) *unstructured.Unstructured {
			t.Helper()
			return parse(t, s.with("-o", format).run(append([]string{"get"}, args...)...).exits(0).stdout)
		}
		items := func(args ...string) int {
			t.Helper()
			list, err := get(args...).ToList()
			check(t, err)
			return len(list.Items)
		}
		same(t, "as stored", get("workerpool", "full"), parse(t, s.raw("full")))
		for _, version := range versions {
			same(t, "as "+version, get(resource, "full", "--as-version", version), server.view(version)["full"])
		}
		same(t, "by namespace", get("wp", "far", "-n", "default-2").GetName(), "far")
		same(t, "items in all, one and no namespace", []int{items("wp"), items("wp", "-n", "default"), items("wp", "-n", "none")}, []int{n + 1, n, 0})
	}
	s.run("get").exits(2)
	s.run("get", "wp", "--as-version", "v9").exits(2, "use one of v1, v1beta1, v1alpha1")
	s.run("get", "wp", "-o", "xml").exits(2)
}

func TestSnapshotAndRestore(t *testing.T) {
	t.Parallel()
	original := local(t).serve(storing(v1alpha1))
	s := local(t, "--data-dir="+original.DataDir)
	n := original.populate("")
	original.create(v1, "deleted", minimalSpec[v1])
	original.send(http.StatusOK, http.MethodDelete, path(v1, "/deleted"), "", "")
	want := original.view(v1)

	file := filepath.Join(t.TempDir(), "a backup.db")
	s.run("snapshot", file).exits(0)
	s.run("snapshot", file).exits(0)
	info, err := os.Stat(file)
	check(t, err)
	same(t, "the mode", info.Mode(), 0o600)
	saved, err := os.ReadFile(file)
	check(t, err)
	piped := s.run("snapshot", "-").exits(0).stdout
	s.run("snapshot", original.Kubeconfig).exits(1, "is not a snapshot")
	ofASnapshotsSize := filepath.Join(t.TempDir(), "notes.txt")
	check(t, os.WriteFile(ofASnapshotsSize, make([]byte, 512+32), 0o600))
	s.run("snapshot", ofASnapshotsSize).exits(1, "is not a snapshot", "checksum does not match")
	original.create(v1, "later", minimalSpec[v1])
	lastSeen := parse(t, original.get(path(v1, "/later"))).GetResourceVersion()

	fromFile := local(t, "--snapshot="+file)
	same(t, "stored versions in the snapshot", fromFile.count().StoredVersions, map[string]int{v1alpha1: n})
	same(t, "servers in the snapshot", len(fromFile.report().Servers), 0)
	same(t, "a pool from the snapshot", parse(t, fromFile.run("get", "wp", "full", "--as-version", v1).exits(0).stdout), want["full"])
	fromFile.run("get", "wp", "deleted").exits(1, "missing")
	fromFile.run("migrate").exits(2, "unknown flag")
	fromFile.with(s.flags...).run("status").exits(2, "only one")

	restored := server{Server: servertest.New(t, pooltest.API()), t: t}
	into := local(t, "--data-dir="+restored.DataDir)
	into.run("restore", file).exits(0)
	into.run("restore", file).exits(1, "never overwritten")
	s.run("restore", file).exits(1, "in use")
	same(t, "servers after a restore", len(into.report().Servers), 0)
	restored.Restart()
	same(t, "the restored pools", restored.view(v1), want)
	if revision, _ := strconv.Atoi(parse(t, restored.get(path(v1, ""))).GetResourceVersion()); revision < 1_000_000_000 {
		t.Errorf("the restored revision is %d", revision)
	}
	contains(t, restored.get(path(v1, "?watch=true&resourceVersion="+lastSeen)), `"code":410`)
	after, err := os.ReadFile(file)
	check(t, err)
	same(t, "the snapshot is unchanged", string(after) == string(saved), true)

	dir := filepath.Join(t.TempDir(), "new")
	check(t, apiserver.Run(t.Context(), pooltest.API(), []string{"storage", "restore", "-", "--data-dir", dir},
		apiserver.Options{Stdin: strings.NewReader(piped), Stdout: servertest.NewOutput()}))
	same(t, "objects restored through a pipe", local(t, "--data-dir="+dir).count().Objects, n)

	flipped := []byte(piped)
	flipped[len(flipped)/2] ^= 1
	for content, message := range map[string]string{"": "cut short", "text": "cut short", piped[:len(piped)-100]: "cut short", string(flipped): "damaged"} {
		broken, dir := tempFile(t, content), filepath.Join(t.TempDir(), "new")
		local(t).run("status", "--snapshot", broken).exits(1, message)
		local(t).run("restore", broken, "--data-dir", dir).exits(1, message)
		if _, err := os.Stat(dir); err == nil {
			t.Error("a refused restore made its folder")
		}
	}
	local(t).run("restore", file).exits(2, "--data-dir")
}

func TestKilledServerIsNotLive(t *testing.T) {
	t.Parallel()
	process := servertest.StartProcess(t, servertest.Binary(t), storing(v1alpha1))
	s := local(t, "--data-dir="+process.DataDir)
	n := server{Server: process.Server, t: t}.populate("")
	same(t, "storage versions", s.report().Servers[0].StorageVersions, map[string]string{resource: v1alpha1})
	process.Kill()
	same(t, "live servers", len(s.report().Servers), 0)
	s.run("migrate", "--to", v1).exits(0)
	same(t, "stored versions", s.count().StoredVersions, map[string]int{v1: n})
}

func TestWhereCommandsLook(t *testing.T) {
	s := newSite(t)
	s.plant(2)
	t.Chdir(t.TempDir())
	local(t).run("status").exits(1, "there is no database in", ".strata")
	s.run("snapshot", "backup.db").exits(0)
	local(t).run("restore", "backup.db", "--data-dir", ".strata").exits(0)
	same(t, "objects in ./.strata", local(t).count().Objects, 2)
	local(t, "--etcd-cafile=ca.crt").run("status").exits(2, "no effect without --etcd-servers")
	s.run("status", "--data-dir=.strata").exits(2, "give only one")
	local(t, "--etcd-servers=").run("status").exits(2, "empty URL")

	s.plant(3)
	t.Setenv("STRATA_ETCD_SERVERS", s.etcd.Endpoints()[0])
	t.Setenv("STRATA_ENCRYPTION_PROVIDER_CONFIG", strings.SplitN(keyFile(t, "aescbc:one", "identity"), "=", 2)[1])
	local(t).run("migrate", "--to", v1).exits(0, "3 of 3", "key aescbc:one")
	t.Setenv("STRATA_ETCD_PREFIX", "/other")
	same(t, "objects under the environment's prefix", local(t).count().Objects, 0)
	same(t, "objects under the flag's prefix", local(t, "--etcd-prefix=/registry").count().Objects, 3)

	t.Setenv("STRATA_ETCD_CAFILE", "absent.crt")
	local(t).run("status").exits(1, "absent.crt")
	for _, flag := range []string{"--data-dir=.strata", "--snapshot=backup.db"} {
		same(t, "objects with "+flag, local(t, flag, "--etcd-prefix=/registry").count().Objects, 2)
	}
}
