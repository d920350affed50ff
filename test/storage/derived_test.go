package storage

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Each folder of testdata/derived/values holds raw etcd values with carriers in
// format 2, in NAME.value, and what each version showed of them, in NAME.json.
// They are never edited. When the stored form changes, add a folder with
//
//	go test ./test/storage -run TestDerivedCarrierFixtures -record NEW-FOLDER
const (
	derivedFixtures = "testdata/derived/values"
	jobsAPI         = "testdata/derived/api"
	jobsGroup       = "fixture.example.com"
	jobKey          = "/registry/" + jobsGroup + "/jobs/default/"
)

var jobVersions = []string{v1alpha1, v1}

func jobPath(version, rest string) string {
	return "/apis/" + jobsGroup + "/" + version + "/namespaces/default/jobs" + rest
}

func TestDerivedCarrierFixtures(t *testing.T) {
	t.Parallel()
	if *recordInto != "" {
		recordJobs(t, filepath.Join(derivedFixtures, *recordInto))
	}
	folders, err := filepath.Glob(derivedFixtures + "/*")
	if err != nil || len(folders) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			s := newSite(t).with("--api=" + jobsAPI)
			for name, value := range readFiles(t, folder+"/*.value") {
				_, err := s.etcd.Put(t.Context(), jobKey+name, value)
				check(t, err)
			}
			count := s.count()
			same(t, "unreadable values and unknown fields", len(count.Unreadable)+len(count.UnknownFields), 0)
			want := readFiles(t, folder+"/*.json")
			for _, version := range jobVersions {
				server := s.serve("--storage-version=jobs=" + version)
				same(t, "the jobs before a migration to "+version, server.jobs(), want)
				s.run("migrate").exits(0)
				same(t, "the jobs after it", server.jobs(), want)
				server.Stop()
			}
		})
	}
}

// jobs returns the spec and status of each job at each version, as JSON.
func (s server) jobs() map[string]string {
	jobs := map[string]string{}
	for _, version := range jobVersions {
		var list unstructured.UnstructuredList
		check(s.t, list.UnmarshalJSON([]byte(s.get(jobPath(version, "")))))
		for _, job := range list.Items {
			name := job.GetName()
			delete(job.Object, "metadata")
			shown, err := json.Marshal(job.Object)
			check(s.t, err)
			jobs[name] += string(shown) + "\n"
		}
	}
	return jobs
}

func recordJobs(t *testing.T, folder string) {
	check(t, os.MkdirAll(folder, 0o755))
	s := newSite(t)
	for _, stored := range jobVersions {
		server := s.serve("--api="+jobsAPI, "--storage-version=jobs="+stored)
		create := func(version, name, spec string) {
			server.send(http.StatusCreated, http.MethodPatch, jobPath(version, "/"+stored+"-"+name+"?fieldManager=author"), applyPatch,
				fmt.Sprintf("{apiVersion: %s/%s, kind: Job, metadata: {name: %s-%s}, spec: %s}", jobsGroup, version, stored, name, spec))
		}
		const rich = `{limits: {seconds: 90, cost: 0.5}, mode: Careful, images: ["a:1", "b:2"], steps: [{name: build, tty: true}, {name: test}],
			env: [{name: Z, value: "1"}, {name: TOKEN, secret: token}, {name: A, value: "2", secret: "<é & 日本語>"}]}`
		create(v1, "rich", rich)
		create(v1, "passed-on", rich)
		create(v1, "empty-parent", "{limits: {}}")
		create(v1alpha1, "spelled", `{timeout: 1500ms, mode: fast, legacy: {a.b: [1, null]}}`)
		create(v1alpha1, "unconvertible", "{timeout: soon}")
		server.patch(jobPath(v1, "/"+stored+"-rich/status"), `{"status":{"phase":"Running","attempts":2}}`)
		server.Stop()
		if stored == v1alpha1 {
			// A server that knows only v1alpha1 reorders a list, and keeps what it cannot place.
			older, _, _ := strings.Cut(readFiles(t, jobsAPI+"/*.yaml")["jobs"], "  - name: v1\n")
			file := filepath.Join(t.TempDir(), "jobs.yaml")
			check(t, os.WriteFile(file, []byte(older), 0o600))
			server = s.serve("--api=" + file)
			server.patch(jobPath(v1alpha1, "/v1alpha1-passed-on"), `{"spec":{"steps":[{"name":"test"},{"name":"build"}]}}`)
			server.Stop()
		}
	}
	for name, shown := range s.serve("--api=" + jobsAPI).jobs() {
		response, err := s.etcd.Get(t.Context(), jobKey+name)
		check(t, err)
		check(t, os.WriteFile(filepath.Join(folder, name+".json"), []byte(shown), 0o644))
		check(t, os.WriteFile(filepath.Join(folder, name+".value"), response.Kvs[0].Value, 0o644))
	}
}
