//go:build e2e

package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/webhook"
	"github.com/strata/strata/test/cluster"
)

func TestObjectsFromBeforeAdmission(t *testing.T) {
	t.Parallel()
	i := installConversion(t, kindOf(t, poolFiles("v2")))
	large, crowded, garbled := i.pool(t), i.pool(t), i.pool(t)
	largeSpec := "{replicas: 1, tier: gold, notes: " + strings.Repeat("x", 300<<10) + "}"
	large.write(http.MethodPost, "v2", "new", "{metadata: {finalizers: [example.com/hold]}, spec: "+largeSpec+"}")
	crowded.write(http.MethodPost, "v2", "new", "{metadata: {annotations: {a: "+strings.Repeat("x", 256<<10-1)+"}}, spec: {max: 3}}")
	garbled.write(http.MethodPost, "v2", "new", fmt.Sprintf("{metadata: {annotations: {%s: nonsense}}, spec: {replicas: 4}}", carrier.SpecKey(i.kind.Group)))
	i.addAdmission()

	body, _, err := i.do(request{method: http.MethodGet, version: "v1"})
	must(t, err)
	var list unstructured.UnstructuredList
	if must(t, list.UnmarshalJSON(body)); len(list.Items) != 3 {
		t.Fatalf("the list at v1 has %d objects, want 3", len(list.Items))
	}
	large.shows("v1", "spec", "{size: 1}")
	for _, p := range []pool{large, crowded} {
		if whole := p.get("v1").GetAnnotations()[webhook.IncompleteKey(i.kind.Group)]; whole != "v2" {
			t.Errorf("an incomplete view says that the object is whole at %q", whole)
		}
	}
	refuseAll := func(code int32) {
		large.refuse(code, "use v2", http.MethodPut, "v1", "old", large.asOldClient("spec: {size: 2}"))
		large.refuse(code, "use v2", "merge", "v1/status", "old", "status: {size: 2}")
		large.refuse(code, "use v2", "merge", "v1/scale", "old", "spec: {replicas: 2}")
		large.refuse(code, "use v2", http.MethodDelete, "v1", "", "")
	}
	// kube-apiserver converts the old object to the storage version before admission, and reports that failure.
	refuseAll(http.StatusInternalServerError)
	crowded.write(http.MethodDelete, "v2", "", "")

	garbled.shows("v1", "spec", "{size: 4}")
	if warnings := garbled.write("merge", "v2", "new", "spec: {replicas: 5}"); !strings.Contains(fmt.Sprint(warnings), "cannot be read") || len(garbled.get("v2").GetAnnotations()) > 0 {
		t.Errorf("a write warns %q, and leaves the annotations %v", warnings, garbled.get("v2").GetAnnotations())
	}

	// With v1 as the storage version, nothing is converted on the way in, and only admission stands in the way.
	i.changeCRD(func(crd *apiextensionsv1.CustomResourceDefinition) {
		crd.Spec.Versions[0].Storage, crd.Spec.Versions[1].Storage = true, false
	})
	must(t, cluster.Eventually(t.Context(), func(context.Context) error {
		if _, err := large.try("merge", "v1", "old", "{}"); !apierrors.IsInvalid(err) {
			return fmt.Errorf("kube-apiserver still stores at v2: %w", err)
		}
		return nil
	}))
	refuseAll(http.StatusUnprocessableEntity)
	large.refuse(http.StatusInternalServerError, "or store at v2", http.MethodDelete, "v2", "", "")
	large.shows("v2", "spec", largeSpec)
	large.write("merge", "v2", "new", "spec: {notes: short}")
	large.write("merge", "v1", "old", "spec: {size: 2}")
	large.shows("v2", "spec", "{replicas: 2, tier: gold, notes: short}")
}

func TestACRDWithoutConversion(t *testing.T) {
	t.Parallel()
	p := install(t, kindOf(t, poolFiles("v2"))).fullPool(t)
	p.changeCRD(func(crd *apiextensionsv1.CustomResourceDefinition) { crd.Spec.Conversion = nil })
	p.refuse(http.StatusServiceUnavailable, "no conversion webhook yet", "merge", "v1", "old", "spec: {size: 3}")
	p.write("merge", "v2", "new", "spec: {replicas: 3}")
	p.shows("v2", "spec", withReplicas("3"))
}

// changeSchemas gives the cluster's CRD the versions of other files, and waits until a field of v2 is taken, or pruned.
func (p pool) changeSchemas(files, field string, taken bool) {
	p.changeCRD(func(crd *apiextensionsv1.CustomResourceDefinition) {
		crd.Spec.Versions = kindOf(p.t, files).CRD.Spec.Versions
	})
	must(p.t, cluster.Eventually(p.t.Context(), func(context.Context) error {
		probe := p.pool(p.t)
		warnings, err := probe.try(http.MethodPost, "v2", "probe", "spec: {"+field+": x}")
		if err == nil && strings.Contains(fmt.Sprint(warnings), "unknown field") == taken {
			return errors.New("kube-apiserver still has the earlier schemas")
		}
		return err
	}))
}

func TestACRDThatIsNewerOrOlderThanTheFiles(t *testing.T) {
	t.Parallel()
	for _, storage := range []string{"v1", "v2"} {
		t.Run("storing "+storage, func(t *testing.T) {
			t.Parallel()
			files := poolFiles(storage)
			newer := strings.Replace(files, "notes: {type: string}", "notes: {type: string}\n              color: {type: string}", 1)
			older := strings.NewReplacer("              owner: {type: string}\n", "", "    - {from: .spec.team, to: .spec.owner}\n", "").Replace(files)
			p := install(t, kindOf(t, files)).pool(t)

			p.changeSchemas(newer, "color", true)
			p.write(http.MethodPost, "v2", "new", "spec: {replicas: 1, color: red}")
			p.write(http.MethodPut, "v1", "old", p.asOldClient("spec: {size: 2}"))
			p.shows("v2", "spec", "{replicas: 2, color: red, tier: standard}")

			// The files have a rule that moves the team to a field which this CRD would prune.
			p.changeSchemas(older, "owner", false)
			p.write("merge", "v1", "old", "spec: {team: blue}")
			p.write("merge", "v2", "new", "{metadata: {annotations: null}, spec: {replicas: 3}}")
			p.shows("v1", "spec", "{size: 3, team: blue}")

			p.changeSchemas(newer, "owner", true)
			p.serveFiles(kindOf(t, newer))
			p.write("merge", "v1", "old", "spec: {size: 4}")
			p.shows("v1", "spec", "{size: 4, team: blue}")
			// kube-apiserver itself prunes a field that leaves the storage version. One that was carried comes back.
			if color, _, _ := unstructured.NestedString(p.get("v2").Object, "spec", "color"); storage == "v1" && color != "red" {
				t.Errorf("a carried field is %q after its CRD was rolled back and forward", color)
			}
		})
	}
}

func TestAVersionThatTheFilesLack(t *testing.T) {
	t.Parallel()
	p := install(t, kindOf(t, poolFiles("v1"))).fullPool(t)
	oneVersion := p.kind.CRD.DeepCopy()
	oneVersion.APIVersion, oneVersion.Kind, oneVersion.Spec.Versions = "apiextensions.k8s.io/v1", "CustomResourceDefinition", oneVersion.Spec.Versions[:1]
	p.serveFiles(kindOf(t, toJSON(oneVersion)))
	p.refuse(http.StatusBadRequest, "until then use v1", http.MethodPost, "v2", "new", "spec: {replicas: 1}")
	p.write(http.MethodPut, "v1", "old", p.asOldClient("spec: {size: 3, steps: [{name: a}, {name: b}]}"))
	p.serveFiles(p.kind)
	p.shows("v2", "spec", withReplicas("3"))
	p.ownsHiddenFields()
}

// patcher is another team's mutating webhook. At v1 it sets the team, and replaces all annotations.
func patcher(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
		Patch: []byte(`[{"op":"add","path":"/spec/team","value":"patched"},{"op":"add","path":"/metadata/annotations","value":{"patched":"yes"}}]`)}
	_ = json.NewEncoder(w).Encode(review)
}

func TestOtherMutatingWebhooks(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		prefix       string
		reinvocation admissionregistrationv1.ReinvocationPolicyType
	}{
		"before":          {"a", admissionregistrationv1.NeverReinvocationPolicy},
		"after":           {"z", admissionregistrationv1.NeverReinvocationPolicy},
		"after, and last": {"z", admissionregistrationv1.IfNeededReinvocationPolicy},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := install(t, kindOf(t, poolFiles("v2"))).fullPool(t)
			moved := p.fullPool(t)
			routes.HandleFunc(p.prefix+"/patcher", patcher)
			hook := webhook.Mutating(p.kind, p.address)
			hook.ClientConfig, hook.ReinvocationPolicy, hook.MatchPolicy = p.address("/patcher"), &c.reinvocation, new(admissionregistrationv1.Exact)
			hook.Rules[0].APIVersions = []string{"v1"}
			p.addMutating(c.prefix, hook)

			if c.reinvocation == admissionregistrationv1.IfNeededReinvocationPolicy {
				p.refuse(http.StatusUnprocessableEntity, "other admission has changed the object", "merge", "v1", "old", "spec: {size: 3}")
				return
			}
			p.write("merge", "v1", "old", "spec: {size: 3}")
			p.shows("v2", "spec", withReplicas("3, owner: patched"))
			p.ownsHiddenFields()
			moved.write("apply", "v1", "new", "spec: {size: 3}")
			moved.shows("v2", "spec", "{replicas: 3, owner: patched, tier: standard}")
			if annotations := moved.get("v2").GetAnnotations(); annotations["patched"] != "yes" {
				t.Errorf("the annotations are %v", annotations)
			}
		})
	}
}
