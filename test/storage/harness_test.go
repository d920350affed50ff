package storage

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/cli"
	"github.com/strata/strata/internal/etcd/etcdtest"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/typed"
	"github.com/strata/strata/internal/ops/status"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/pkg/apis/workloads"
	workloadsv1 "github.com/strata/strata/pkg/apis/workloads/v1"
	workloadsv1beta1 "github.com/strata/strata/pkg/apis/workloads/v1beta1"
	"github.com/strata/strata/pkg/apiserver"
	"github.com/strata/strata/pkg/registry"
)

const (
	group    = "workloads.strata.dev"
	resource = "workerpools." + group
	// keyOf is followed by a pool's name.
	keyOf = "/registry/" + group + "/workerpools/default/"

	v1, v1beta1, v1alpha1 = "v1", "v1beta1", "v1alpha1"

	mergePatch = "application/merge-patch+json"
	applyPatch = "application/apply-patch+yaml"
)

var versions = []string{v1, v1beta1, v1alpha1}

// TestMain runs more tests at once than a small machine has processors, as each spends most of its time waiting for servers to start and stop.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8")
	m.Run()
}

func storing(version string) string { return "--storage-version=workerpools=" + version }

// withoutV1alpha1 returns a later build, from which that version is gone.
func withoutV1alpha1() apiserver.API { return buildWithout(v1alpha1, workloadsv1beta1.AddToScheme) }

// buildWithout returns a build that lacks a version. It has v1, and the version that addOther adds.
func buildWithout(version string, addOther func(*runtime.Scheme) error) apiserver.API {
	api := pooltest.API()
	catalog, err := kind.NewCatalog(api.Name, api.AddToScheme, api.OpenAPI, []kind.Declaration{api.Resources[0]})
	if err != nil {
		panic(err)
	}
	declared := typed.DeclarationOf(catalog.Kinds[0])
	declared.Versions = slices.DeleteFunc(declared.Versions, func(v typed.VersionDeclaration) bool { return v.Name == version })
	api.Resources = []registry.Resource{kind.DeclareFunc(declared.Declare)}
	api.AddToScheme = func(s *runtime.Scheme) error {
		return errors.Join(workloads.AddToScheme(s), workloadsv1.AddToScheme(s), addOther(s))
	}
	return api
}

// site is an etcd, and the build and flags with which commands are run on it.
type site struct {
	t     *testing.T
	etcd  *clientv3.Client
	api   apiserver.API
	flags []string
}

func newSite(t *testing.T) site { return siteOn(t, *storeTool) }

func (s site) with(flags ...string) site { s.flags = slices.Concat(s.flags, flags); return s }

func (s site) build(api apiserver.API) site { s.api = api; return s }

// outcome is what a user sees of a command.
type outcome struct {
	t              *testing.T
	args           []string
	stdout, stderr string
	code           int
}

func (s site) run(args ...string) outcome {
	s.t.Helper()
	stdout, stderr, err := servertest.Run(s.t, s.api, slices.Concat([]string{"storage"}, args, s.flags)...)
	var report strings.Builder
	code := cli.Report(&report, "strata", err)
	return outcome{t: s.t, args: args, stdout: stdout, stderr: stderr + report.String(), code: code}
}

// exits expects an exit code, and each part somewhere in the output.
func (o outcome) exits(code int, parts ...string) outcome {
	o.t.Helper()
	if o.code != code {
		o.t.Fatalf("storage %q exited %d, want %d:\n%s%s", o.args, o.code, code, o.stdout, o.stderr)
	}
	contains(o.t, o.stdout+o.stderr, parts...)
	return o
}

func (o outcome) lacks(part string) {
	o.t.Helper()
	if all := o.stdout + o.stderr; strings.Contains(all, part) {
		o.t.Errorf("storage %q says %q:\n%s", o.args, part, all)
	}
}

func (s site) report() status.Report {
	s.t.Helper()
	o := s.run("status", "-o", "json")
	var report status.Report
	if err := json.Unmarshal([]byte(o.stdout), &report); err != nil {
		s.t.Fatalf("status: %v\n%s%s", err, o.stdout, o.stderr)
	}
	return report
}

func (s site) count() *status.Resource {
	s.t.Helper()
	return s.report().Resources[0]
}

func (s site) put(name, value string) {
	s.t.Helper()
	_, err := s.etcd.Put(s.t.Context(), keyOf+name, value)
	check(s.t, err)
}

// plant stores pools at v1alpha1, named pool-0000 and up.
func (s site) plant(n int) {
	s.t.Helper()
	var puts []clientv3.Op
	for i := range n {
		puts = append(puts, clientv3.OpPut(keyOf+poolName(i), oldValue(poolName(i), i)))
	}
	for batch := range slices.Chunk(puts, 100) {
		_, err := s.etcd.Txn(s.t.Context()).Then(batch...).Commit()
		check(s.t, err)
	}
}

var poolName, oldValue = etcdtest.Name, etcdtest.Value

// raw returns a pool's value, or "" if it has none.
func (s site) raw(name string) string {
	s.t.Helper()
	response, err := s.etcd.Get(s.t.Context(), keyOf+name)
	check(s.t, err)
	if len(response.Kvs) == 0 {
		return ""
	}
	return string(response.Kvs[0].Value)
}

// revisions returns the revision of each pool.
func (s site) revisions() map[string]int64 {
	s.t.Helper()
	response, err := s.etcd.Get(s.t.Context(), keyOf, clientv3.WithPrefix(), clientv3.WithKeysOnly())
	check(s.t, err)
	revisions := map[string]int64{}
	for _, kv := range response.Kvs {
		revisions[string(kv.Key)] = kv.ModRevision
	}
	return revisions
}

// server is a running server of a site.
type server struct {
	*servertest.Server
	t *testing.T
}

func (s site) serve(flags ...string) server {
	s.t.Helper()
	return server{Server: servertest.Start(s.t, s.api, slices.Concat(s.flags, flags)...), t: s.t}
}

// refusesToServe expects a start to fail with a message that has all the parts.
func (s site) refusesToServe(flags []string, parts ...string) {
	s.t.Helper()
	err := servertest.New(s.t, s.api).TryStart(slices.Concat(s.flags, flags)...)
	if err == nil {
		s.t.Fatalf("a server started with %q", flags)
	}
	contains(s.t, err.Error(), parts...)
}

// id is how the others name the server.
func (s server) id() string {
	host, err := os.Hostname()
	check(s.t, err)
	return host + s.Config.Host[strings.LastIndex(s.Config.Host, ":"):]
}

func path(version, rest string) string {
	return "/apis/" + group + "/" + version + "/namespaces/default/workerpools" + rest
}

// send expects a status code, and returns the body.
func (s server) send(code int, method, path, contentType, body string) string {
	s.t.Helper()
	got, answer := s.Do(servertest.Request{Method: method, Path: path, ContentType: contentType, Body: body})
	if got != code {
		s.t.Fatalf("%s %s: got %d, want %d: %.2000s", method, path, got, code, answer)
	}
	return answer
}

func (s server) get(path string) string {
	s.t.Helper()
	return s.send(http.StatusOK, http.MethodGet, path, "", "")
}

func (s server) patch(path, patch string) {
	s.t.Helper()
	s.send(http.StatusOK, http.MethodPatch, path, mergePatch, patch)
}

// create applies a new pool, whose manager is named after the version.
func (s server) create(version, name, spec string) {
	s.t.Helper()
	s.send(http.StatusCreated, http.MethodPatch, path(version, "/"+name+"?fieldManager=at-"+version), applyPatch, manifest(version, name, spec))
}

func manifest(version, name, spec string) string {
	return fmt.Sprintf("{apiVersion: %s/%s, kind: WorkerPool, metadata: {name: %s}, spec: %s}", group, version, name, spec)
}

var minimalSpec = map[string]string{
	v1:       `{template: {containers: [{name: worker, image: "worker:1"}]}}`,
	v1beta1:  `{container: {name: worker, image: "worker:1"}}`,
	v1alpha1: `{image: "worker:1"}`,
}

// fullSpec has something for every carrier to hold.
const fullSpec = `{replicas: 3, template: {labels: {tier: batch}, containers: [
  {name: render, image: "render:4", command: [render, "<é & 日本語>"], env: [{name: REGION, value: north}, {name: QUEUE, value: "q-$(REGION)"}],
   resources: {requests: {cpu: "0.5", memory: "1e3"}, limits: {memory: 2Gi}}},
  {name: logs, image: "logs:1", resources: {requests: {cpu: 500m}}}]},
 autoscaling: {minReplicas: 2, maxReplicas: 10, scaleDownStabilizationSeconds: 0, metrics: [
  {resource: memory, averageValue: 800Mi}, {resource: cpu, averageUtilization: 70}, {resource: cpu, averageUtilization: 30}]}}`

const fullStatus = `{"status":{"observedGeneration":1,"replicas":3,"readyReplicas":2,"updatedReplicas":1,"conditions":[
 {"type":"Ready","status":"False","reason":"Starting","message":"one to go","lastTransitionTime":"2026-01-01T00:00:00Z"}]}}`

// populate creates a full pool, one that is scaled to 0 and being deleted, and a
// minimal one at each version. It returns how many that is.
func (s server) populate(prefix string) int {
	s.t.Helper()
	s.create(v1, prefix+"full", fullSpec)
	s.patch(path(v1, "/"+prefix+"full/status?fieldManager=controller"), fullStatus)
	for _, version := range versions {
		s.create(version, prefix+"minimal-"+version, minimalSpec[version])
	}
	ending := "/" + prefix + "ending"
	s.create(v1, prefix+"ending", minimalSpec[v1])
	s.patch(path(v1beta1, ending+"/scale?fieldManager=scaler"), `{"spec":{"replicas":0}}`)
	s.patch(path(v1, ending+"?fieldManager=controller"), `{"metadata":{"finalizers":["example.com/hold"],"annotations":{"note":"ünï"}}}`)
	s.send(http.StatusOK, http.MethodDelete, path(v1, ending), "", "")
	return 2 + len(versions)
}

// view returns all that a client sees at a version, by name, but for resourceVersion.
func (s server) view(version string) map[string]*unstructured.Unstructured {
	s.t.Helper()
	var list unstructured.UnstructuredList
	check(s.t, list.UnmarshalJSON([]byte(s.get(path(version, "")))))
	pools := map[string]*unstructured.Unstructured{}
	for _, item := range list.Items {
		item.SetResourceVersion("")
		pools[item.GetName()] = &item
	}
	return pools
}

const configHead = "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\nresources:\n- resources: [" + resource + "]\n  providers:\n"

// keyFile writes an encryption configuration. Each provider is "identity" or
// PROVIDER:NAME, which may be followed by =SECRET; the secret defaults to the name.
func keyFile(t testing.TB, providers ...string) (flag string) {
	t.Helper()
	text := configHead
	for _, entry := range providers {
		provider, key, encrypts := strings.Cut(entry, ":")
		name, secret, hasSecret := strings.Cut(key, "=")
		if !hasSecret {
			secret = name
		}
		if encrypts {
			text += fmt.Sprintf("  - %s: {keys: [{name: %q, secret: %s}]}\n", provider, name, base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%32s", secret)))
		} else {
			text += "  - identity: {}\n"
		}
	}
	return "--encryption-provider-config=" + tempFile(t, text)
}

func tempFile(t testing.TB, content string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(file, []byte(content), 0o600))
	return file
}

// parse reads an object from JSON or YAML.
func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	check(t, yaml.Unmarshal([]byte(text), object))
	return object
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.4000s", what, diff)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.4000s", part, text)
		}
	}
}

func (s site) clear() {
	s.t.Helper()
	_, err := s.etcd.Delete(s.t.Context(), keyOf, clientv3.WithPrefix())
	check(s.t, err)
}
