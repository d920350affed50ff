//go:build e2e

package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/ops/retire"
	"github.com/strata/strata/test/cluster"
)

// helmRevision returns the Secret in which Helm keeps one revision of a release.
func helmRevision(t *testing.T, name string, number int, status, version string) string {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	check(t, json.NewEncoder(w).Encode(map[string]string{
		"manifest": "---\n# Source: a.yaml\napiVersion: v1\nkind: Service\n---\n# Source: b.yaml\napiVersion: \"" + group + "/" + version + "\"\nkind: WorkerPool\n",
	}))
	check(t, w.Close())
	return fmt.Sprintf(`
apiVersion: v1
kind: Secret
type: helm.sh/release.v1
metadata: {name: sh.helm.release.v1.%[1]s.v%[2]d, labels: {owner: helm, name: %[1]s, version: "%[2]d", status: %[3]s}}
stringData: {release: %[4]s}
---`, name, number, status, base64.StdEncoding.EncodeToString(zipped.Bytes()))
}

// referrers name a version in every way but Helm's. Each takes a name and the version.
const referrers = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: pools.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  clientConfig: {service: {namespace: default, name: none}}
  rules: [{operations: [DELETE], apiGroups: [workloads.strata.dev], apiVersions: [%[2]s], resources: [workerpools/scale]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  paramKind: {apiVersion: workloads.strata.dev/%[2]s, kind: WorkerPool}
  matchConstraints:
    resourceRules: [{operations: [CREATE], apiGroups: [workloads.strata.dev], apiVersions: [%[2]s], resources: ["*"]}]
  validations: [{expression: "true"}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: %[1]s}
spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: workloads.strata.dev/%[2]s, kind: WorkerPool, name: owner}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: %[1]s
  ownerReferences:
  - {apiVersion: example.com/v1alpha1, kind: WorkerPool, name: stranger, uid: "1"}
  - {apiVersion: workloads.strata.dev/%[2]s, kind: WorkerPool, name: owner, uid: "2"}
---`

func TestRetireSearchesTheCluster(t *testing.T) {
	c, ctx := privateCluster(t), t.Context()
	var err error
	c.install, err = c.Install(ctx, cluster.InstallOptions{Binary: strata})
	check(t, err)
	_, err = c.install.Start(ctx)
	check(t, err)
	k := kubectl{t, c.Kubectl(), metav1.NamespaceDefault}
	k.run("apply", "--filename="+poolVersions[2].example())
	k.apply(fmt.Sprintf(referrers, "old", "v1alpha1") + fmt.Sprintf(referrers, "modern", "v1") +
		helmRevision(t, "old", 1, "deployed", "v1alpha1") + helmRevision(t, "old", 2, "failed", "v1") +
		helmRevision(t, "upgraded", 9, "superseded", "v1alpha1") + helmRevision(t, "upgraded", 10, "deployed", "v1") + helmRevision(t, "modern", 1, "deployed", "v1"))
	run := func(kubeconfig string, args ...string) (report retire.Report, inTheWay string) {
		t.Helper()
		out, err := c.storage(ctx, readFile(t, kubeconfig), append([]string{"retire", "workerpools", "v1alpha1", "--quiet-for=0", "--kubeconfig=/dev/stdin", "-o=json"}, args...)...)
		if json.Unmarshal([]byte(out), &report) != nil || (err != nil) != report.Unfinished() {
			t.Fatalf("%v\n%s", err, out)
		}
		for _, reference := range report.InTheWay {
			inTheWay += reference.What + "\n"
		}
		return report, inTheWay
	}
	versions := func() string {
		return k.field("hpa", "old", "{.spec.scaleTargetRef.apiVersion} ") + k.field("configmap", "old", "{.metadata.ownerReferences[*].apiVersion}")
	}
	const unfixable = `the Helm release default/old has a WorkerPool at v1alpha1 in revision 1
mutatingwebhookconfigurations.admissionregistration.k8s.io old matches v1alpha1 in the webhook pools.example.com
validatingadmissionpolicies.admissionregistration.k8s.io old matches v1alpha1
validatingadmissionpolicies.admissionregistration.k8s.io old takes its parameters at v1alpha1
`
	before := versions()
	report, inTheWay := run(c.Kubeconfig)
	wantEqual(t, "what is in the way", inTheWay, "configmaps default/old is owned by WorkerPool owner\n"+unfixable+"horizontalpodautoscalers.autoscaling default/old scales WorkerPool owner\n")
	wantText(t, strings.Join(report.Notes, "\n"), "default/upgraded has a WorkerPool at v1alpha1 in revision 9")
	wantEqual(t, "objects rewritten", report.Rewritten, 0)
	report, inTheWay = run(c.Kubeconfig, "--fix-references", "--dry-run")
	wantEqual(t, "what would be left", fmt.Sprint(len(report.References), inTheWay), fmt.Sprint(2, unfixable))
	wantEqual(t, "the references after a dry run", versions(), before)

	_, inTheWay = run(c.install.Kubeconfig)
	wantText(t, inTheWay, "secrets may not be listed", "horizontalpodautoscalers.autoscaling may not be listed")

	_, inTheWay = run(c.Kubeconfig, "--fix-references")
	wantEqual(t, "what is left", inTheWay, unfixable)
	wantEqual(t, "the references", versions(), group+"/v1 example.com/v1alpha1 "+group+"/v1")
	k.run("delete", "mutatingwebhookconfiguration/old", "validatingadmissionpolicy/old", "secret/sh.helm.release.v1.old.v1")
	report, inTheWay = run(c.Kubeconfig)
	wantEqual(t, "what is left, and the objects rewritten", fmt.Sprint(inTheWay, report.Rewritten), "1")
}
