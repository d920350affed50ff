package storage

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	workloadsv1alpha1 "github.com/strata/strata/pkg/apis/workloads/v1alpha1"
)

// Each folder of testdata/stored holds raw etcd values that some build wrote,
// in NAME.value, and what it showed of them at v1, in NAME.json. They are never
// edited: every later build must open them whole. When the stored form changes,
// add a folder with
//
//	go test ./test/storage -run TestStoredFixtures -record NEW-FOLDER
const fixtures = "testdata/stored"

var recordInto = flag.String("record", "", "record this build's stored values in a new folder of "+fixtures)

var fixtureKeys = []string{"aescbc:fixture", "aesgcm:fixture", "secretbox:fixture"}

func TestStoredFixtures(t *testing.T) {
	t.Parallel()
	if *recordInto != "" {
		record(t, filepath.Join(fixtures, *recordInto))
	}
	folders, err := filepath.Glob(fixtures + "/*")
	if err != nil || len(folders) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			s := newSite(t).with(keyFile(t, append([]string{"identity"}, fixtureKeys...)...))
			want := map[string]*unstructured.Unstructured{}
			for name, value := range readFiles(t, folder+"/*.value") {
				s.put(name, value)
			}
			for name, shown := range readFiles(t, folder+"/*.json") {
				want[name] = parse(t, shown)
			}
			count := s.count()
			same(t, "unreadable values and unknown fields", len(count.Unreadable)+len(count.UnknownFields), 0)
			server := s.serve()
			same(t, "the pools", server.view(v1), want)
			s.run("migrate").exits(0)
			same(t, "the pools after a migration", server.view(v1), want)

			oldest := server.view(v1alpha1)
			s.run("retire", "wp", v1beta1, askNobody).exits(0)
			server.Stop()
			server = s.build(buildWithout(v1beta1, workloadsv1alpha1.AddToScheme)).serve()
			same(t, "the pools at v1 without the middle version", withoutManagers(server.view(v1)), withoutManagers(want))
			same(t, "the pools at v1alpha1 without it", withoutManagers(server.view(v1alpha1)), withoutManagers(oldest))
		})
	}
}

func withoutManagers(pools map[string]*unstructured.Unstructured) map[string]*unstructured.Unstructured {
	for _, pool := range pools {
		pool.SetManagedFields(nil)
	}
	return pools
}

// readFiles returns the files that match a pattern, by name without extension.
func readFiles(t testing.TB, pattern string) map[string]string {
	files, err := filepath.Glob(pattern)
	if err != nil || len(files) == 0 {
		t.Fatalf("no files match %s: %v", pattern, err)
	}
	contents := map[string]string{}
	for _, file := range files {
		content, err := os.ReadFile(file)
		check(t, err)
		contents[strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))] = string(content)
	}
	return contents
}

func record(t *testing.T, folder string) {
	check(t, os.Mkdir(folder, 0o755))
	save := func(flag string, fill func(server)) {
		s := newSite(t)
		server := s.serve(flag)
		fill(server)
		for name, pool := range server.view(v1) {
			shown, err := json.Marshal(pool)
			check(t, err)
			check(t, os.WriteFile(filepath.Join(folder, name+".json"), append(shown, '\n'), 0o644))
			check(t, os.WriteFile(filepath.Join(folder, name+".value"), []byte(s.raw(name)), 0o644))
		}
		server.Stop()
	}
	for _, version := range versions {
		save(storing(version), func(s server) { s.populate(version + "-") })
	}
	for _, key := range fixtureKeys {
		save(keyFile(t, key), func(s server) { s.create(v1, strings.Replace(key, ":", "-", 1), fullSpec) })
	}
}
