//go:build e2e

package webhook

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/carrier"
)

// TestTheRule runs each case with the narrow version as the storage version, and with the wide one.
func TestTheRule(t *testing.T) {
	t.Parallel()
	cases := map[string]func(pool){
		"an old client loses nothing":                   oldClientLosesNothing,
		"a write that changes nothing is not stored":    noChangeIsNotStored,
		"a stale or forged carrier changes nothing":     carriersAreIgnored,
		"an export restores":                            exportRestores,
		"hidden fields are validated":                   hiddenFieldsAreValidated,
		"a stale carrier is fitted to the status":       statusIsFitted,
		"a status that no carrier fits":                 statusThatDoesNotFit,
		"an apply prunes across versions":               applyPrunes,
		"an apply that may not be forced":               applyThatRemoves,
		"an update by an applier prunes nothing":        updateIsNoApply,
		"an apply of nothing takes nothing from others": emptyApply,
		"an apply moves to hidden fields alone":         applyOfHiddenFieldsAlone,
		"a client edits the managedFields":              managedFieldsCanBeEdited,
		"each version shows its defaults":               defaultsAreShown,
		"carriers that would be too large":              largeCarriersAreRefused,
	}
	for _, storage := range []string{"v1", "v2"} {
		t.Run("storing "+storage, func(t *testing.T) {
			t.Parallel()
			i := install(t, kindOf(t, poolFiles(storage)))
			for name, run := range cases {
				t.Run(name, func(t *testing.T) { run(i.fullPool(t)) })
			}
		})
	}
}

func oldClientLosesNothing(p pool) {
	const steps = "steps: [{name: a}, {name: b}]"
	for count, write := range []func(count int){
		func(n int) {
			p.write(http.MethodPut, "v1", "old", p.asOldClient(fmt.Sprintf("spec: {size: %d, %s}", n, steps)))
		},
		func(n int) {
			p.write("merge", "v1", "", fmt.Sprintf("{metadata: {annotations: null}, spec: {size: %d}}", n))
		},
		func(n int) {
			p.write("json", "v1", "old", fmt.Sprintf(`[{"op":"remove","path":"/metadata/annotations"},{"op":"replace","path":"/spec/size","value":%d}]`, n))
		},
		func(n int) { p.write("force", "v1", "old", fmt.Sprintf("spec: {size: %d, %s}", n, steps)) },
		func(n int) { p.write("merge", "v1/scale", "old", fmt.Sprintf("spec: {replicas: %d}", n)) },
	} {
		write(count + 3)
		p.shows("v2", "spec", withReplicas(fmt.Sprint(count+3)))
		p.shows("v2", "status", fullStatus)
		p.ownsHiddenFields()
	}
	p.write(http.MethodPut, "v1/status", "old", p.asOldClient("{spec: {}, status: {size: 7, node: {name: one}}}"))
	p.shows("v2", "spec", withReplicas("7"))
	p.shows("v2", "status", "{size: 7, zone: east, node: {name: one, rack: r1}}")
	p.ownsHiddenFields()
	if owned := p.owned("new"); strings.Contains(owned, "f:replicas") || strings.Contains(owned, "f:size") {
		p.t.Errorf("the first manager still owns a count that another has changed: %s", owned)
	}
}

func (p pool) carrierPatch(key, value string) string {
	return toJSON(map[string]any{"metadata": map[string]any{"annotations": map[string]string{key: value}}})
}

func noChangeIsNotStored(p pool) {
	// The status at the storage version may have left its carrier stale, and this renews it.
	p.write("merge", "v1", "old", "{}")
	revision := p.get("v1").GetResourceVersion()
	for _, write := range [][4]string{
		{http.MethodPut, "v1", "old", toJSON(p.get("v1").Object)},
		{http.MethodPut, "v1", "old", p.asOldClient("{}")},
		{http.MethodPut, "v1/status", "old", p.asOldClient("{}")},
		{"merge", "v1", "old", p.carrierPatch(carrier.SpecKey(p.kind.Group), "forged")},
		{"merge", "v2", "old", p.carrierPatch(carrier.SpecKey(p.kind.Group), "forged")},
		{"merge", "v1/scale", "old", "spec: {replicas: 2}"},
		{"apply", "v2", "new", "spec: " + fullSpec},
	} {
		if p.write(write[0], write[1], write[2], write[3]); p.get("v1").GetResourceVersion() != revision {
			p.t.Fatalf("%v was stored, and gave %s", write, toJSON(p.get("v1").Object))
		}
	}
}

func carriersAreIgnored(p pool) {
	stale := p.get("v1").GetAnnotations()
	p.write("apply", "v2", "new", "spec: "+strings.Replace(fullSpec, "kept", "newer", 1))
	for _, key := range carrier.Keys(p.kind.Group) {
		for _, value := range []string{stale[key], strings.NewReplacer("east", "forged", "gold", "forged").Replace(stale[key]), "{", `{"format":9}`} {
			p.write("merge", "v1", "old", p.carrierPatch(key, value))
			p.write("force", "v1", "other", p.carrierPatch(key, value))
			p.write("merge", "v1/status", "old", p.carrierPatch(key, value))
		}
		// kube-apiserver takes this for the present resourceVersion.
		padded := p.get("v1")
		padded.SetResourceVersion("0" + padded.GetResourceVersion())
		padded.SetAnnotations(map[string]string{key: strings.NewReplacer("east", "forged", "gold", "forged").Replace(stale[key])})
		p.write(http.MethodPut, "v1", "old", toJSON(padded.Object))
	}
	p.shows("v2", "spec", strings.Replace(fullSpec, "kept", "newer", 1))
	p.shows("v2", "status", fullStatus)
	p.ownsHiddenFields()
}

func exportRestores(p pool) {
	export := p.get("v1")
	export.SetResourceVersion("")
	export.SetUID("")
	export.SetManagedFields(nil)
	text := toJSON(export.Object)
	for _, method := range []string{http.MethodPost, "apply"} {
		restored := p.pool(p.t)
		restored.write(method, "v1", "backup", text)
		restored.shows("v2", "spec", fullSpec)
		restored.shows("v2", "status", "null")
		if owned := restored.owned(""); strings.Contains(owned, "carried") {
			p.t.Errorf("a carrier has an owner: %s", owned)
		}
	}
	p.pool(p.t).refuse(http.StatusBadRequest, "carried-spec cannot be read", http.MethodPost, "v1", "backup", strings.ReplaceAll(text, "format", "form"))
	p.pool(p.t).refuse(http.StatusUnprocessableEntity, "invalid at v2", http.MethodPost, "v1", "backup", strings.Replace(text, `\"hidden\":9`, `\"hidden\":0`, 1))
}

func hiddenFieldsAreValidated(p pool) {
	p.refuse(http.StatusUnprocessableEntity, "read and change the object at v2", "merge", "v1", "old", "spec: {size: 10}")
	p.refuse(http.StatusUnprocessableEntity, "this count makes the object invalid; to see why, read and change the object at v2", "merge", "v1/scale", "old", "spec: {replicas: 10}")
}

const conditions = "status: {conditions: [{type: A, status: 'True', reason: a}, {type: B, status: 'True', reason: b}, {type: C, status: 'True', reason: c}]}"

func statusIsFitted(p pool) {
	p.write("merge", "v2/status", "new", conditions)
	p.write("merge", "v1/status", "old", "status: {conditions: [{type: A, status: 'False'}, {type: B, status: 'True'}, {type: C, status: 'True'}]}")
	p.write("merge", "v1/status", "old", "status: {conditions: [{type: A, status: 'False'}, {type: B, status: 'False'}, {type: C, status: 'True'}]}")
	warnings := p.write("merge", "v1/status", "old", "status: {node: null}")
	p.shows("v2", "status", "{size: 1, zone: east, conditions: [{type: A, status: 'False', reason: a}, {type: B, status: 'False', reason: b}, {type: C, status: 'True', reason: c}]}")
	if !strings.Contains(fmt.Sprint(warnings), "also removes status.node.rack") {
		p.t.Errorf("the warnings are %q, and should name the hidden field that went with its parent", warnings)
	}
}

// Each write needs a new carrier. Only a conversion can store one at /status, and the storage version has none.
func statusThatDoesNotFit(p pool) {
	p.write("merge", "v1/status", "old", "status: {node: null}")
	const newNode = "status: {node: {name: two}}"
	if p.kind.StorageVersion == "v1" {
		p.refuse(http.StatusUnprocessableEntity, "make this change at v2", "merge", "v1/status", "old", newNode)
		p.write("merge", "v1", "old", "{}")
	}
	p.write("merge", "v1/status", "old", newNode)
	p.shows("v2", "status", "{size: 1, zone: east, node: {name: two}}")

	// The applier gives up the zone, and nothing in the status at v1 says so.
	if p.kind.StorageVersion == "v1" {
		p.refuse(http.StatusUnprocessableEntity, "make this change at v2", "apply", "v1/status", "new", "status: {size: 1}")
		return
	}
	p.write("apply", "v1/status", "new", "status: {size: 1}")
	p.shows("v2", "status", "{size: 1, node: {name: two}}")
}

func applyPrunes(p pool) {
	p.write("apply", "v1", "old", "spec: {size: 2, team: blue}")
	// kube-apiserver passes through v1 here, where the carrier would bring the notes back.
	p.write("apply", "v2", "new", "spec: "+strings.Replace(fullSpec, "notes: kept, ", "", 1))
	p.shows("v2", "spec", "{replicas: 2, owner: blue, max: 9, tier: gold, steps: [{name: a, tty: true}, {name: b, tty: false}]}")

	generation := p.get("v2").GetGeneration()
	warnings := p.write("apply", "v1", "new", "spec: {size: 2, steps: [{name: a}, {name: b}]}")
	p.shows("v2", "spec", "{replicas: 2, owner: blue, tier: standard, steps: [{name: a}, {name: b}]}")
	if len(warnings) == 0 {
		p.t.Error("a manifest gave up hidden fields with no warning")
	}
	if moved := p.get("v1"); moved.GetGeneration() != generation+1 || strings.Contains(toJSON(moved.Object), "strata.dev") {
		p.t.Errorf("a change of hidden fields alone at generation %d gives %s", generation, toJSON(moved.Object))
	}
}

func applyThatRemoves(p pool) {
	p.refuse(http.StatusConflict, `conflict with "new"`, "apply", "v1", "old", "spec: {size: 3}")
	for _, method := range []string{"apply", "force"} {
		p.refuse(http.StatusConflict, "make this change at v2", method, "v1", "old", "spec: {steps: [{name: a}]}")
	}
	// kube-apiserver would have refused the count, so this one is forced.
	p.write("force", "v1", "old", "spec: {size: 3, steps: [{name: a}]}")
	p.shows("v2", "spec", "{replicas: 3, max: 9, notes: kept, tier: gold, steps: [{name: a, tty: true}]}")
}

func updateIsNoApply(p pool) {
	p.write(http.MethodPut, "v1", "new", p.asOldClient("{}"))
	p.write(http.MethodPut, "v1", "new", p.asOldClient("spec: {steps: [{name: a}, {name: b}]}"))
	p.shows("v2", "spec", strings.Replace(fullSpec, "replicas: 2, ", "", 1))
	p.ownsHiddenFields()
}

// kube-apiserver prunes the whole spec here, and leaves no sign that the write was an apply.
func emptyApply(p pool) {
	p = p.pool(p.t)
	p.write("apply", "v2", "first", "spec: {replicas: 1}")
	p.write("apply", "v2", "second", "spec: {notes: kept}")
	p.refuse(http.StatusUnprocessableEntity, "does not tell whether it is an apply", "merge", "v1", "first", "spec: null")
	if _, err := p.try("apply", "v1", "first", "{}"); err != nil {
		p.write("apply", "v2", "first", "{}")
	}
	p.shows("v2", "spec", "{notes: kept, tier: standard}")
}

// On its way through v1, kube-apiserver empties the spec in which the notes are carried.
func applyOfHiddenFieldsAlone(p pool) {
	p = p.pool(p.t)
	p.write("apply", "v1", "mover", "spec: {team: blue}")
	p.write("apply", "v2", "mover", "spec: {notes: kept}")
	p.shows("v2", "spec", "{notes: kept, tier: standard}")
}

func managedFieldsCanBeEdited(p pool) {
	entries := p.get("v1").GetManagedFields()
	for i := range entries {
		entries[i].Manager = "renamed"
	}
	for _, version := range []string{"v1", "v2"} {
		p.write("merge", version, "renamed", toJSON(map[string]metav1.ObjectMeta{"metadata": {ManagedFields: entries}}))
	}
	if p.owned("new") != "" || !strings.Contains(p.owned("renamed"), "f:notes") {
		p.t.Errorf("after an edit the owners are %s", toJSON(p.get("v1").GetManagedFields()))
	}
	p.write("merge", "v1", "old", "metadata: {annotations: null, managedFields: [{}]}")
	if owned := p.owned(""); owned != "" {
		p.t.Errorf("after clearing them, managers own %s", owned)
	}
	p.shows("v2", "spec", fullSpec)
}

func defaultsAreShown(p pool) {
	p = p.pool(p.t)
	p.write(http.MethodPost, "v1", "old", "spec: {size: 1}")
	p.shows("v2", "spec", "{replicas: 1, tier: standard}")
	if annotations := p.get("v1").GetAnnotations(); len(annotations) > 0 {
		p.t.Errorf("nothing is hidden, and v1 has the annotations %v", annotations)
	}
}

func largeCarriersAreRefused(p pool) {
	p.refuse(http.StatusUnprocessableEntity, "at v1 the annotations would take", "merge", "v2", "new", "spec: {notes: "+strings.Repeat("x", 300<<10)+"}")
}
