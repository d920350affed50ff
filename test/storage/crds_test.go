package storage

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/strata/strata/internal/ops/migrate"
	"github.com/strata/strata/internal/servertest"
)

const (
	queueGroup = "messaging.example.com"
	queueKey   = "/registry/" + queueGroup + "/queues/default/"
	fullQueue  = `{consumers: 3, retention: {seconds: 60, messages: 100}, deadLetter: {queue: failed}}`
	// keptMessages is how etcd holds fullQueue's messages when the files lack that field.
	keptMessages = `\".messages\":{\"hidden\":100}`
)

// queueFiles returns --api for the example's CRD and Conversion, with some text replaced.
func queueFiles(t *testing.T, oldNew ...string) string {
	t.Helper()
	var text string
	for _, name := range []string{"queues.yaml", "conversion.yaml"} {
		content, err := os.ReadFile("../../artifacts/examples/crd/" + name)
		check(t, err)
		text += string(content) + "---\n"
	}
	for i := 0; i < len(oldNew); i += 2 {
		contains(t, text, oldNew[i])
		text = strings.ReplaceAll(text, oldNew[i], oldNew[i+1])
	}
	return "--api=" + tempFile(t, text)
}

// withoutMessages are the example's files, less one field of v1.
func withoutMessages(t *testing.T) string {
	return queueFiles(t, "                  messages: {type: integer, minimum: 1}\n", "", "    - {to: .spec.retention.messages}\n", "")
}

func queuePath(version, rest string) string {
	return "/apis/" + queueGroup + "/" + version + "/namespaces/default/queues" + rest
}

func (s server) createQueue(version, name, spec string) {
	s.t.Helper()
	s.send(http.StatusCreated, http.MethodPatch, queuePath(version, "/"+name+"?fieldManager=at-"+version), applyPatch,
		fmt.Sprintf("{apiVersion: %s/%s, kind: Queue, metadata: {name: %s}, spec: %s}", queueGroup, version, name, spec))
}

// queues returns all that clients see, but for resourceVersion.
func (s server) queues() (seen []map[string]any) {
	s.t.Helper()
	for _, version := range []string{v1, v1alpha1} {
		list, err := parse(s.t, s.get(queuePath(version, ""))).ToList()
		check(s.t, err)
		for _, item := range list.Items {
			item.SetResourceVersion("")
			seen = append(seen, item.Object)
		}
	}
	return seen
}

func (s site) rawQueue(name string) string {
	s.t.Helper()
	response, err := s.etcd.Get(s.t.Context(), queueKey+name)
	check(s.t, err)
	return string(response.Kvs[0].Value)
}

func (o outcome) dropped() map[string]int {
	o.t.Helper()
	var report struct{ Resources []migrate.Result }
	check(o.t, json.Unmarshal([]byte(o.stdout), &report))
	return report.Resources[0].DroppedFields
}

func TestListsOfACRDInPages(t *testing.T) {
	t.Parallel()
	server := newSite(t).serve(queueFiles(t))
	server.createQueue(v1, "a", fullQueue)
	server.createQueue(v1, "b", fullQueue)
	for _, version := range []string{v1, v1alpha1} {
		first, err := parse(t, server.get(queuePath(version, "?limit=1"))).ToList()
		check(t, err)
		same(t, "the remaining count", first.GetRemainingItemCount(), new(int64(1)))
		last := server.get(queuePath(version, "?limit=1&continue="+first.GetContinue()))
		contains(t, last, `"resourceVersion":"`+first.GetResourceVersion()+`","continue":""`, `"name":"b"`)
	}
}

func TestStorageCommandsNeedNoFiles(t *testing.T) {
	t.Parallel()
	s, files := newSite(t), queueFiles(t)
	server := s.serve(files, "--storage-version=queues=v1alpha1")
	server.createQueue(v1, "full", fullQueue)
	server.createQueue(v1alpha1, "old", `{ttl: 90m, mode: once}`)
	before := server.queues()
	server.send(http.StatusNotFound, http.MethodGet, path(v1, ""), "", "")

	report := s.report()
	same(t, "resources", len(report.Resources), 1)
	same(t, "stored versions", report.Resources[0].StoredVersions, map[string]int{v1alpha1: 2})
	s.run("get", "queues", "full").exits(0, "workers: 3", "carried-spec")
	backup := filepath.Join(t.TempDir(), "backup")
	s.run("snapshot", backup).exits(0)
	offline := site{t: t, api: s.api, flags: []string{"--snapshot=" + backup}}
	offline.run("get", "queue", "full", "--as-version", v1).exits(0, "consumers: 3", "messages: 100")
	offline.run("status").exits(0, "queues."+queueGroup+": 2 objects")
	elsewhere := newSite(t)
	elsewhere.run("recover", "--from", backup).exits(0, "created 2")
	elsewhere.run("get", "queues", "full", "--as-version", v1).exits(0, "messages: 100")

	_, err := s.etcd.Put(t.Context(), queueKey+"junk", "junk")
	check(t, err)
	s.run("status").exits(1, queueKey+"junk")
	s.run("quarantine", queueKey+"junk").exits(0)
	s.run("discard", queueKey+"junk").exits(0)

	config, err := os.ReadFile(strings.TrimPrefix(keyFile(t, "aesgcm:one", "identity"), "--encryption-provider-config="))
	check(t, err)
	sealed := s.with("--encryption-provider-config=" + tempFile(t, strings.Replace(string(config), resource, "queues."+queueGroup, 1)))
	server.Stop()
	server = sealed.serve(files, "--auto-migrate")
	servertest.Eventually(t, func() error {
		if count := sealed.count(); count.StoredVersions[v1] != 2 || count.EncryptionKeys["aesgcm:one"] != 2 {
			return fmt.Errorf("the count is %+v", count)
		}
		return nil
	})
	same(t, "the queues after the migration", server.queues(), before)
	server.Stop()
	sealed.run("migrate", "--to", v1alpha1).exits(0, "migrated 2 of 2")
	sealed.run("get", "queues", "old").exits(0, "ttl: 90m")

	_, err = s.etcd.Put(t.Context(), "/registry/_strata/_definitions/queues."+queueGroup, "junk")
	check(t, err)
	sealed.run("status").exits(1, "cannot be unpacked", "--api")
	sealed.run("status", files).exits(0, "2 objects")
	s.run("snapshot", backup+"2").exits(0)
}

func TestRemovingAFieldFromTheSchema(t *testing.T) {
	t.Parallel()
	const field = "spec.retention.messages"
	s, oldFiles, newFiles := newSite(t), queueFiles(t), withoutMessages(t)
	old := s.serve(oldFiles)
	for _, name := range []string{"a", "b"} {
		old.createQueue(v1, name, fullQueue)
	}
	old.createQueue(v1, "plain", `{}`)
	s.run("status", oldFiles).exits(0).lacks("UNKNOWN")
	s.run("status", newFiles).exits(1, queueKey+"a: "+field+" at v1 no longer shows its value", "after a rollout").lacks(queueKey + "plain")
	same(t, "a dry run before the rollout", s.run("migrate", newFiles, "--drop-unknown-fields", "--dry-run", "-o", "json").exits(0).dropped(), map[string]int{field: 2})
	s.run("migrate", newFiles, "--drop-unknown-fields").exits(1, old.id(), "another definition")

	// Side by side, each server does all that its files allow.
	fresh := s.serve(newFiles)
	for _, version := range []string{v1, v1alpha1} {
		fresh.patch(queuePath(version, "/a/scale"), `{"spec":{"replicas":5}}`)
		contains(t, old.get(queuePath(v1, "/a")), `"consumers":5`, `"messages":100`)
	}
	fresh.patch(queuePath(v1alpha1, "/plain"), `{"spec":{"workers":2}}`)
	old.patch(queuePath(v1, "/a"), `{"spec":{"consumers":2}}`)
	s.run("migrate", "--drop-unknown-fields").exits(1, "different definitions", "finish the rollout")

	// After a rollback the commands go by the old files again, although the new ones were recorded last.
	fresh.Stop()
	servertest.Eventually(t, func() error {
		if found := s.count().UnknownFields; len(found) > 0 {
			return fmt.Errorf("status finds %v", found)
		}
		return nil
	})

	old.Stop()
	fresh = s.serve(newFiles)
	same(t, "unknown fields", s.count().UnknownFieldCounts, map[string]int{field: 2})
	s.run("migrate").exits(0, "migrated 2 of 3")
	s.run("migrate", "--drop-unknown-fields", "--dry-run").exits(0, "would drop "+field+" from 2 objects")
	contains(t, s.rawQueue("a"), keptMessages)
	s.run("migrate", "--drop-unknown-fields").exits(0, "migrated 2 of 3", "dropped "+field+" from 2 objects")
	same(t, "the spec", parse(t, s.rawQueue("b")).Object["spec"], parse(t,
		`{kind: Queue, spec: {consumers: 3, delivery: AtLeastOnce, retention: {seconds: 60}, deadLetter: {queue: failed, afterAttempts: 5}}}`).Object["spec"])
	fresh.patch(queuePath(v1, "/a"), `{"spec":{"consumers":4}}`)
	s.run("status").exits(0).lacks(field)
}

func TestDeletingAnObjectThatHoldsARemovedField(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := s.serve(queueFiles(t))
	server.createQueue(v1, "a", fullQueue)
	server.patch(queuePath(v1, "/a"), `{"metadata":{"finalizers":["example.com/a","example.com/b","example.com/c"]}}`)
	server.Stop()

	server = s.serve(withoutMessages(t), "--storage-version=queues=v1alpha1")
	keeps := func(parts ...string) {
		t.Helper()
		contains(t, s.rawQueue("a"), append(parts, keptMessages)...)
	}
	server.patch(queuePath(v1, "/a"), `{"metadata":{"finalizers":["example.com/a","example.com/b"]}}`)
	keeps(`["example.com/a","example.com/b"]`)
	server.send(http.StatusOK, http.MethodDelete, queuePath(v1alpha1, "/a"), "", "")
	keeps("deletionTimestamp")
	server.patch(queuePath(v1alpha1, "/a"), `{"spec":{"workers":0}}`)
	keeps(`"workers":0`)

	read := server.get(queuePath(v1, "/a"))
	same(t, "the object after a write that changes nothing", server.send(http.StatusOK, http.MethodPut, queuePath(v1, "/a"), "", read), read)
	server.patch(queuePath(v1alpha1, "/a"), `{"metadata":{"finalizers":["example.com/a"]}}`)
	keeps(`["example.com/a"]`)
	server.patch(queuePath(v1, "/a"), `{"metadata":{"finalizers":null}}`)
	server.send(http.StatusNotFound, http.MethodGet, queuePath(v1, "/a"), "", "")
}

func TestAFieldOfARetiredVersionIsKeptUntilDropped(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := s.serve(queueFiles(t, "              workers: {", "              legacy: {type: string}\n              workers: {"))
	server.createQueue(v1alpha1, "old", `{legacy: keepsake, ttl: 1m0s}`)
	server.Stop()

	crd, err := os.ReadFile("../../artifacts/examples/crd/queues.yaml")
	check(t, err)
	onlyV1, _, _ := strings.Cut(string(crd), "  - name: v1alpha1")
	server = s.serve("--api=" + tempFile(t, onlyV1))
	server.patch(queuePath(v1, "/old"), `{"spec":{"consumers":4}}`)
	contains(t, s.rawQueue("old"), "keepsake")
	s.run("status").exits(0, queueKey+"old: it carries", "spec.legacy")
	s.run("status", "--api="+tempFile(t, onlyV1+"---\n"+strings.NewReplacer("queues", "topics", "Queue", "Topic").Replace(onlyV1))).
		exits(0, "one version and no objects:\n  topics."+queueGroup).lacks("0 objects")
	s.run("migrate", "--drop-unknown-fields").exits(0, "spec.legacy from 1 object")
	if stored := s.rawQueue("old"); strings.Contains(stored, "keepsake") || !strings.Contains(stored, `"seconds":60`) {
		t.Errorf("etcd holds %s", stored)
	}
}

func TestAFieldThatIsRemovedWhileItIsCarried(t *testing.T) {
	t.Parallel()
	const storeOld = "--storage-version=queues=v1alpha1"
	s, oldFiles, newFiles := newSite(t), queueFiles(t), withoutMessages(t)
	old := s.serve(oldFiles, storeOld)
	old.createQueue(v1, "a", fullQueue)
	s.run("status", newFiles).exits(1, "spec.retention.messages")

	fresh := s.serve(newFiles, storeOld)
	fresh.patch(queuePath(v1, "/a"), `{"spec":{"consumers":4}}`)
	fresh.patch(queuePath(v1alpha1, "/a"), `{"spec":{"ttl":"2m"}}`)
	contains(t, old.get(queuePath(v1, "/a")), `"consumers":4`, `"retention":{"messages":100,"seconds":120}`)

	old.Stop()
	s.run("migrate", newFiles, "--drop-unknown-fields").exits(0, "spec.retention.messages from 1 object")
	applied := fresh.send(http.StatusOK, http.MethodPatch, queuePath(v1, "/a?fieldManager=at-v1"), applyPatch,
		"{apiVersion: "+queueGroup+"/v1, kind: Queue, metadata: {name: a}, spec: {deadLetter: {queue: failed}}}")
	contains(t, applied, `"seconds":120`, `"queue":"failed"`)
	if stored := s.rawQueue("a"); strings.Contains(stored, "messages") {
		t.Errorf("etcd holds %s", stored)
	}
}

func TestFilesThatDoNotFitTheObjects(t *testing.T) {
	t.Parallel()
	s, files := newSite(t), queueFiles(t)
	clusterScoped, renamed := queueFiles(t, "Namespaced", "Cluster"), queueFiles(t, "kind: Queue", "kind: Line")
	server := s.serve(files)
	s.refusesToServe([]string{clusterScoped}, "the scope Cluster here", server.id())
	server.createQueue(v1, "kept", fullQueue)
	before := server.queues()
	server.Stop()

	s.refusesToServe([]string{clusterScoped}, "the scope of queues."+queueGroup+" is now Cluster", queueKey+"kept")
	s.refusesToServe([]string{renamed}, "is now Line", "1 object of the kind Queue")
	s.refusesToServe([]string{queueFiles(t, "name: v1\n", "name: v2\n", "to: v1\n", "to: v2\n")}, "its CRD no longer has", "1 object at v1")
	s.run("status", clusterScoped).exits(1, queueKey+"kept")
	s.run("status", renamed).exits(1, queueKey+"kept")
	s.run("status").exits(0, "queues."+queueGroup+": 1 object")

	// Another group's kind has the same plural.
	others := queueFiles(t, queueGroup, "other.example.com")
	s.run("status", others).exits(0, "queues."+queueGroup+" is not in these files")
	server = s.serve(others)
	server.send(http.StatusNotFound, http.MethodGet, queuePath(v1, "/kept"), "", "")
	s.run("get", "queues").exits(2, "ambiguous")
	s.run("get", "queues."+queueGroup, "kept").exits(0, "messages: 100")
	s.run("migrate").exits(0, "queues."+queueGroup+" is left as it is")
	server.Stop()

	s.plant(1)
	same(t, "resources, with the built-in one", len(s.report().Resources), 3)
	s.refusesToServe([]string{files, others, "--storage-version=queues=v1"}, "ambiguous")
	server = s.serve(files, others, "--storage-version=queues.other.example.com=v1alpha1")
	same(t, "the queues", server.queues(), before)
}

func TestServedIsADefaultOfEachKind(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	files := []string{
		queueFiles(t, "served: true\n    storage: false", "served: false\n    storage: false"),
		queueFiles(t, "queues", "topics", "Queue", "Topic"),
	}
	alpha := queueGroup + "/v1alpha1"
	for setting, want := range map[string][2]int{
		"api/ga":                           {http.StatusNotFound, http.StatusOK},
		alpha + "=true":                    {http.StatusOK, http.StatusOK},
		alpha + "/topics=false":            {http.StatusNotFound, http.StatusNotFound},
		"api/alpha=0," + alpha + "/queues": {http.StatusOK, http.StatusNotFound},
	} {
		server := s.serve(append(files, "--runtime-config="+setting)...)
		server.send(want[0], http.MethodGet, queuePath(v1alpha1, ""), "", "")
		server.send(want[1], http.MethodGet, "/apis/"+alpha+"/topics", "", "")
		same(t, "whether the record has queues at v1alpha1", len(s.report().Servers[0].ServedVersions["queues."+queueGroup]) == 2, want[0] == http.StatusOK)
		server.Stop()
	}
}
