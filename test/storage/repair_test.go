package storage

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/servertest"
)

func TestGarbageAmongObjects(t *testing.T) {
	s := newSite(t)
	s.plant(100)
	server := s.serve()
	const name = "pool-0050-bad"
	awaitList := func() {
		t.Helper()
		servertest.Eventually(t, func() error {
			if code, answer := server.Do(servertest.Request{Method: http.MethodGet, Path: path(v1, "")}); code != http.StatusOK {
				return fmt.Errorf("%d %s", code, answer)
			}
			return nil
		})
		same(t, "listed pools", len(server.view(v1)), 100)
	}
	for _, value := range []string{"\x00\xffjunk", "k8s:enc:aescbc:v1:lost:\x01\x02"} {
		s.put(name, value)
		for _, query := range []string{"", "?limit=500", "?labelSelector=a%3Db"} {
			contains(t, server.send(http.StatusInternalServerError, http.MethodGet, path(v1, query), "", ""), keyOf+name, "strata storage status")
		}
		for _, request := range []servertest.Request{
			{Method: http.MethodGet, Path: path(v1, "/"+name)},
			{Method: http.MethodDelete, Path: path(v1, "/"+name)},
			{Method: http.MethodPatch, Path: path(v1, "/"+name), ContentType: mergePatch, Body: "{}"},
			{Method: http.MethodGet, Path: path(v1, "?watch=true")},
		} {
			contains(t, server.send(http.StatusInternalServerError, request.Method, request.Path, request.ContentType, request.Body), keyOf+name, "strata storage status")
		}
		server.get(path(v1, "/"+poolName(1)))
		server.get("/readyz")
		awaitMetrics(server, `unreadable_values{resource="`+resource+`"} 1`)
		s.run("status").exits(1, keyOf+name, "strata storage quarantine KEY").lacks("can be retired")

		s.run("quarantine", keyOf+name).exits(0, "dependents may be collected")
		awaitList()
		awaitMetrics(server, `unreadable_values{resource="`+resource+`"} 0`, `quarantined_values{resource="`+resource+`"} 1`)
		s.run("status").exits(0, "Quarantined:\n  "+keyOf+name)

		s.run("release", keyOf+name).exits(0, "unreadable here")
		same(t, "the released bytes", s.raw(name), value)
		s.run("quarantine", keyOf+name).exits(0)
		s.run("discard", keyOf+name).exits(0)
		awaitList()
	}

	// A server starts on garbage too, or nobody could reach it to repair that.
	server.Stop()
	s.put(name, "junk")
	server = s.serve("--storage-initialization-timeout=1s")
	contains(t, server.Log(), keyOf+name)
	contains(t, server.send(http.StatusInternalServerError, http.MethodGet, path(v1, ""), "", ""), keyOf+name)
	s.run("quarantine", keyOf+name).exits(0)
	awaitList()
}

// The tests of internal/etcd/stored have each kind of damage.
func TestCommandsNameUnreadableValues(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.plant(2)
	damage := map[string]struct{ value, reason string }{
		"empty":     {"", "empty"},
		"encrypted": {"k8s:enc:kms:v2:vault:\x00\x01", "encrypted with the key kms:vault"},
		"version":   {strings.Replace(oldValue("x", 1), v1alpha1, "v9", 1), "unknown version: it is stored at v9"},
	}
	for name, d := range damage {
		s.put(name, d.value)
	}
	count := s.count()
	same(t, "objects, readable and unreadable", []int{count.Objects, count.StoredVersions[v1alpha1], len(count.Unreadable)}, []int{2 + len(damage), 2, len(damage)})
	all := s.run("get", "workerpools", "-o", "json").exits(1, poolName(0), poolName(1))
	if !json.Valid([]byte(all.stdout)) {
		t.Errorf("the rest is not JSON:\n%s", all.stdout)
	}
	for _, found := range count.Unreadable {
		name := strings.TrimPrefix(found.Key, keyOf)
		contains(t, found.Reason, damage[name].reason)
		contains(t, all.stderr, found.Key+": "+found.Reason)
		s.run("get", "workerpools", name).exits(1, found.Key+": "+found.Reason)
	}
	s.run("get", "workerpools", "absent").exits(1, "missing: etcd has no key "+keyOf+"absent")
}

func TestQuarantineNeverOverwrites(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.plant(2)
	name := poolName(0)
	key, original := keyOf+name, s.raw(name)
	s.run("quarantine", key).exits(1, "is readable", "dependents may be collected", "--force")
	s.run("quarantine", "/registry/pods/default/a", "--force").exits(1, "not the key of an object")
	s.run("quarantine", keyOf+"absent").exits(1, "missing")
	s.run("release", key).exits(1, "not in quarantine")
	s.run("discard", key).exits(1, "not in quarantine")
	same(t, "the value after the refusals", s.raw(name), original)

	s.run("quarantine", key, "--force").exits(0)
	s.run("quarantine", key, "--force").exits(1, "in quarantine already")
	s.run("migrate", "--to", v1).exits(0)
	same(t, "retirable with v1alpha1 in quarantine", s.count().Retirable, []string{v1beta1})

	s.put(name, "successor")
	s.run("release", key).exits(1, "never overwritten")
	s.run("quarantine", key).exits(1, "never overwritten")
	same(t, "the successor", s.raw(name), "successor")
	s.clear()
	s.run("release", key).exits(0)
	same(t, "the released value", s.raw(name), original)

	s.run("migrate", "--to", v1).exits(0)
	s.put("sealed", "k8s:enc:aescbc:v1:lost:xxxx")
	s.run("quarantine", keyOf+"sealed").exits(0)
	same(t, "retirable with a value of any version in quarantine", s.count().Retirable, []string{})
	s.run("discard", keyOf+"sealed").exits(0)
	same(t, "retirable", s.count().Retirable, []string{v1alpha1, v1beta1})
}

func TestBytesFromEtcdAreEscaped(t *testing.T) {
	t.Parallel()
	const hostile = "\x1b]0;x\a\u009b31m\x7f\r"
	quoted, err := json.Marshal(hostile)
	check(t, err)
	inJSON := strings.Trim(string(quoted), `"`)
	s := newSite(t)
	s.put("key"+hostile+"\xff'", "junk"+hostile)
	s.put("version", strings.Replace(oldValue("version", 1), v1alpha1, inJSON, 1))
	s.put("encrypted", "k8s:enc:aescbc:v1:"+hostile+":x")
	s.put("fields", strings.Replace(oldValue("fields", 1), `"generation"`,
		fmt.Sprintf(`%[1]s:1,"annotations":{"a":%[1]s},"managedFields":[{"manager":%[1]s,"apiVersion":%[1]s}],"generation"`, quoted), 1))
	s.record(hostile, v1, nil)

	for _, args := range [][]string{
		{"status"}, {"status", "-o", "json"}, {"migrate"}, {"migrate", "-o", "json"}, {"migrate", "--to", v1beta1},
		{"get", "wp"}, {"get", "wp", "-o", "json"}, {"get", "wp", "--as-version", v1}, {"get", "wp", "version"},
	} {
		o := s.run(args...).exits(1)
		if text := o.stdout + o.stderr; !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
			t.Errorf("storage %q prints control characters: %q", args, text)
		}
	}
	for _, format := range []string{"yaml", "json"} {
		same(t, "an annotation through "+format, parse(t, s.run("get", "wp", "fields", "-o", format).exits(0).stdout).GetAnnotations()["a"], hostile)
	}
	// A key can be given back as it is reported.
	for _, found := range s.count().Unreadable {
		s.run("quarantine", found.Key).exits(0)
	}
	s.run("status").exits(0).lacks("\x1b")
}

// A server reads only a value's kind, version and name at first, so this damage shows when a request needs the object.
func TestDamageDeepInAValue(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.plant(3)
	server := s.serve()
	const name = "deep"
	var before metav1.PartialObjectMetadataList
	check(t, json.Unmarshal([]byte(server.get(path(v1, ""))), &before))
	s.put(name, strings.Replace(oldValue(name, 1), `"size":1`, `"size":"one"`, 1))

	for _, request := range []servertest.Request{
		// A selector must not leave out what it cannot judge.
		{Method: http.MethodGet, Path: path(v1, "?labelSelector=a%3Db")},
		{Method: http.MethodGet, Path: path(v1, "")},
		{Method: http.MethodGet, Path: path(v1, "?watch=true")},
		{Method: http.MethodGet, Path: path(v1, "/"+name)},
		{Method: http.MethodDelete, Path: path(v1, "/"+name)},
		{Method: http.MethodPatch, Path: path(v1, "/"+name), ContentType: mergePatch, Body: "{}"},
	} {
		contains(t, server.send(http.StatusInternalServerError, request.Method, request.Path, request.ContentType, request.Body), keyOf+name, "malformed", "strata storage status")
	}
	server.get(path(v1, "/"+poolName(1)))
	server.get("/apis/" + group + "/v1/namespaces/other/workerpools")

	s.run("quarantine", keyOf+name).exits(0)
	same(t, "listed pools", len(server.view(v1)), 3)
	// The watch history still has the damaged value, on which this watch would break off again and again.
	resume := "?watch=true&timeoutSeconds=1&resourceVersion=" + before.ResourceVersion
	contains(t, server.get(path(v1, resume)), `"code":410`)
	same(t, "the events of another namespace", server.get("/apis/"+group+"/v1/namespaces/other/workerpools"+resume), "")
}
