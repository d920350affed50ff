package manifests_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
)

func manifests(t *testing.T, args ...string) string {
	t.Helper()
	text, _, err := servertest.Run(t, pooltest.API(), append([]string{"manifests", "--image=strata:dev"}, args...)...)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// all decodes every document strictly, and returns those of one type.
func all[T runtime.Object](t *testing.T, text string) (found []T) {
	t.Helper()
	decoder := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	for reader := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		document, err := reader.Read()
		if err == io.EOF {
			return found
		}
		obj, _, err := decoder.Decode(document, nil, nil)
		if err != nil {
			t.Fatalf("%v in\n%s", err, document)
		}
		if typed, ok := obj.(T); ok {
			found = append(found, typed)
		}
	}
}

func TestArtifactsAreUpToDate(t *testing.T) {
	saved, err := os.ReadFile("../../../artifacts/deploy/strata.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(saved), manifests(t)); diff != "" {
		t.Errorf("run 'make manifests':\n%s", diff)
	}
}

func TestNoKeyAndNoWildcard(t *testing.T) {
	text := manifests(t)
	secrets := all[*corev1.Secret](t, text)
	if len(secrets) != 2 || slices.ContainsFunc(secrets, func(s *corev1.Secret) bool { return len(s.Data)+len(s.StringData) > 0 }) {
		t.Errorf("want two empty Secrets, got %v", secrets)
	}
	var rules []rbacv1.PolicyRule
	for _, role := range all[*rbacv1.ClusterRole](t, text) {
		rules = append(rules, role.Rules...)
	}
	for _, role := range all[*rbacv1.Role](t, text) {
		rules = append(rules, role.Rules...)
	}
	for _, rule := range rules {
		// Each of Gatekeeper's templates adds a kind to this group, so they cannot be named.
		if slices.Equal(rule.APIGroups, []string{"constraints.gatekeeper.sh"}) && slices.Equal(rule.Verbs, []string{"get", "list", "watch"}) {
			continue
		}
		sensitive := slices.Contains(rule.Resources, "secrets") || slices.Contains(rule.Resources, "apiservices") && !slices.Equal(rule.Verbs, []string{"list"})
		if slices.Contains(slices.Concat(rule.Verbs, rule.APIGroups, rule.Resources), "*") || sensitive && len(rule.ResourceNames) == 0 {
			t.Errorf("too broad: %v", rule)
		}
	}
}

func TestStorageCommandsGetTheServersSettings(t *testing.T) {
	text := manifests(t, "--namespace=123", "--etcd-servers=https://a:2379,https://b:2379", "--etcd-tls-secret=true", "--encryption-secret=no",
		"--serve-arg=--etcd-prefix=/a: \"b\" #$(HOME)", "--serve-arg=--v=2",
		"--serve-arg=--etcd-servers-overrides=workloads.strata.dev/workerpools#https://c:2379")
	if etcds := all[*appsv1.StatefulSet](t, text); len(etcds) > 0 {
		t.Error("there is a bundled etcd beside the given one")
	}
	pod := all[*appsv1.Deployment](t, text)[0].Spec.Template.Spec
	container := pod.Containers[0]
	want := []corev1.EnvVar{
		{Name: "STRATA_ETCD_SERVERS", Value: "https://a:2379,https://b:2379"},
		{Name: "STRATA_ETCD_CAFILE", Value: "/etc/strata/etcd/ca.crt"},
		{Name: "STRATA_ETCD_CERTFILE", Value: "/etc/strata/etcd/tls.crt"},
		{Name: "STRATA_ETCD_KEYFILE", Value: "/etc/strata/etcd/tls.key"},
		{Name: "STRATA_ENCRYPTION_PROVIDER_CONFIG", Value: "/etc/strata/encryption/config.yaml"},
		// The kubelet turns $$ into $.
		{Name: "STRATA_ETCD_PREFIX", Value: `/a: "b" #$$(HOME)`},
		{Name: "STRATA_ETCD_SERVERS_OVERRIDES", Value: "workloads.strata.dev/workerpools#https://c:2379"},
	}
	if diff := cmp.Diff(want, container.Env); diff != "" {
		t.Error(diff)
	}
	for _, arg := range []string{"--service=123/strata", "--v=2", "--etcd-prefix=" + want[5].Value, "--encryption-provider-config=" + want[4].Value} {
		if !slices.Contains(container.Args, arg) {
			t.Errorf("%q is not in %q", arg, container.Args)
		}
	}
	if tls, encryption := pod.Volumes[0].Secret.SecretName, pod.Volumes[1].Secret.SecretName; tls != "true" || encryption != "no" {
		t.Errorf("the pod mounts the Secrets %q and %q", tls, encryption)
	}
}

func TestABuiltInNamespaceIsNeitherRestrictedNorDeleted(t *testing.T) {
	if namespaces := all[*corev1.Namespace](t, manifests(t, "--namespace=kube-system")); len(namespaces) > 0 {
		t.Errorf("got %v", namespaces)
	}
}

func TestKindsFromFilesGetUserRolesOnlyIfAsked(t *testing.T) {
	const api = "--api=../../../artifacts/examples/crd"
	for args, want := range map[string]bool{"": true, "--user-roles=false": false, api: false, api + " --adopt": false, api + " --user-roles": true} {
		if got := strings.Contains(manifests(t, strings.Fields(args)...), "aggregate-to-"); got != want {
			t.Errorf("with %q, that the cluster's roles gain rights is %v", args, got)
		}
	}
}

func TestInstallationsInTwoNamespacesShareNoObject(t *testing.T) {
	seen := map[string]bool{}
	for _, namespace := range []string{"strata-system", "other"} {
		for _, object := range all[runtime.Object](t, manifests(t, "--namespace="+namespace)) {
			meta := object.(metav1.Object)
			key := fmt.Sprintf("%T %s/%s", object, meta.GetNamespace(), meta.GetName())
			if seen[key] {
				t.Errorf("both have %s", key)
			}
			seen[key] = true
		}
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"--image=":                                      "not an image reference",
		"--image=a\nb":                                  "not an image reference",
		"--namespace=Big":                               "--namespace",
		"--encryption-secret=a/b":                       "--encryption-secret",
		"--etcd-servers=host:2379":                      "https://HOST:PORT",
		"--etcd-servers=https://u:p@host":               "cannot hold a user",
		"--etcd-replicas=2":                             "give 1, or 3",
		"--etcd-replicas=3 --etcd-servers=https://h":    "only one of them",
		"--data-quota=1Gi --etcd-servers=https://h":     "only one of them",
		"--data-quota=9Gi":                              "from 16Mi to 8Gi",
		"--data-quota=4Gi --data-size=2Gi":              "does not fit",
		"--data-size=1Gi":                               "default quota",
		"--data-size=big":                               "--data-size",
		"--storage-class=a/b":                           "--storage-class",
		"--storage-class=fast --etcd-servers=https://h": "no effect",
		"--snapshot-every=0 --snapshot-keep=3":          "no effect",
		"--unset=image":                                 "is not a setting",
		"--unset=etcd-replicas=3":                       "cannot go back to one",
		"--chart=":                                      "needs the folder",
		"--etcd-tls-secret=s":                           "needs --etcd-servers",
		"--etcd-tls-secret=s --etcd-servers=http://h":   "no effect",
		"--serve-arg=verbose":                           "is not a flag",
		"--serve-arg=--no-such-flag":                    "unknown flag",
		"--serve-arg=--etcd-prefix":                     "needs an argument",
		"--serve-arg=--etcd-servers=https://h":          "use --etcd-servers",
		"--serve-arg=--storage-version=workerpools=v9":  "v9",
		"--serve-arg=--runtime-config=api/all=false":    "every version",
		"--serve-arg=--data-dir=/data":                  "no effect",
	} {
		stdout, _, err := servertest.Run(t, pooltest.API(), append([]string{"manifests", "--image=strata:dev"}, strings.Split(args, " ")...)...)
		if err == nil || !strings.Contains(err.Error(), want) || stdout != "" {
			t.Errorf("%q: got %v and %d bytes, want an error with %q and no output", args, err, len(stdout), want)
		}
	}
}
