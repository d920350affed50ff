package manifests_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// The tests with pods enforce no NetworkPolicy, so this is what checks its ports.
func TestThreeMembersAreSpreadGuardedAndReachable(t *testing.T) {
	text := manifests(t)
	set := all[*appsv1.StatefulSet](t, text)[0]
	selects := func(selector map[string]string) bool {
		return labels.SelectorFromSet(selector).Matches(labels.Set(set.Spec.Template.Labels))
	}
	apart := set.Spec.Template.Spec.Affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution[0].PodAffinityTerm
	if *set.Spec.Replicas != 3 || apart.TopologyKey != corev1.LabelHostname || !selects(apart.LabelSelector.MatchLabels) {
		t.Errorf("%d replicas, kept apart by %v", *set.Spec.Replicas, apart)
	}
	if !slices.ContainsFunc(all[*policyv1.PodDisruptionBudget](t, text), func(budget *policyv1.PodDisruptionBudget) bool {
		return selects(budget.Spec.Selector.MatchLabels) && budget.Spec.MaxUnavailable.IntValue() == 1
	}) {
		t.Error("no budget keeps two members up")
	}

	container := set.Spec.Template.Spec.Containers[0]
	between := all[*networkingv1.NetworkPolicy](t, text)[0].Spec.Ingress[1]
	services := all[*corev1.Service](t, text)
	for i := range 3 {
		pod := fmt.Sprint(set.Name, "-", i)
		service := services[slices.IndexFunc(services, func(s *corev1.Service) bool { return s.Name == pod })].Spec
		if service.Selector[appsv1.StatefulSetPodNameLabel] != pod || !service.PublishNotReadyAddresses {
			t.Errorf("the Service of %s is %v", pod, service)
		}
		for j, port := range container.Ports {
			if service.Ports[j].Port != port.ContainerPort || between.Ports[j].Port.IntVal != port.ContainerPort || !selects(between.From[0].PodSelector.MatchLabels) {
				t.Errorf("the other members cannot reach port %d of %s", port.ContainerPort, pod)
			}
		}
	}
}

func TestOpenShiftAssignsTheUserAndGroup(t *testing.T) {
	text := manifests(t, "--openshift")
	for _, field := range []string{"runAsUser:", "runAsGroup:", "fsGroup:"} {
		if strings.Contains(text, field) || !strings.Contains(manifests(t), field) {
			t.Errorf("%s must be there by default, and not with --openshift", field)
		}
	}
	if pod := all[*appsv1.Deployment](t, text)[0].Spec.Template.Spec; !*pod.SecurityContext.RunAsNonRoot {
		t.Error("the pod may run as root")
	}
}

func TestTheSnapshotPodReachesEtcdAndItsVolume(t *testing.T) {
	text := manifests(t, "--snapshot-every=6h", "--snapshot-keep=3", "--snapshot-size=1Gi", "--encryption-secret=keys")
	deployments := all[*appsv1.Deployment](t, text)
	pod, server := deployments[0].Spec.Template, deployments[1].Spec.Template.Spec
	container, claim := pod.Spec.Containers[0], all[*corev1.PersistentVolumeClaim](t, text)[0]
	if want := []string{container.VolumeMounts[0].MountPath, "--every=6h0m0s", "--keep=3"}; !slices.Equal(container.Args, want) {
		t.Errorf("its arguments are %q", container.Args)
	}
	if pod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName != claim.Name || claim.Spec.Resources.Requests.Storage().String() != "1Gi" {
		t.Errorf("its volume is %v, and the claim %v", pod.Spec.Volumes[0], claim)
	}
	if !reflect.DeepEqual([]any{container.Env, container.VolumeMounts[1:], pod.Spec.Volumes[1:]}, []any{server.Containers[0].Env, server.Containers[0].VolumeMounts, server.Volumes}) {
		t.Error("it lacks what a server has for reaching the store")
	}
	if !slices.ContainsFunc(all[*networkingv1.NetworkPolicy](t, text)[0].Spec.Ingress[0].From, func(peer networkingv1.NetworkPolicyPeer) bool {
		return labels.SelectorFromSet(peer.PodSelector.MatchLabels).Matches(labels.Set(pod.Labels))
	}) {
		t.Error("the NetworkPolicy keeps it from etcd")
	}
}

// pods returns the spec of every workload's pods.
func pods(t *testing.T, text string) (specs []corev1.PodSpec) {
	for _, set := range all[*appsv1.StatefulSet](t, text) {
		specs = append(specs, set.Spec.Template.Spec)
	}
	for _, deployment := range all[*appsv1.Deployment](t, text) {
		specs = append(specs, deployment.Spec.Template.Spec)
	}
	return specs
}

func TestTheDefaultHasADailySnapshotAPriorityAndRequests(t *testing.T) {
	text := manifests(t)
	specs, priority := pods(t, text), all[*schedulingv1.PriorityClass](t, text)[0]
	if len(specs) != 3 || !slices.Contains(specs[1].Containers[0].Args, "--every=24h0m0s") {
		t.Fatalf("want etcd, a daily snapshot and the servers, got %v", specs)
	}
	for _, pod := range specs {
		if pod.PriorityClassName != priority.Name || priority.Value <= 0 || pod.Containers[0].Resources.Requests.Memory().IsZero() {
			t.Errorf("%s has the priority %q and the requests %v", pod.Containers[0].Name, pod.PriorityClassName, pod.Containers[0].Resources.Requests)
		}
	}
}

func TestTheManifestsFitGKE(t *testing.T) {
	text := manifests(t)
	// The control plane of a private cluster reaches pods only on these ports.
	if port := all[*appsv1.Deployment](t, text)[1].Spec.Template.Spec.Containers[0].Ports[0].ContainerPort; port != 443 && port != 10250 {
		t.Errorf("the servers listen on %d", port)
	}
	// Autopilot refuses this to a pod that asks for less than half a core.
	if strings.Contains(text, "requiredDuringScheduling") {
		t.Error("a pod requires a node of its own")
	}
}

func TestTheFlagsForVolumes(t *testing.T) {
	text := manifests(t, "--data-quota=6Gi", "--data-size=20Gi", "--storage-class=fast")
	set := all[*appsv1.StatefulSet](t, text)[0].Spec
	data, snapshots := set.VolumeClaimTemplates[0].Spec, all[*corev1.PersistentVolumeClaim](t, text)[0].Spec
	if data.Resources.Requests.Storage().String() != "20Gi" || *data.StorageClassName != "fast" || *snapshots.StorageClassName != "fast" {
		t.Errorf("the claims are %v and %v", data, snapshots)
	}
	if args := set.Template.Spec.Containers[0].Args; !slices.Contains(args, "--data-quota=6Gi") {
		t.Errorf("a member's arguments are %q", args)
	}
	if strings.Contains(manifests(t), "--data-quota") {
		t.Error("manifests without the flag would replace the quota that the members have")
	}
}
