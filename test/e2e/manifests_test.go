//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/strata/strata/test/cluster"
)

// These tests cover what the cluster makes of the manifests. test/pods runs their pods.

var queueFiles = "--api=" + filepath.Join(cluster.Root(), "artifacts", "examples", "crd")

func printManifests(t *testing.T, flags ...string) string {
	t.Helper()
	text, err := cluster.Run(t.Context(), "", strata, append([]string{"manifests", "--image=strata:dev"}, flags...)...)
	check(t, err)
	return text
}

func TestTheManifests(t *testing.T) {
	c := privateCluster(t)
	t.Run("the kustomization has the default ones", func(t *testing.T) {
		k := kubectl{t, c.Kubectl(), ""}
		k.withStdin(printManifests(t)).run("apply", "--warnings-as-errors", "--filename=-")
		k.run("diff", "--kustomize="+filepath.Join(cluster.Root(), "artifacts", "deploy"))
	})
	t.Run("an upgrade that forgets a flag is refused", c.forgetFlags)
	t.Run("deleting them keeps the data", c.deleteAllManifests)
}

func (c *testCluster) forgetFlags(t *testing.T) {
	k := kubectl{t, c.Kubectl(), ""}
	apply := func(namespace string, flags ...string) error {
		_, err := k.withStdin(printManifests(t, append(flags, "--namespace="+namespace)...)).try("apply", "--filename=-")
		return err
	}
	awaitPolicy := func(namespace string) {
		eventually(t, func(context.Context) error {
			_, err := k.try("annotate", "namespace", namespace, "strata.dev/settings-", "--dry-run=server")
			return failsWith(err, "denied request")
		})
	}
	workloads := func(namespace string) string {
		return k.run("get", "deployments,statefulsets,clusterroles", "--namespace="+namespace, "--selector=strata.dev/installation="+namespace, "--output=jsonpath={.items[*].metadata.resourceVersion}")
	}

	flags := []string{queueFiles, "--encryption-secret=keys", "--storage-class=fast", "--snapshot-keep=30", "--serve-arg=--etcd-prefix=/queues"}
	check(t, apply("bundled", flags...))
	awaitPolicy("bundled")
	before := workloads("bundled")
	for i, setting := range []string{"api=messaging.example.com", "encryption-secret", "storage-class", "snapshot-keep", "etcd-prefix"} {
		check(t, failsWith(apply("bundled", slices.Delete(slices.Clone(flags), i, i+1)...), "--unset="+setting))
	}
	check(t, failsWith(apply("bundled", append(flags, "--etcd-replicas=1")...), "cannot go back to one"))
	wantEqual(t, "the versions of the workloads and roles", workloads("bundled"), before)
	// A setting that was dropped on purpose need not be named again.
	check(t, apply("bundled", append(slices.Clone(flags[:4]), "--unset=etcd-prefix")...))
	check(t, apply("bundled", flags[:4]...))

	const external = "--etcd-servers=https://etcd.example.com:2379"
	check(t, apply("external", external, "--snapshot-every=1h"))
	awaitPolicy("external")
	check(t, failsWith(apply("external"), "--unset=etcd-servers"))
	check(t, failsWith(apply("external", external), "--unset=snapshot-every"))
}

func (c *testCluster) deleteAllManifests(t *testing.T) {
	// kube-system is not among the manifests, so there it is the claim that must stay.
	for _, namespace := range []string{"kept", "kube-system"} {
		k := kubectl{t, c.Kubectl(), ""}.withStdin(printManifests(t, "--namespace="+namespace))
		k.run("apply", "--filename=-")
		eventually(t, func(context.Context) error {
			_, err := k.try("delete", "pvc", "strata-snapshots", "--namespace="+namespace, "--dry-run=server")
			return failsWith(err, "it is kept")
		})
		for range 2 {
			_, err := k.try("delete", "--filename=-", "--wait=false")
			check(t, failsWith(err, "it is kept"))
		}
		ending := func() string {
			return k.run("get", "namespace/"+namespace, "pvc/strata-snapshots", "--namespace="+namespace, "--output=jsonpath={..deletionTimestamp}")
		}
		wantEqual(t, "when the namespace and the claim were deleted", ending(), "")
		wantEqual(t, "the workloads", k.run("get", "deployments,statefulsets", "--namespace="+namespace, "--output=name"), "")
		k.run("apply", "--filename=-")
		k.run("delete", "pvc/strata-snapshots", "--namespace="+namespace, "--force", "--wait=false")
		if ending() == "" {
			t.Error("--force does not delete the claim")
		}
	}
}

const operatorValues = `
strata:
  image: example.com/strata:v2
  imagePullSecrets: [{name: login}]
  replicas: 3
  resources: {requests: {memory: 1Gi}}
  nodeSelector: {pool: system}
  tolerations: [{key: system, operator: Exists}]
  storageClass: fast
  etcd: {replicas: 1, size: 20Gi, quota: 6Gi}
  snapshots: {size: 50Gi}
`

func TestTheChartAsASubchart(t *testing.T) {
	c := privateCluster(t)
	operator := t.TempDir()
	subchart := filepath.Join(operator, "charts", "strata")
	printManifests(t, queueFiles, "--chart="+subchart)
	check(t, os.WriteFile(filepath.Join(operator, "Chart.yaml"), []byte("{apiVersion: v2, name: operator, version: 1.0.0}"), 0o600))
	check(t, os.WriteFile(filepath.Join(operator, "values.yaml"), []byte(operatorValues), 0o600))

	for _, name := range []string{"helm3", "helm4"} {
		program, err := cluster.Tool(name)
		check(t, err)
		helm := func(args ...string) (string, error) {
			return cluster.Run(t.Context(), "", program, append(args, "--kubeconfig="+c.Kubeconfig, "--namespace="+name)...)
		}
		_, err = helm("lint", "--strict", subchart)
		check(t, err)
		_, err = helm("template", subchart, "--set=etcd.replicas=2")
		check(t, failsWith(err, "must be 3, or 1"))
		_, err = helm("install", "operator", operator, "--create-namespace")
		check(t, err)

		k := kubectl{t, c.Kubectl(), name}
		const pod = "{..containers[0].image} {..imagePullSecrets[0].name} {..nodeSelector.pool} {..tolerations[0].key}"
		for _, workload := range [][2]string{{"deployment", "strata"}, {"deployment", "strata-snapshots"}, {"statefulset", "strata-etcd"}} {
			wantEqual(t, fmt.Sprint("the pods of ", workload), k.field(workload[0], workload[1], pod), "example.com/strata:v2 login system system")
		}
		wantEqual(t, "the servers", k.field("deployment", "strata", "{.spec.replicas} {..requests.memory} {..args[0]}"), "3 1Gi --service="+name+"/strata")
		wantEqual(t, "etcd", k.field("statefulset", "strata-etcd", "{.spec.replicas} {..storageClassName} {..requests.storage} {..args[-1]}"), "1 fast 20Gi --data-quota=6Gi")

		_, err = helm("uninstall", "operator")
		check(t, err)
		wantEqual(t, "the snapshots' claim", strings.TrimSpace(k.field("pvc", "strata-snapshots", "{..storageClassName} {..requests.storage} {..deletionTimestamp}")), "fast 50Gi")
	}
}
