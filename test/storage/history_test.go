package storage

import (
	"encoding/json"
	"flag"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/strata/strata/internal/servertest"
)

// Each file of testdata/history holds what one release left in etcd for a kind with
// four versions, with what it showed and exported. They are never edited, and nor is
// fourVersions. When the stored form changes, add a file with
//
//	go test ./test/storage -run TestHistoryFixtures -record NAME [-release BINARY]
const historyFixtures = "testdata/history"

var release = flag.String("release", "", "the strata binary of an earlier release, to record or to run beside this build")

const (
	stepsWith    = "steps: {type: array, items: {type: object, properties: {name: " + aString
	allVerbs     = "verbs: {type: array, items: {type: string, enum: [get, delete]}}"
	limitsObject = "limits: {type: object, properties: {seconds: " + anInteger + ", cost: " + anInteger + "}}"
)

var fourVersions = gadgetFiles{
	specs: []string{
		"size: " + anInteger + ", " + allVerbs + ", " + stepsWith + "}}}, legacy: " + aString,
		"count: " + anInteger + ", minutes: " + anInteger + ", verbs: {type: array, items: {type: string, enum: [get]}}, " + stepsWith + ", shell: " + aString + "}}}, mode: {type: string, default: Auto}",
		"count: " + anInteger + ", timeout: " + anInteger + ", " + allVerbs + ", " + stepsWith + ", tty: {type: boolean}}}}, mode: " + aString,
		"replicas: " + anInteger + ", " + limitsObject + ", " + allVerbs + ", " + stepsWith + ", terminal: {type: boolean}}}}, mode: " + aString + ", retries: {type: integer, default: 5}",
	},
	steps: "{from: v1, to: v2, rules: [{from: .spec.size, to: .spec.count}]}, " +
		"{from: v2, to: v3, rules: [{from: .spec.minutes, to: .spec.timeout, forward: self * 60, backward: self / 60}]}, " +
		"{from: v3, to: v4, rules: [{from: .spec.count, to: .spec.replicas}, {from: .spec.timeout, to: .spec.limits.seconds}, {from: '.spec.steps[*].tty', to: '.spec.steps[*].terminal'}]}",
}

// withoutTheMiddle also changes a default.
var withoutTheMiddle = gadgetFiles{
	specs: []string{fourVersions.specs[0], "", "", strings.Replace(fourVersions.specs[3], "default: 5", "default: 7", 1)},
	steps: "{from: v1, to: v4, rules: [{from: .spec.size, to: .spec.replicas}]}",
}

// writtenAtEachVersion holds the specs of gadgets by the version at which they are created.
var writtenAtEachVersion = map[string]string{
	"v1": "size: 3, verbs: [delete, get], steps: [{name: a}], legacy: kept",
	"v2": "count: 2, minutes: 10, verbs: [get], steps: [{name: a, shell: sh}, {name: b}]",
	"v3": "timeout: 601, verbs: [delete], steps: [{name: a}, {name: b, tty: true}], mode: Manual",
	"v4": "replicas: 1, limits: {seconds: 600, cost: 2}, verbs: [get, delete], steps: [{name: a, terminal: true}], retries: 5",
}

type historyFixture struct {
	// Etcd holds the values by their keys, Shown is what gadgets returned, and Exports holds answers to a get.
	Etcd    map[string][]byte `json:"etcd"`
	Shown   map[string]string `json:"shown"`
	Exports []string          `json:"exports"`
}

func TestHistoryFixtures(t *testing.T) {
	t.Parallel()
	if *recordInto != "" {
		recordHistory(t, filepath.Join(historyFixtures, *recordInto+".json"))
	}
	for name, text := range readFiles(t, historyFixtures+"/*.json") {
		var fixture historyFixture
		check(t, json.Unmarshal([]byte(text), &fixture))
		remaining := maps.Clone(fixture.Shown)
		maps.DeleteFunc(remaining, func(key, _ string) bool { return strings.HasSuffix(key, " v2") || strings.HasSuffix(key, " v3") })

		t.Run(name+" by the runbook", func(t *testing.T) {
			t.Parallel()
			s := fixture.load(t)
			server := s.serve(fourVersions.flag(t), storingGadgets("v4"))
			same(t, "the gadgets", server.gadgets(fourVersions.versions()...), fixture.Shown)
			s.run("retire", "gadgets", "v2", askNobody).exits(0)
			s.run("retire", "gadgets", "v3", askNobody).exits(0)
			server.Stop()
			server = s.serve(withoutTheMiddle.flag(t))
			same(t, "the gadgets without the middle versions", server.gadgets(withoutTheMiddle.versions()...), remaining)
			s.run("migrate").exits(0)
			same(t, "the gadgets after a migration", server.gadgets(withoutTheMiddle.versions()...), remaining)
		})
		t.Run(name+" with new files at once", func(t *testing.T) {
			t.Parallel()
			s, remaining := fixture.load(t), maps.Clone(remaining)
			for _, version := range []string{"v2", "v3"} {
				_, err := s.etcd.Delete(t.Context(), gadgetKey+version+"-", clientv3.WithPrefix())
				check(t, err)
				maps.DeleteFunc(remaining, func(key, _ string) bool { return strings.HasPrefix(key, version+"-") })
			}
			same(t, "the gadgets", s.serve(withoutTheMiddle.flag(t)).gadgets(withoutTheMiddle.versions()...), remaining)
		})
		t.Run(name+" exported", func(t *testing.T) {
			t.Parallel()
			server := newSite(t).serve(fourVersions.flag(t))
			for _, export := range fixture.Exports {
				gadget := parse(t, export)
				gadget.SetResourceVersion("")
				body, err := gadget.MarshalJSON()
				check(t, err)
				version := gadget.GroupVersionKind().Version
				server.send(http.StatusCreated, http.MethodPost, gadgetPath(version, ""), "", string(body))
				compared := fourVersions.versions()
				if len(gadget.GetAnnotations()) == 0 {
					// It is a plain manifest, which each release converts by its own rules.
					compared = []string{version}
				}
				for key, shown := range server.gadgets(compared...) {
					same(t, key+", from an export at "+version, shown, fixture.Shown[key])
				}
				server.send(http.StatusOK, http.MethodDelete, gadgetPath(version, "/"+gadget.GetName()), "", "")
			}
		})
	}
}

func (f historyFixture) load(t *testing.T) site {
	s := newSite(t)
	for key, value := range f.Etcd {
		_, err := s.etcd.Put(t.Context(), key, string(value))
		check(t, err)
	}
	return s
}

// serveRelease is serve for the binary of -release, if there is one.
func (s site) serveRelease(flags ...string) server {
	if *release == "" {
		return s.serve(flags...)
	}
	return server{Server: servertest.StartProcess(s.t, *release, append(flags, s.flags...)...).Server, t: s.t}
}

// recordHistory names each gadget STORED-WRITTEN, after two versions.
func recordHistory(t *testing.T, file string) {
	s, fixture := newSite(t), historyFixture{Etcd: map[string][]byte{}}
	for _, stored := range fourVersions.versions() {
		server := s.serveRelease(fourVersions.flag(t), storingGadgets(stored))
		for _, written := range fourVersions.versions() {
			server.createGadget(written, stored+"-"+written, writtenAtEachVersion[written])
			fixture.Exports = append(fixture.Exports, server.get(gadgetPath(stored, "/"+stored+"-"+written)))
		}
		fixture.Shown = server.gadgets(fourVersions.versions()...)
		server.Stop()
	}
	for _, prefix := range []string{gadgetKey, "/registry/_strata/_definitions/", "/registry/_strata/_history/"} {
		response, err := s.etcd.Get(t.Context(), prefix, clientv3.WithPrefix())
		check(t, err)
		for _, kv := range response.Kvs {
			fixture.Etcd[string(kv.Key)] = kv.Value
		}
	}
	text, err := json.MarshalIndent(fixture, "", " ")
	check(t, err)
	check(t, os.MkdirAll(historyFixtures, 0o755))
	check(t, os.WriteFile(file, append(text, '\n'), 0o644))
}
