//go:build e2e

package e2e

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	workloadsv1 "github.com/strata/strata/pkg/apis/workloads/v1"
	workloadsv1alpha1 "github.com/strata/strata/pkg/apis/workloads/v1alpha1"
)

// onEveryReplica waits until a condition holds at each replica's own port, as
// each learns of the host's rules by itself.
func (c *testCluster) onEveryReplica(t *testing.T, condition func(context.Context, *rest.Config) error) {
	t.Helper()
	for _, server := range c.servers {
		eventually(t, func(ctx context.Context) error { return condition(ctx, c.direct(t, server, c.Config)) })
	}
}

// addWebhook serves a "Mutating" or "Validating" webhook for writes in k's namespace.
func addWebhook(k kubectl, kind, version, resource string, review func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse) {
	addGroupWebhook(k, kind, group, version, resource, review)
}

func addGroupWebhook(k kubectl, kind, group, version, resource string, review func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		response := review(body.Request)
		response.UID = body.Request.UID
		_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: body.TypeMeta, Response: &response})
	}))
	k.t.Cleanup(server.Close)
	ca, err := cert.EncodeCertificates(server.Certificate())
	check(k.t, err)
	k.apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: %[1]sWebhookConfiguration
metadata: {name: %[2]s}
webhooks:
- name: test.example.com
  clientConfig: {url: %[3]q, caBundle: %[4]s}
  rules: [{apiGroups: [%[5]s], apiVersions: [%[6]q], resources: [%[7]s], operations: [CREATE, UPDATE]}]
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[2]s}}
  matchPolicy: Equivalent
  timeoutSeconds: 30
  sideEffects: None
  admissionReviewVersions: [v1]`, kind, k.namespace, server.URL, base64.StdEncoding.EncodeToString(ca), group, version, resource))
}

func jsonPatch(patch string) admissionv1.AdmissionResponse {
	return admissionv1.AdmissionResponse{Allowed: true, PatchType: ptr.To(admissionv1.PatchTypeJSONPatch), Patch: []byte(patch)}
}

func refusal(format string, args ...any) admissionv1.AdmissionResponse {
	return admissionv1.AdmissionResponse{Result: &metav1.Status{Message: fmt.Sprintf(format, args...)}}
}

func TestAWebhookForAnOldVersionLosesNoHiddenField(t *testing.T) {
	namespace, k := inSharedCluster(t)
	var calls atomic.Int32
	addWebhook(k, "Mutating", "v1alpha1", "workerpools", func(request *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		var seen workloadsv1alpha1.WorkerPool
		if err := yaml.UnmarshalStrict(request.Object.Raw, &seen); err != nil || seen.APIVersion != group+"/v1alpha1" || seen.Spec.Image == "" {
			return refusal("got %s (%v), want v1alpha1", request.Object.Raw, err)
		}
		return jsonPatch(fmt.Sprintf(`[{"op": "replace", "path": "/spec/image", "value": "patched:%[1]d"},
			{"op": "add", "path": "/metadata/annotations", "value": {"call": "%[1]d"}}]`, calls.Add(1)))
	})
	shared.onEveryReplica(t, func(ctx context.Context, config *rest.Config) error {
		pool, err := poolClient(config, namespace).Create(ctx, newPool("probe"), dryRun)
		if err == nil && len(pool.Annotations) == 0 {
			err = errors.New("the webhook was not called")
		}
		return err
	})

	var want workloadsv1.WorkerPool
	check(t, yaml.UnmarshalStrict([]byte(readFile(t, poolVersions[0].example())), &want))
	for _, write := range [][]string{
		{"apply", "--server-side", "--filename=" + poolVersions[0].example()},
		{"apply", "--server-side", "--force-conflicts", "--filename=" + poolVersions[0].example()},
		{"replace", "--filename=" + poolVersions[0].example()},
		{"label", poolVersions[0].resource(), "render", "a=b"},
		{"label", poolVersions[1].resource(), "render", "c=d"},
		{"label", poolVersions[2].resource(), "render", "e=f"},
	} {
		before := calls.Load()
		k.run(write...)
		got, err := poolClient(shared.Config, namespace).Get(t.Context(), "render", metav1.GetOptions{})
		check(t, err)
		wantEqual(t, "the number of calls", calls.Load()-before, 1)
		want.Spec.Template.Containers[0].Image = fmt.Sprint("patched:", calls.Load())
		if diff := cmp.Diff(want.Spec, got.Spec) + cmp.Diff(map[string]string{"call": fmt.Sprint(calls.Load())}, got.Annotations); diff != "" {
			t.Errorf("after kubectl %s:\n%s", write, diff)
		}
		// A replica whose cache lags would rightly try the next write twice.
		shared.onEveryReplica(t, func(ctx context.Context, config *rest.Config) error {
			cached, err := poolClient(config, namespace).Get(ctx, "render", metav1.GetOptions{ResourceVersion: "0"})
			if err == nil && cached.ResourceVersion != got.ResourceVersion {
				err = errors.New("the cache has not caught up")
			}
			return err
		})
	}
}

func TestWebhooksOnScaleSeeScale(t *testing.T) {
	namespace, k := inSharedCluster(t)
	k.run("apply", "--filename="+poolVersions[0].example())
	scales := func(request *admissionv1.AdmissionRequest) (old, updated autoscalingv1.Scale, err error) {
		err = errors.Join(yaml.UnmarshalStrict(request.OldObject.Raw, &old), yaml.UnmarshalStrict(request.Object.Raw, &updated))
		want := autoscalingv1.SchemeGroupVersion.WithKind("Scale")
		if err == nil && (old.GroupVersionKind() != want || updated.GroupVersionKind() != want || request.Kind.Kind != "Scale") {
			err = fmt.Errorf("got %s and %s", request.OldObject.Raw, request.Object.Raw)
		}
		return old, updated, err
	}
	addWebhook(k, "Mutating", "v1beta1", "workerpools/scale", func(request *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		_, updated, err := scales(request)
		if err != nil {
			return refusal("%v", err)
		}
		return jsonPatch(fmt.Sprintf(`[{"op": "replace", "path": "/spec/replicas", "value": %d}]`, updated.Spec.Replicas*10))
	})
	addWebhook(k, "Validating", "*", "workerpools/scale", func(request *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		old, updated, err := scales(request)
		if err != nil || updated.Spec.Replicas > 100 {
			return refusal("from %d to %d is too far (%v)", old.Spec.Replicas, updated.Spec.Replicas, err)
		}
		return admissionv1.AdmissionResponse{Allowed: true}
	})
	shared.onEveryReplica(t, func(ctx context.Context, config *rest.Config) error {
		_, err := poolClient(config, namespace).Patch(ctx, "render", types.MergePatchType, []byte(`{"spec": {"replicas": 11}}`), metav1.PatchOptions{DryRun: dryRun.DryRun}, "scale")
		return failsWith(err, "from 3 to 110 is too far (<nil>)")
	})
	for i, v := range poolVersions {
		// kubectl patches, unless it is given the current count: then it updates.
		k.run("scale", v.resource(), "render", fmt.Sprint("--replicas=", i+1))
		_, err := k.try("scale", v.resource(), "render", fmt.Sprint("--current-replicas=", (i+1)*10), "--replicas=11")
		check(t, failsWith(err, fmt.Sprintf("from %d to 110 is too far (<nil>)", (i+1)*10)))
	}
}

// policy is a bound ValidatingAdmissionPolicy for one namespace.
func policy(name, namespace, spec, binding string) string {
	return fmt.Sprintf(`---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s}, spec: {%[3]s}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[2]s}}}, %[4]s}
`, name, namespace, spec, binding)
}

const (
	matchPools      = `matchConstraints: {resourceRules: [{apiGroups: [` + group + `], apiVersions: [v1], resources: [workerpools], operations: [CREATE, UPDATE]}]}, `
	configMapParams = `paramKind: {apiVersion: v1, kind: ConfigMap}, `
	configMapRef    = `paramRef: {name: limits, parameterNotFoundAction: Deny}`
)

func TestAPolicyForOneVersionHoldsAtAll(t *testing.T) {
	namespace, k := inSharedCluster(t)
	k.run("apply", "--filename="+poolVersions[0].example())
	// The first policy is about other kinds, and must not make the servers try to read ConfigMaps.
	k.apply(policy(namespace+"-other", namespace, configMapParams+
		`matchConstraints: {resourceRules: [{apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE]}]}, validations: [{expression: "false"}]`, configMapRef) +
		policy(namespace, namespace, matchPools+
			`validations: [{expression: "object.spec.replicas * size(object.spec.template.containers) <= 6", message: too many containers}]`, ""))
	shared.onEveryReplica(t, func(ctx context.Context, config *rest.Config) error {
		pool := newPool("probe")
		pool.Spec.Replicas = ptr.To[int32](7)
		_, err := poolClient(config, namespace).Create(ctx, pool, dryRun)
		return failsWith(err, "too many containers")
	})
	for _, v := range poolVersions {
		// Only v1 shows the second container, which the policy counts.
		_, err := k.try("patch", v.resource(), "render", "--type=merge", `--patch={"spec": {"`+v.replicasField+`": 4}}`)
		check(t, failsWith(err, "too many containers"))
		k.run("patch", v.resource(), "render", "--type=merge", `--patch={"spec": {"`+v.replicasField+`": 2}}`)
	}
}

func TestQuotaRefusesOneTooMany(t *testing.T) {
	namespace, k := inSharedCluster(t)
	const counted = "count/workerpools." + group
	probe := func(ctx context.Context, config *rest.Config) error {
		_, err := poolClient(config, namespace).Create(ctx, newPool("probe"), dryRun)
		return err
	}
	isFull := func(ctx context.Context, config *rest.Config) error {
		return failsWith(probe(ctx, config), "exceeded quota")
	}
	// A quota of nothing shows when a replica has heard of it. One that has not would admit a pool uncounted.
	k.run("create", "quota", "pools", "--hard="+counted+"=0")
	shared.onEveryReplica(t, isFull)
	k.run("patch", "quota/pools", "--type=merge", `--patch={"spec": {"hard": {"`+counted+`": "2"}}}`)
	shared.onEveryReplica(t, probe)
	for _, v := range poolVersions[:2] {
		k.run("apply", "--filename="+v.example())
	}
	shared.onEveryReplica(t, isFull)
	for _, how := range []string{"--server-side=true", "--server-side=false"} {
		_, err := k.try("apply", how, "--filename="+poolVersions[2].example())
		check(t, failsWith(err, "exceeded quota: pools"))
	}
	k.run("scale", "workerpools/render", "--replicas=9")
	k.run("delete", "workerpools/render")
	eventually(t, func(context.Context) error {
		_, err := k.try("apply", "--filename="+poolVersions[2].example())
		return err
	})
}

func TestNamespaceLifecycle(t *testing.T) {
	namespace, k := inSharedCluster(t)
	_, err := poolClient(shared.Config, "absent").Create(t.Context(), newPool("pool"), metav1.CreateOptions{})
	check(t, failsWith(err, `namespaces "absent" not found`))

	for _, v := range poolVersions {
		k.run("apply", "--filename="+v.example())
	}
	k.run("patch", "workerpools/render", "--type=merge", `--patch={"metadata": {"finalizers": ["example.com/hold"]}}`)
	k.run("delete", "namespace", namespace, "--wait=false")
	shared.onEveryReplica(t, func(ctx context.Context, config *rest.Config) error {
		_, err := poolClient(config, namespace).Create(ctx, newPool("late"), dryRun)
		return failsWith(err, "being terminated")
	})
	k.run("wait", "workerpools/render", "--for=jsonpath={.metadata.deletionTimestamp}", "--timeout=3m")
	k.run("patch", "workerpools/render", "--type=merge", `--patch={"metadata": {"finalizers": null}}`)
	eventually(t, func(ctx context.Context) error {
		return isGone(shared.Client.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{}))
	})
	wantEqual(t, "what is left", k.run("get", "workerpools", "--output=name"), "")
}
