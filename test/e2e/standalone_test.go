//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	workloadsv1 "github.com/strata/strata/pkg/apis/workloads/v1"
	"github.com/strata/strata/test/cluster"
)

// startStandalone runs a server on a data folder until the test ends.
func startStandalone(t *testing.T, dir string, args ...string) (*cluster.Process, kubectl) {
	t.Helper()
	server := cluster.Background(t, exec.Command(strata, append([]string{"serve", "--secure-port=0", "--data-dir=" + dir}, args...)...))
	check(t, server.WaitForLog(t.Context(), cluster.StandaloneReady))
	return server, kubectl{t, cluster.Kubectl{Kubeconfig: filepath.Join(dir, "kubeconfig")}, ""}
}

// edit runs kubectl edit with a sed script in the user's place.
func (k kubectl) edit(resource, name, script string) {
	k.t.Helper()
	editor := filepath.Join(k.t.TempDir(), "editor.sed")
	check(k.t, os.WriteFile(editor, []byte(script), 0o600))
	k.Env = []string{"KUBE_EDITOR=sed -i.bak -f '" + editor + "'"}
	wantText(k.t, k.run("edit", resource, name), "edited")
}

func (k kubectl) pool(name string) (pool workloadsv1.WorkerPool) {
	k.t.Helper()
	check(k.t, yaml.UnmarshalStrict([]byte(k.run("get", "workerpools", name, "--output=json")), &pool))
	return pool
}

func TestStandaloneKubectlAtEachVersion(t *testing.T) {
	t.Parallel()
	_, k := startStandalone(t, t.TempDir())
	for _, v := range poolVersions {
		file, count := "--filename="+v.example(), "{.spec."+v.replicasField+"}"
		for _, how := range []string{"--server-side=false", "--server-side=true"} {
			k.namespace = v.name + strings.TrimPrefix(how, "--server-side=")
			k.run("apply", how, file)
			wantEqual(t, "the diff of an unchanged manifest", k.run("diff", how, file), "")
		}
		wantText(t, k.run("get", v.resource(), "--output=wide"), "NAME", "READY", "AGE", v.pool)
		wantText(t, k.run("describe", v.resource(), v.pool), "API Version:  "+v.apiVersion()+"\n", "registry.example.com/"+v.pool)
		wantText(t, k.run("explain", "wp.spec", "--api-version="+v.apiVersion()), "VERSION:    "+v.name+"\n", v.replicasField+"\t<integer>")

		k.edit(v.resource(), v.pool, "s/^  "+v.replicasField+": .*/  "+v.replicasField+": 8/")
		k.run("wait", v.resource()+"/"+v.pool, "--for=jsonpath="+count+"=8", "--timeout=1m")
		k.run("scale", v.resource(), v.pool, "--current-replicas=8", "--replicas=9")
		diff, err := k.try("diff", file)
		check(t, failsWith(err, "exit status 1"))
		wantText(t, diff, "-  "+v.replicasField+": 9")

		k.run("delete", file)
		_, err = k.try("get", file)
		check(t, failsWith(err, `"`+v.pool+`" not found`))
	}
}

func TestStandaloneStoresJSONAtTheStorageVersion(t *testing.T) {
	t.Parallel()
	etcd, err := cluster.StartEtcd(t.Context(), t.TempDir())
	check(t, err)
	t.Cleanup(etcd.Kill)
	dir := t.TempDir()
	var k kubectl
	for i, storage := range poolVersions {
		var server *cluster.Process
		server, k = startStandalone(t, dir, "--etcd-servers="+etcd.URL, "--storage-version=workerpools="+storage.name)
		written := poolVersions[(i+1)%len(poolVersions)]
		k.run("apply", "--filename="+written.example())
		value, err := etcd.Etcdctl(t.Context(), "get", "--print-value-only", "/registry/"+group+"/workerpools/default/"+written.pool)
		check(t, err)
		var stored metav1.TypeMeta
		check(t, json.Unmarshal([]byte(value), &stored))
		wantEqual(t, "the stored version", stored.APIVersion, storage.apiVersion())
		if i < len(poolVersions)-1 {
			check(t, server.Stop())
		}
	}
	for _, v := range poolVersions {
		wantEqual(t, "the diff after restarts", k.run("diff", "--filename="+v.example()), "")
	}
}

// sameMeaning is one pool, written at each version.
var sameMeaning = map[string]string{
	"v1alpha1": `{size: 2, strategy: Recreate, image: "a:1", command: [run], env: {A: "1", B: "2"}, cpu: 250m, minSize: 1, maxSize: 4, targetCPUUtilizationPercentage: 75}`,
	"v1beta1":  `{replicas: 2, strategy: Recreate, container: ` + sameContainer + `, autoscaling: ` + sameAutoscaling + `}`,
	"v1":       `{replicas: 2, strategy: Recreate, template: {containers: [` + sameContainer + `]}, autoscaling: ` + sameAutoscaling + `}`,
}

const (
	sameContainer   = `{name: worker, image: "a:1", command: [run], env: [{name: A, value: "1"}, {name: B, value: "2"}], resources: {requests: {cpu: 250m}}}`
	sameAutoscaling = `{minReplicas: 1, maxReplicas: 4, metrics: [{resource: cpu, averageUtilization: 75}]}`
)

func TestStandaloneMovingAManifestChangesNothing(t *testing.T) {
	t.Parallel()
	_, k := startStandalone(t, t.TempDir())
	for _, how := range []string{"--server-side=false", "--server-side=true"} {
		k.namespace = strings.TrimPrefix(how, "--server-side=")
		var first workloadsv1.WorkerPool
		// This order has every move from one version to another.
		for i, version := range []string{"v1alpha1", "v1beta1", "v1", "v1alpha1", "v1", "v1beta1", "v1alpha1"} {
			k.withStdin("apiVersion: "+group+"/"+version+"\nkind: WorkerPool\nmetadata: {name: moved}\nspec: "+sameMeaning[version]).run("apply", how, "--filename=-")
			pool := k.pool("moved")
			if i == 0 {
				first = pool
			}
			if diff := cmp.Diff(first.Spec, pool.Spec); diff != "" || pool.Generation != 1 {
				t.Errorf("with %s, the move to %s gives generation %d:\n%s", how, version, pool.Generation, diff)
			}
		}
	}
}

func TestStandaloneEditAtTheOldestVersion(t *testing.T) {
	t.Parallel()
	_, k := startStandalone(t, t.TempDir())
	k.run("apply", "--filename="+poolVersions[0].example())
	want := k.pool("render")
	wantText(t, k.field(poolVersions[2].resource(), "render", "{.metadata.annotations}"), "carried-spec")

	// Change the image, and delete all the annotations.
	k.edit(poolVersions[2].resource(), "render", "s/^  image: .*/  image: edited:2/\n/^  annotations:/,/^  creationTimestamp:/{\n/^  creationTimestamp:/!d\n}\n")
	got := k.pool("render")
	want.Spec.Template.Containers[0].Image = "edited:2"
	if diff := cmp.Diff(want.Spec, got.Spec) + cmp.Diff(want.Labels, got.Labels); diff != "" {
		t.Error(diff)
	}
	delete(got.Annotations, "kubectl.kubernetes.io/last-applied-configuration")
	wantEqual(t, "the number of annotations left", len(got.Annotations), 0)
}
