//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/test/cluster"
)

// await waits until a JSONPath has a value.
func (k kubectl) await(object, path, want string) {
	k.t.Helper()
	k.run("wait", object, "--for=create", "--timeout=3m")
	k.run("wait", object, "--for=jsonpath="+path+"="+want, "--timeout=3m")
}

func TestTheAutoscalerScalesByEachVersion(t *testing.T) {
	_, k := inSharedCluster(t)
	for _, v := range poolVersions {
		k.apply(strings.Replace(readFile(t, poolVersions[0].example()), "name: render", "name: "+v.name, 1) + fmt.Sprintf(`---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: %[1]s}
spec: {minReplicas: 6, maxReplicas: 8, scaleTargetRef: {apiVersion: %[2]s, kind: WorkerPool, name: %[1]s}}`, v.name, v.apiVersion()))
	}
	for _, v := range poolVersions {
		k.await("workerpools/"+v.name, "{.spec.replicas}", "6")
		wantEqual(t, "what only v1 shows", k.field("workerpools", v.name, "{.spec.template.containers[1].name} {.spec.autoscaling.scaleDownStabilizationSeconds}"), "logs 120")
	}
}

func TestGarbageCollectionBothWays(t *testing.T) {
	namespace, _ := inSharedCluster(t)
	ctx, pools, configMaps := t.Context(), poolClient(shared.Config, namespace), shared.Client.CoreV1().ConfigMaps(namespace)
	policies := []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan}
	for _, v := range poolVersions {
		for _, policy := range policies {
			// A ConfigMap owns a pool, which owns another ConfigMap.
			name := v.name + "-" + strings.ToLower(string(policy))
			top, err := configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name + "-top"}}, metav1.CreateOptions{})
			check(t, err)
			pool := newPool(name)
			pool.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(top, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
			pool, err = pools.Create(ctx, pool, metav1.CreateOptions{})
			check(t, err)
			owner := metav1.OwnerReference{APIVersion: v.apiVersion(), Kind: "WorkerPool", Name: name, UID: pool.UID}
			_, err = configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{owner}}}, metav1.CreateOptions{})
			check(t, err)
		}
	}
	for _, v := range poolVersions {
		for _, policy := range policies {
			name := v.name + "-" + strings.ToLower(string(policy))
			_, err := configMaps.Get(ctx, name, metav1.GetOptions{})
			check(t, err)
			if policy == metav1.DeletePropagationBackground {
				check(t, configMaps.Delete(ctx, name+"-top", metav1.DeleteOptions{}))
			} else {
				check(t, pools.Delete(ctx, name, metav1.DeleteOptions{PropagationPolicy: &policy}))
			}
			eventually(t, func(ctx context.Context) error { return isGone(pools.Get(ctx, name, metav1.GetOptions{})) })
			if policy == metav1.DeletePropagationOrphan {
				orphan, err := configMaps.Get(ctx, name, metav1.GetOptions{})
				check(t, err)
				wantEqual(t, "the number of the orphan's owners", len(orphan.OwnerReferences), 0)
			} else {
				eventually(t, func(ctx context.Context) error { return isGone(configMaps.Get(ctx, name, metav1.GetOptions{})) })
			}
		}
	}
}

func TestTheExampleController(t *testing.T) {
	// It would act on every other test's pools.
	c := privateCluster(t)
	var err error
	c.install, err = c.Install(t.Context(), cluster.InstallOptions{Binary: strata})
	check(t, err)
	_, err = c.install.Start(t.Context())
	check(t, err)
	check(t, c.StartControllerManager("--horizontal-pod-autoscaler-sync-period=2s"))

	program := filepath.Join(t.TempDir(), "controller")
	check(t, cluster.Build(t.Context(), "examples/controller", program))
	k := kubectl{t, c.Kubectl(), ""}
	k.run("apply", "--filename="+filepath.Join(cluster.Root(), "examples", "controller", "rbac.yaml"))
	kubeconfig, err := c.ServiceAccountKubeconfig(t.Context(), "strata-system", "workerpool-controller")
	check(t, err)
	controller, err := c.StartProcess("controller", program, "--kubeconfig="+kubeconfig)
	check(t, err)

	k.run("apply", "--filename="+poolVersions[0].example())
	k.await("deployment/render", "{.spec.replicas}", "3")
	wantEqual(t, "the pod", k.field("deployment", "render", "{.spec.template.metadata.labels} {..containers[*].name} {..env[*].name} {..limits}"),
		`{"tier":"batch","workloads.strata.dev/pool":"render"} render logs REGION QUEUE {"memory":"2Gi"}`)
	k.await("hpa/render", "{.spec.scaleTargetRef.kind}", "WorkerPool")
	wantEqual(t, "the autoscaler", k.field("hpa", "render", "{.spec.maxReplicas} {.spec.metrics[*].resource.name} {..scaleDown.stabilizationWindowSeconds}"), "10 cpu memory cpu 120")

	k.run("scale", poolVersions[2].resource(), "render", "--replicas=5")
	k.await("deployment/render", "{.spec.replicas}", "5")
	// The real autoscaler brings the pool into range, and the controller follows that too.
	k.run("scale", "workerpools/render", "--replicas=50")
	k.await("deployment/render", "{.spec.replicas}", "10")

	// No kubelet runs pods here, so the test reports them as a Deployment's controller would.
	k.run("patch", "deployment/render", "--subresource=status", "--type=merge", fmt.Sprintf(
		`--patch={"status": {"observedGeneration": %s, "replicas": 10, "updatedReplicas": 10, "readyReplicas": 10}}`, k.field("deployment", "render", "{.metadata.generation}")))
	k.run("wait", "workerpools/render", "--for=condition=Ready", "--timeout=3m")
	wantEqual(t, "the status at v1alpha1", k.field(poolVersions[2].resource(), "render", "{.status.size} {.status.readySize}"), "10 10")

	k.run("patch", "workerpools/render", "--type=merge", `--patch={"spec": {"autoscaling": null, "strategy": "Recreate"}}`)
	k.await("deployment/render", "{.spec.strategy.type}", "Recreate")
	k.run("wait", "hpa/render", "--for=delete", "--timeout=3m")

	k.run("create", "deployment", "mailer", "--image=theirs")
	k.run("apply", "--filename="+poolVersions[1].example())
	k.await("workerpools/mailer", "{.status.conditions[0].reason}", "ApplyFailed")
	wantEqual(t, "the image of another's Deployment", k.field("deployment", "mailer", "{..image}"), "theirs")

	k.run("delete", "workerpools/render")
	k.run("wait", "deployment/render", "--for=delete", "--timeout=3m")
	check(t, controller.Stop())
	if strings.Contains(controller.Log(), "forbidden") {
		t.Errorf("rbac.yaml is not enough:\n%s", controller.Log())
	}
}
