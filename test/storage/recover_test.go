package storage

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/strata/strata/internal/ops/recovery"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
	workloadsv1 "github.com/strata/strata/pkg/apis/workloads/v1"
	"github.com/strata/strata/pkg/apiserver"
	"github.com/strata/strata/pkg/generated/clientset/versioned"
)

// backUp saves a snapshot, and returns the flag that recovers from it.
func (s site) backUp() (from string) {
	s.t.Helper()
	file := filepath.Join(s.t.TempDir(), "backup.db")
	s.run("snapshot", file).exits(0)
	return "--from=" + file
}

// recovers expects a recovery to succeed with the counts created, replaced, deleted and differing.
func (s site) recovers(want [4]int, args ...string) {
	s.t.Helper()
	var report recovery.Report
	check(s.t, json.Unmarshal([]byte(s.run(append([]string{"recover", "-o", "json"}, args...)...).exits(0, `"skipped": []`).stdout), &report))
	r := report.Resources[0]
	same(s.t, fmt.Sprint("created, replaced, deleted and differing for ", args), [4]int{r.Created, r.Replaced, r.Deleted, r.Differing}, want)
}

func (s server) remove(names ...string) {
	s.t.Helper()
	for _, name := range names {
		s.send(http.StatusOK, http.MethodDelete, path(v1, "/"+name), "", "")
	}
}

// own makes one pool the owner of another, by a reference at a version.
func (s server) own(version, owner, dependent string) {
	s.t.Helper()
	s.patch(path(v1, "/"+dependent+"?fieldManager=adopter"), fmt.Sprintf(`{"metadata":{"ownerReferences":[{"apiVersion":"%s/%s","kind":"WorkerPool","name":%q,"uid":%q}]}}`,
		group, version, owner, parse(s.t, s.get(path(v1, "/"+owner))).GetUID()))
}

// watchFromNow returns a function that gives the next events, each as its type and a name.
func (s server) watchFromNow() func(n int) []string {
	pools := versioned.NewForConfigOrDie(s.Config).WorkloadsV1().WorkerPools("default")
	list, err := pools.List(s.t.Context(), metav1.ListOptions{})
	check(s.t, err)
	events, err := pools.Watch(s.t.Context(), metav1.ListOptions{ResourceVersion: list.ResourceVersion, TimeoutSeconds: new(int64(servertest.WaitTimeout.Seconds()))})
	check(s.t, err)
	return func(n int) (seen []string) {
		defer events.Stop()
		for event := range events.ResultChan() {
			if event.Type == watch.Error {
				s.t.Fatalf("the watch failed: %v", event.Object)
			}
			if seen = append(seen, fmt.Sprint(event.Type, " ", event.Object.(*workloadsv1.WorkerPool).Name)); len(seen) == n {
				break
			}
		}
		return seen
	}
}

func TestRecover(t *testing.T) {
	t.Parallel()
	etcd := newSite(t)
	s := etcd.with(keyFile(t, "aescbc:old"))
	server := s.serve(storing(v1alpha1))
	n := server.populate("") + 3
	// Their names sort against the order in which they must come back.
	for _, name := range []string{"a-grandchild", "b-child", "c-parent"} {
		server.create(v1, name, minimalSpec[v1])
	}
	server.own(v1, "c-parent", "b-child")
	server.own(v1, "b-child", "a-grandchild")
	elsewhere := strings.Replace(path(v1, ""), "default", "default-2", 1)
	server.send(http.StatusCreated, http.MethodPost, elsewhere, "application/yaml", manifest(v1, "far", minimalSpec[v1]))
	want, from := server.view(v1), s.backUp()

	server.Stop()
	s = etcd.with(keyFile(t, "aesgcm:new", "aescbc:old"))
	server = s.serve()
	s.run("migrate").exits(0)
	s.recovers([4]int{}, from, "--overwrite", "--prune")

	server.remove("a-grandchild", "b-child", "c-parent")
	next := server.watchFromNow()
	s.recovers([4]int{3, 0, 0, 0}, from, "--dry-run")
	s.recovers([4]int{3, 0, 0, 0}, from)
	same(t, "events", next(3), []string{"ADDED c-parent", "ADDED b-child", "ADDED a-grandchild"})

	server.remove("full", "b-child", "c-parent")
	server.send(http.StatusOK, http.MethodDelete, elsewhere+"/far", "", "")
	s.put("minimal-v1", "junk")
	s.run("recover", "wp", "b-child", from).exits(0, "created 1", "its owner "+keyOf+"c-parent is absent")
	s.recovers([4]int{2, 1, 0, 0}, from, "-n", "default")
	server.awaitLists()
	same(t, "the pools", server.view(v1), want)
	count := s.count()
	same(t, "stored versions and keys", []map[string]int{count.StoredVersions, count.EncryptionKeys}, []map[string]int{{v1: n}, {"aesgcm:new": n}})
	s.recovers([4]int{1, 0, 0, 0}, "wp", "far", "-n", "default-2", from)

	for _, replicas := range []string{"7", "8"} {
		server.patch(path(v1, "/full"), `{"spec":{"replicas":`+replicas+`}}`)
	}
	server.patch(path(v1, "/minimal-v1"), `{"metadata":{"labels":{"a":"b"}}}`)
	server.remove("minimal-v1beta1")
	server.create(v1, "minimal-v1beta1", minimalSpec[v1])
	server.create(v1, "later", minimalSpec[v1])
	changed := s.revisions()
	s.recovers([4]int{0, 0, 0, 3}, from)
	s.recovers([4]int{0, 3, 1, 0}, from, "--overwrite", "--prune", "--dry-run")
	s.recovers([4]int{}, from, "--overwrite", "--prune", "-n", "default-2")
	same(t, "revisions", s.revisions(), changed)

	next = server.watchFromNow()
	s.recovers([4]int{0, 1, 0, 0}, "wp", "minimal-v1beta1", from, "--overwrite")
	s.recovers([4]int{0, 0, 1, 2}, from, "--prune")
	same(t, "events", next(3), []string{"DELETED minimal-v1beta1", "ADDED minimal-v1beta1", "DELETED later"})
	s.recovers([4]int{0, 2, 0, 0}, from, "--overwrite")
	want["full"].SetGeneration(4)
	same(t, "the overwritten pools", server.view(v1), want)
	s.recovers([4]int{}, from, "--overwrite", "--prune")
}

func TestRecoverRefusesBeforeItWrites(t *testing.T) {
	t.Parallel()
	etcd := newSite(t)
	_, err := etcd.etcd.Put(t.Context(), "/registry/pods/default/a", "of another product")
	check(t, err)
	foreign := etcd.with("--whole-etcd").backUp()
	// The pools that need no key come first.
	etcd.plant(3)
	s := etcd.with(keyFile(t, "secretbox:k", "identity"))
	server := s.serve()
	server.create(v1, "sealed", minimalSpec[v1])
	server.Stop()
	from := s.backUp()
	saved, err := os.ReadFile(strings.TrimPrefix(from, "--from="))
	check(t, err)
	flipped := []byte(string(saved))
	flipped[len(flipped)/2] ^= 1
	s.clear()
	s.put("other", oldValue("other", 1))
	before, err := s.etcd.Get(t.Context(), "any")
	check(t, err)

	s.run("recover", "--prune", foreign).exits(1, "nothing was written", "no objects of this API")
	s.run("recover", "--prune", from, "--etcd-prefix=/typo").exits(1, "--etcd-prefix is wrong")
	s.run("recover", "--prune", "--from", tempFile(t, string(flipped))).exits(1, "damaged")
	s.run("recover", "--prune", "--from", tempFile(t, string(saved[:len(saved)-100]))).exits(1, "cut short")
	s.run("recover", "--prune", "--from", "-").exits(1, "cut short")
	etcd.run("recover", "--prune", from).exits(1, "plain text", "encrypted with the key secretbox:k")
	etcd.with(keyFile(t, "identity")).run("recover", "--prune", from).exits(1, "nothing was written", "encrypted with the key secretbox:k")
	etcd.with(keyFile(t, "secretbox:k=another", "identity")).run("recover", "--prune", from).exits(1, "nothing was written", "undecryptable")
	etcd.with(keyFile(t, "secretbox:k")).run("recover", "--prune", from).exits(1, "nothing was written", "no identity provider")
	s.run("recover", "wp", "typo", from).exits(1, "has nothing at "+keyOf+"typo")
	for _, wrong := range [][]string{{}, {from, "pods"}, {from, "wp", ""}, {from, "-n", ""}, {from, "wp", "a/b"}, {from, "--to", "v9"}, {from, "--rate", "-1"}} {
		s.run(append([]string{"recover", "--prune"}, wrong...)...).exits(2)
	}
	after, err := s.etcd.Get(t.Context(), "any")
	check(t, err)
	same(t, "etcd's revision", after.Header.Revision, before.Header.Revision)

	// With no server live, each object keeps its version.
	check(t, apiserver.Run(t.Context(), s.api, append([]string{"storage", "recover", "--from", "-"}, s.flags...),
		apiserver.Options{Stdin: strings.NewReader(string(saved)), Stdout: servertest.NewOutput(), Stderr: servertest.NewOutput()}))
	same(t, "stored versions", s.count().StoredVersions, map[string]int{v1: 1, v1alpha1: 4})
}

func TestRecoverRefusesAnotherAPI(t *testing.T) {
	t.Parallel()
	shop := newSite(t)
	shop.serve(shelfFiles(t, false)).send(http.StatusCreated, http.MethodPost, "/apis/"+shelfGroup+"/v1/shelves", "application/yaml",
		"{apiVersion: "+shelfGroup+"/v1, kind: Shelf, metadata: {name: top}}")
	foreign := shop.backUp()

	s := newSite(t)
	s.plant(2)
	before := s.revisions()
	s.run("recover", foreign, "--prune").exits(1, "nothing was written", "another API ("+shelfGroup+")", "--force")
	same(t, "revisions", s.revisions(), before)

	// Nor may it pass for the lost store, which would let the cluster collect every dependent.
	s.wipe()
	ours := clusterRecord{}
	ours.knows(s, true, "its first store")
	s.wipe()
	ours.knows(s, false, "an empty store")
	s.serve()
	s.run("recover", foreign).exits(1, "another API")
	ours.knows(s, false, "an empty store")
	s.run("recover", "shelves", foreign, "--force").exits(0, "created 1")
}

func TestEveryRestorePassesTheOneBefore(t *testing.T) {
	t.Parallel()
	current := local(t).serve()
	current.create(v1, "first", minimalSpec[v1])
	backUp := func() string { return strings.TrimPrefix(local(t, "--data-dir="+current.DataDir).backUp(), "--from=") }
	oldest := backUp()
	for round, file := range []func() string{func() string { return oldest }, backUp, func() string { return oldest }} {
		file := file()
		for i := range 5 {
			current.create(v1, fmt.Sprint("later-", round, "-", i), minimalSpec[v1])
		}
		lastSeen := parse(t, current.get(path(v1, ""))).GetResourceVersion()
		current.Stop()
		current = server{Server: servertest.New(t, pooltest.API()), t: t}
		local(t).run("restore", file, "--data-dir", current.DataDir).exits(0)
		current.Restart()
		contains(t, current.get(path(v1, "?watch=true&timeoutSeconds=30&resourceVersion="+lastSeen)), `"code":410`)
	}
}
