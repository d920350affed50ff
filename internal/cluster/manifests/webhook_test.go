package manifests_test

import (
	"slices"
	"strings"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
)

const queueFiles = "--api=../../../artifacts/examples/crd"

func TestTheWebhookHasNoEtcdAndOnlyNamedRights(t *testing.T) {
	text := manifests(t, "--webhook", queueFiles)
	if len(all[*appsv1.StatefulSet](t, text))+len(all[*corev1.PersistentVolumeClaim](t, text)) > 0 || strings.Contains(text, "etcd") {
		t.Errorf("the manifests have storage:\n%s", text)
	}
	deployments := all[*appsv1.Deployment](t, text)
	if len(deployments) != 1 || *deployments[0].Spec.Replicas != 2 || !slices.Equal(deployments[0].Spec.Template.Spec.Containers[0].Command, []string{"strata", "webhook"}) {
		t.Errorf("the Deployments are %v", deployments)
	}
	for _, rule := range append(all[*rbacv1.ClusterRole](t, text)[0].Rules, all[*rbacv1.Role](t, text)[0].Rules...) {
		if len(rule.ResourceNames) == 0 && !slices.Equal(rule.Resources, []string{"queues"}) {
			t.Errorf("a rule covers all of %v", rule.Resources)
		}
	}
	if configurations := all[*admissionregistrationv1.MutatingWebhookConfiguration](t, text); len(configurations) != 1 || len(configurations[0].Webhooks) > 0 {
		t.Errorf("want one empty configuration, which cannot hold up an installation, got %v", configurations)
	}
}

func TestTheWebhookRestrictsThePodsOfOnlyItsOwnNamespace(t *testing.T) {
	for namespace, want := range map[string]string{"strata-webhook-system": "restricted", "operator": ""} {
		labels := all[*corev1.Namespace](t, manifests(t, "--webhook", queueFiles, "--namespace="+namespace))[0].Labels
		if got := labels["pod-security.kubernetes.io/enforce"]; got != want {
			t.Errorf("%s enforces %q, want %q", namespace, got, want)
		}
	}
}

// An adoption needs both at once.
func TestTheWebhookSharesNoObjectWithTheServer(t *testing.T) {
	names := func(args ...string) (found []string) {
		for _, object := range all[runtime.Object](t, manifests(t, append(args, queueFiles, "--namespace=default")...)) {
			name, _ := meta.NewAccessor().Name(object)
			found = append(found, object.GetObjectKind().GroupVersionKind().Kind+"/"+name)
		}
		return found
	}
	server := names()
	for _, name := range names("--webhook") {
		if slices.Contains(server, name) {
			t.Errorf("both have %s", name)
		}
	}
}

func TestWrongFlagsForTheWebhook(t *testing.T) {
	for want, args := range map[string][]string{
		"give the CRDs and their Conversions with --api": {},
		"--etcd-servers is for the server":               {queueFiles, "--etcd-servers=http://etcd:2379"},
		"--serve-arg is for the server":                  {queueFiles, "--serve-arg=--v=1"},
	} {
		if _, _, err := servertest.Run(t, pooltest.API(), append([]string{"manifests", "--image=strata:dev", "--webhook"}, args...)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", args, err, want)
		}
	}
}
