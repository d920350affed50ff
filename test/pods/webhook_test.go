//go:build pods

package pods

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// crews are written by a client that knows only v1beta1, which is neither the first storage version nor the last.
var crews = kind{schema.GroupVersionResource{Group: "rota.example.com", Version: "v1beta1", Resource: "crews"}, "Crew", `{"members": 3}`}

// crewVersions has the fields of each version's spec, and the rules that lead to it from the one before.
var crewVersions = map[string]struct{ fields, rules string }{
	"v1alpha1": {fields: "{size: {type: integer}}"},
	"v1beta1":  {"{members: {type: integer}}", "[{from: .spec.size, to: .spec.members}]"},
	"v1":       {"{headcount: {type: integer}, zone: {type: string}}", "[{from: .spec.members, to: .spec.headcount}, {to: .spec.zone}]"},
}

// TestAChartWithACRDAndTheWebhook takes a CRD through the life of a version, with the commands of the docs.
func TestAChartWithACRDAndTheWebhook(t *testing.T) {
	const page = "guides/webhook-install.md"
	u := newUser(t, "operator", crews)
	u.Cleanup(func() {
		u.run(`kubectl delete validatingwebhookconfigurations,validatingadmissionpolicies,validatingadmissionpolicybindings -l strata.dev/installation=$NS; kubectl delete crd crews.rota.example.com --ignore-not-found --wait=false`)
	})
	u.run(`mkdir -p config/crd chart/templates; echo '{apiVersion: v2, name: operator, version: 1.0.0}' > chart/Chart.yaml`)
	release := func(storage string, versions ...string) {
		u.Helper()
		u.writeCrews(storage, versions)
		u.run(u.block(page, "Helm and Flux", 0))
		u.awaitRollout()
	}
	apply := func(manager, version, spec string) string {
		return fmt.Sprintf(`kubectl apply --server-side --field-manager=%s -f - <<<'{"apiVersion": "rota.example.com/%s", "kind": "Crew", "metadata": {"name": "night"}, "spec": %s}'`, manager, version, spec)
	}

	release("v1alpha1", "v1alpha1", "v1beta1")
	// Until the conversion has switched, the last condition is another one.
	u.await(`kubectl get validatingwebhookconfiguration strata-webhook.crews.rota.example.com -o jsonpath='{.webhooks[0].matchConditions[-1].name}'`, "not-an-adoption")
	u.await(apply("planner", "v1alpha1", `{"size": 5}`), "applied")
	w := u.startWriter()
	w.report("The start")

	release("v1alpha1", "v1alpha1", "v1beta1", "v1")
	w.wantUndisturbed("Adding a version")
	u.run(apply("placer", "v1", `{"zone": "north"}`))
	u.run(`kubectl replace -f - <<<'{"apiVersion": "rota.example.com/v1beta1", "kind": "Crew", "metadata": {"name": "night"}, "spec": {"members": 5}}'`)
	release("v1", "v1alpha1", "v1beta1", "v1")
	w.wantUndisturbed("Storing the new version")
	u.run(strings.NewReplacer("queues.messaging", "crews.rota").Replace(u.block(page, "Add and drop a version", 0)))
	w.wantUndisturbed("Retiring the old version")
	release("v1", "v1beta1", "v1")
	w.wantUndisturbed("Dropping the old version")
	objects := w.finish()

	u.wantEqual("the stored versions", u.run(`kubectl get crd crews.rota.example.com -o jsonpath='{.status.storedVersions[*]}'`), "v1")
	u.refused(apply("intruder", "v1", `{"headcount": 6}`), `conflict with "planner"`)
	specs := `kubectl get crews.v1.rota.example.com -o jsonpath='{range .items[*]}{.spec}{"\n"}{end}' | sort -u`
	const wantSpecs = `{"headcount":3}` + "\n" + `{"headcount":5,"zone":"north"}` + "\n"
	u.wantEqual("the specs", u.run(specs), wantSpecs)

	u.run("helm uninstall operator --namespace $NS --wait")
	u.await(`echo "[$(kubectl -n $NS get pods -o name; kubectl get mutatingwebhookconfigurations,validatingwebhookconfigurations -l strata.dev/installation=$NS -o name)]"`, "[]")
	u.wantEqual("the objects after the uninstall", u.objects(), objects)
	u.wantEqual("the specs after the uninstall", u.run(specs), wantSpecs)
}

// writeCrews writes the CRD to the chart, and with its Conversion to config/crd. The versions are oldest first.
func (u user) writeCrews(storage string, versions []string) {
	u.Helper()
	crd := `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: crews.rota.example.com
  annotations: {helm.sh/resource-policy: keep}
spec:
  group: rota.example.com
  scope: Namespaced
  names: {plural: crews, kind: Crew}
  versions:
`
	conversion := "apiVersion: strata.dev/v1\nkind: Conversion\nmetadata: {name: crews.rota.example.com}\nspec:\n  steps:\n"
	for i, version := range versions {
		crd += fmt.Sprintf("  - {name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: %s}}}}}\n",
			version, version == storage, crewVersions[version].fields)
		if i > 0 {
			conversion += fmt.Sprintf("  - {from: %s, to: %s, rules: %s}\n", versions[i-1], version, crewVersions[version].rules)
		}
	}
	for path, text := range map[string]string{"chart/templates/crd.yaml": crd, "config/crd/crd.yaml": crd, "config/crd/conversion.yaml": conversion} {
		u.check(os.WriteFile(filepath.Join(u.dir, path), []byte(text), 0o600))
	}
}
