package storage

import (
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/ops/retire"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/pkg/generated/clientset/versioned"
)

const askNobody = "--quiet-for=0"

func (o outcome) endsWith(part string) {
	o.t.Helper()
	lines := strings.Split(strings.TrimSpace(o.stdout), "\n")
	contains(o.t, lines[len(lines)-1], part)
}

func (s server) apply(code int, name, manager, spec string) string {
	s.t.Helper()
	return s.send(code, http.MethodPatch, path(v1, "/"+name+"?fieldManager="+manager), applyPatch, manifest(v1, name, spec))
}

func TestRetireKeepsValuesAndOwnership(t *testing.T) {
	t.Parallel()
	s := newSite(t).with(keyFile(t, "aesgcm:k"))
	server := s.serve(storing(v1alpha1))
	n := server.populate("") + 1
	server.create(v1alpha1, "old", `{size: 2, image: "worker:1", env: {A: "1", B: "2"}}`)
	server.patch(path(v1alpha1, "/old/scale?fieldManager=scaler"), `{"spec":{"replicas":3}}`)
	server.own(v1alpha1, "old", "full")
	planned := s.revisions()
	s.run("retire", "wp", v1alpha1, askNobody).exits(1, "is the storage version of the live server "+server.id(), "--storage-version workerpools=v1").endsWith("run this again")
	server.Stop()
	server = s.serve()
	want := server.view(v1)

	var report retire.Report
	check(t, json.Unmarshal([]byte(s.run("retire", "wp", v1alpha1, askNobody, "--dry-run", "-o", "json").exits(0, `"inTheWay": []`).stdout), &report))
	same(t, "stored, managed, owned and rewritten", []int{report.Stored, report.Managed, report.Owned, report.Rewritten}, []int{n, 2, 1, n})
	s.run("retire", "wp", v1alpha1).exits(1, "called by ", "(patch)", "No stored object was changed")
	same(t, "revisions", s.revisions(), planned)

	s.run("retire", "wp", v1alpha1, askNobody).exits(0, "Rewrote 6 objects", "No cluster was searched", "Take a new snapshot").endsWith("--runtime-config " + group + "/v1alpha1=false")
	got := server.view(v1)
	same(t, "the owner's version", got["full"].GetOwnerReferences()[0].APIVersion, group+"/v1")
	for name, pool := range want {
		// All else must be as it was: values, generation, and each manager's name, operation and time.
		owners, before, after := pool.GetOwnerReferences(), pool.GetManagedFields(), got[name].GetManagedFields()
		for i := range owners {
			owners[i].APIVersion = group + "/v1"
		}
		for i := range min(len(before), len(after)) {
			if before[i].APIVersion == group+"/v1alpha1" {
				before[i].APIVersion, before[i].FieldsV1 = group+"/v1", after[i].FieldsV1
			}
		}
		pool.SetOwnerReferences(owners)
		pool.SetManagedFields(before)
	}
	same(t, "the pools", got, want)
	retired := s.revisions()
	s.run("retire", "wp", v1alpha1, askNobody).exits(0, "No stored object was changed")
	same(t, "revisions after a second run", s.revisions(), retired)

	server.Stop()
	server = s.serve("--runtime-config=" + group + "/v1alpha1=false")
	s.run("status").exits(0, "v1alpha1 can be retired")
	s.run("retire", "wp", v1alpha1, askNobody).exits(0).endsWith("Next: deploy a build")

	// In a build without the version, its managers conflict and prune as they did.
	server.Stop()
	server = s.build(withoutV1alpha1()).serve()
	contains(t, server.apply(http.StatusConflict, "old", "other", `{replicas: 9}`), "scaler")
	contains(t, server.apply(http.StatusConflict, "old", "other", `{template: {containers: [{name: worker, image: "worker:9"}]}}`), "at-v1alpha1")
	pool := server.apply(http.StatusOK, "old", "at-v1alpha1", `{template: {containers: [{name: worker, image: "worker:2", env: [{name: A, value: "1"}]}]}}`)
	if contains(t, pool, `"replicas":3`, "worker:2", `"name":"A"`); strings.Contains(pool, `"name":"B"`) {
		t.Errorf("what its manager left out was not pruned: %s", pool)
	}
}

func TestKubectlTakesOverFromItselfAfterAVersionHasLeft(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := s.serve()
	sent := `{"apiVersion":"` + group + `/v1alpha1","kind":"WorkerPool","metadata":{"name":"old"},"spec":{"size":2,"image":"worker:1"}}`
	const clientSide = "?fieldManager=kubectl-client-side-apply"
	server.send(http.StatusCreated, http.MethodPost, path(v1alpha1, clientSide), "application/json", sent)
	server.patch(path(v1alpha1, "/old"+clientSide), lastApplied(strconv.Quote(sent)))
	server.patch(path(v1, "/old/scale?fieldManager=scaler"), `{"spec":{"replicas":3}}`)
	checkConflicts := func() {
		t.Helper()
		const newImage = `{template: {containers: [{name: worker, image: "worker:2"}]}}`
		server.apply(http.StatusOK, "old", "kubectl&dryRun=All", newImage)
		contains(t, server.apply(http.StatusConflict, "old", "other", newImage), "kubectl-client-side-apply")
		contains(t, server.apply(http.StatusConflict, "old", "kubectl", `{replicas: 9}`), "scaler")
	}
	checkConflicts()
	s.run("retire", "wp", v1alpha1, askNobody).exits(0)
	checkConflicts()
	server.Stop()
	server = s.build(withoutV1alpha1()).serve()
	checkConflicts()
}

func TestRetireWaitsForQuiet(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.plant(1)
	server := s.serve()
	events, err := versioned.NewForConfigOrDie(server.as("watcher")).WorkloadsV1alpha1().WorkerPools("").Watch(t.Context(), metav1.ListOptions{})
	check(t, err)
	// The server has not saved this call yet.
	s.run("retire", "wp", v1alpha1, "--quiet-for=1s").exits(1, "with watcher (watch)")
	events.Stop()
	server.Stop()
	servertest.Eventually(t, func() error {
		if o := s.run("retire", "wp", v1alpha1, "--quiet-for=1s", "--to", v1); o.code != 0 {
			return errors.New(o.stdout + o.stderr)
		}
		return nil
	})
	s.run("retire", "wp", v1alpha1, "--to", v1).exits(1, "with watcher (watch)", "recorded only since")
}

func TestRetireRefusals(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run("retire", "wp", v1alpha1, "--to", v1).exits(1, "--etcd-prefix is wrong")
	for _, wrong := range [][]string{
		{"wp"}, {"pods", v1}, {"wp", "v9"}, {"wp", ""}, {"wp", v1, "--to", v1}, {"wp", v1, "--to", "v9"}, {"wp", v1, "--fix-references"},
		{"wp", v1, "--kubeconfig="}, {"wp", v1, "--quiet-for=-1s"}, {"wp", v1, "--quiet-for=1000h"}, {"wp", v1, "--rate=-1"},
	} {
		s.run(append([]string{"retire"}, wrong...)...).exits(2)
	}
	s.plant(1)
	s.run("retire", "wp", v1beta1, askNobody).exits(1, "--to v1")
	s.run("retire", "wp", v1beta1, askNobody, "--to", v1, "--kubeconfig", tempFile(t, "junk")).exits(1, "the kubeconfig")
	s.put("broken", "junk")
	s.run("retire", "wp", v1beta1, askNobody, "--to", v1).exits(1, keyOf+"broken: garbage").endsWith("skipped objects")
}
