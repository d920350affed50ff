//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/test/cluster"
)

func TestTheReadmesTour(t *testing.T) {
	t.Parallel()
	readme := readFile(t, filepath.Join(cluster.Root(), "README.md"))
	files := regexp.MustCompile(`go run ./cmd/strata serve --api (\S+)`).FindStringSubmatch(readme)
	tour := regexp.MustCompile("(?s)## A one-minute tour.*?```sh\ngo install [^\n]*\n(.*?)```").FindStringSubmatch(readme)
	if files == nil || tour == nil {
		t.Fatal("the README has no tour")
	}
	dir := t.TempDir()
	check(t, os.Symlink(filepath.Join(cluster.Root(), "artifacts"), filepath.Join(dir, "artifacts")))
	startStandalone(t, filepath.Join(dir, ".strata"), "--api="+filepath.Join(dir, files[1]))
	kubectl, err := cluster.Tool("kubectl")
	check(t, err)

	shell := exec.CommandContext(t.Context(), "bash", "-eu", "-c", tour[1])
	shell.Dir = dir
	shell.Env = append(os.Environ(), "KUBECACHEDIR="+dir, "KUBERC=off", "PATH="+filepath.Dir(strata)+":"+filepath.Dir(kubectl)+":"+os.Getenv("PATH"))
	out, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wantText(t, string(out), "AtMostOnce", "5400", "consumers: 5", "seconds: 7200", "messages: 100000", "queue: failed-orders", "queues.messaging.example.com: 2 objects")
}

// mountedFiles writes the ConfigMaps of the applied Deployment to folders, and returns the flags for them.
func (c *testCluster) mountedFiles(t *testing.T) (flags []string) {
	in := c.install
	deployment, err := c.Client.AppsV1().Deployments(in.Namespace).Get(t.Context(), in.Name, metav1.GetOptions{})
	check(t, err)
	for _, volume := range deployment.Spec.Template.Spec.Volumes {
		if volume.ConfigMap != nil {
			configMap, err := c.Client.CoreV1().ConfigMaps(in.Namespace).Get(t.Context(), volume.ConfigMap.Name, metav1.GetOptions{})
			check(t, err)
			dir := t.TempDir()
			for name, content := range configMap.BinaryData {
				check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
			}
			flags = append(flags, "--api="+dir)
		}
	}
	return flags
}

func TestAKindFromFilesBehindACluster(t *testing.T) {
	const queueGroup, oldQueues = "messaging.example.com", "queues.v1alpha1.messaging.example.com"
	c, examples := privateCluster(t), filepath.Join(cluster.Root(), "artifacts", "examples")
	var err error
	c.install, err = c.Install(t.Context(), cluster.InstallOptions{Binary: strata, ManifestArgs: []string{"--api=" + filepath.Join(examples, "crd")}})
	check(t, err)
	server, err := c.install.Start(t.Context(), c.mountedFiles(t)...)
	check(t, err)
	c.servers = append(c.servers, server)
	check(t, c.StartControllerManager("--horizontal-pod-autoscaler-sync-period=2s"))
	k := kubectl{t, c.Kubectl(), c.newNamespace(t)}
	orders, emails := filepath.Join(examples, "queues", "v1.yaml"), filepath.Join(examples, "queues", "v1alpha1.yaml")

	outcome := runCheck(t, c.Kubeconfig, readFile(t, orders)+"status: {consumers: 2, selector: app=orders}\n")
	if outcome.want(t, "fail", nil); outcome.code != 0 || len(outcome.details["pass"]) == 0 {
		t.Errorf("check gave %+v", outcome)
	}

	checkEachKindIsDefinedOnce(t, c, "com.example.messaging.v1.Queue")

	addGroupWebhook(k, "Mutating", queueGroup, "v1alpha1", "queues", func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		return jsonPatch(`[{"op": "add", "path": "/spec/ttl", "value": "2m"}]`)
	})
	eventually(t, func(context.Context) error {
		seconds, err := k.try("create", "--dry-run=server", "--filename="+orders, "--output=jsonpath={.spec.retention.seconds}")
		if err == nil && seconds != "120" {
			err = fmt.Errorf("the webhook left %s seconds", seconds)
		}
		return err
	})

	k.run("apply", "--filename="+orders)
	k.run("create", "quota", "queues", "--hard=count/queues."+queueGroup+"=1")
	eventually(t, func(context.Context) error {
		_, err := k.try("create", "--dry-run=server", "--filename="+emails)
		return failsWith(err, "exceeded quota: queues")
	})

	k.apply(fmt.Sprintf(`apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: orders
  ownerReferences: [{apiVersion: %[1]s, kind: Queue, name: orders, uid: %[2]s}]
spec: {minReplicas: 6, maxReplicas: 8, scaleTargetRef: {apiVersion: %[1]s, kind: Queue, name: orders}}`,
		queueGroup+"/v1alpha1", k.field("queues", "orders", "{.metadata.uid}")))
	k.await("queues/orders", "{.spec.consumers}", "6")
	wantEqual(t, "the retention and what only v1 shows", k.field("queues", "orders", "{.spec.retention.seconds} {.spec.retention.messages} {.spec.deadLetter.queue}"), "120 100000 failed-orders")

	k.run("delete", oldQueues, "orders")
	k.run("wait", "hpa/orders", "--for=delete", "--timeout=3m")
	if log := c.serverLogs(); strings.Contains(strings.ToLower(log), "forbidden") {
		t.Errorf("the shipped roles are too few:\n%s", log)
	}
}
