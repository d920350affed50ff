package api

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/strata/strata/internal/servertest"
)

func TestWebhooksAreHeldToTheRule(t *testing.T) {
	t.Parallel()
	c, hooks := startWithMutator(t, poolModel(), v1beta1)
	hook := func(c client, version string, edit func(object) object) {
		hooks.edits.Store(c.namespace, plannedEdit{version: version, edit: edit})
	}
	const target = "spec.targetCPUUtilizationPercentage"
	for name, run := range (cases{
		"it fills in a missing image": atEach(versions, func(c client) {
			hook(c, v1, func(o object) object { return o.with(imagePath[v1], "filled") })
			same(c.t, "the image", c.create(example(c.version).without(imagePath[c.version])).ok().get(imagePath[c.version]), "filled")
		}),
		"it removes the parent of hidden fields": func(c client) {
			hook(c, v1alpha1, func(o object) object { return o.without("spec.maxSize") })
			created := c.create(example(v1))
			same(c.t, "autoscaling", created.ok().get("spec.autoscaling"), nil)
			contains(c.t, created.warnings, "also removes", "scaleDownStabilizationSeconds", "v1alpha1.example.com")
		},
		"its edit would not read back": func(c client) {
			hook(c, v1alpha1, func(o object) object { return o.without(target) })
			contains(c.t, c.create(example(v1)).invalid(target).body.text("message"), "would take its place", `webhook "v1alpha1.example.com"`)
			hook(c, v1alpha1, func(o object) object { return o.with(target, 50) })
			contains(c.t, c.create(minimal(v1)).invalid(target).body.text("message"), "spec.maxSize", `webhook "v1alpha1.example.com"`)
		},
		"it sees no generated name, and may choose another": func(c client) {
			unnamed := minimal(v1).without("metadata.name").with("metadata.generateName", "a-")
			hook(c, v1beta1, func(o object) object { return o.with("metadata.generateName", "saw-"+o.text("metadata.name")+"none-") })
			contains(c.t, c.create(unnamed).ok().text("metadata.name"), "saw-none-")
			hook(c, v1beta1, func(o object) object { return o.with("metadata.name", "chosen") })
			same(c.t, "the name", c.create(unnamed).ok().text("metadata.name"), "chosen")
		},
		"it repeats an owner": func(c client) {
			owner := parse("{apiVersion: v1, kind: ConfigMap, name: a, uid: a}")
			hook(c, v1beta1, func(o object) object {
				return o.with("metadata.ownerReferences", append(o.list("metadata.ownerReferences"), owner))
			})
			for range 2 {
				applied := c.apply("", minimal(v1).with("metadata.ownerReferences", []object{owner}))
				same(c.t, "the owners", applied.ok().get("metadata.ownerReferences"), []object{owner})
				contains(c.t, applied.warnings, "duplicate")
			}
		},
	}) {
		t.Run(name, func(t *testing.T) { run(c.in(t)) })
	}
}

// addPolicy adds a policy whose failure would be ignored, so that only its effect can show that it ran.
func (r admissionRules) addPolicy(k modelKind, version, mutation string) {
	name := fmt.Sprint("policy-", len(r["MutatingAdmissionPolicy"]))
	r["MutatingAdmissionPolicy"] = append(r["MutatingAdmissionPolicy"], parse(fmt.Sprintf(`{metadata: {name: %s}, spec: {
		failurePolicy: Ignore, reinvocationPolicy: Never, mutations: [%s], matchConstraints: {matchPolicy: Equivalent, namespaceSelector: {}, objectSelector: {},
		resourceRules: [{operations: [CREATE, UPDATE], apiGroups: [%s], apiVersions: [%s], resources: [%s]}]}}}`, name, mutation, k.resource.Group, version, k.resource.Resource)))
	r["MutatingAdmissionPolicyBinding"] = append(r["MutatingAdmissionPolicyBinding"], parse(fmt.Sprintf("{metadata: {name: %s}, spec: {policyName: %[1]s}}", name)))
}

// Three policies for three versions each add one to the count, as their version shows it.
func TestPoliciesForSeveralVersionsAllApply(t *testing.T) {
	for _, k := range []modelKind{poolModel(), pipelineModel()} {
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			count, rules := k.slots["count"].paths, admissionRules{}
			for i, version := range k.versions {
				field := count[version][len("spec."):]
				mutation := fmt.Sprintf(`{patchType: ApplyConfiguration, applyConfiguration: {expression: "Object{spec: Object.spec{%s: object.spec.%[1]s + 1}}"}}`, field)
				if i == 1 {
					mutation = fmt.Sprintf(`{patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/spec/%s', value: object.spec.%[1]s + 1}]"}}`, field)
				}
				rules.addPolicy(k, version, mutation)
			}
			c := startBehindCluster(t, k, v1, rules)
			// Only v1 shows this.
			hidden := map[string]string{"WorkerPool": "window", "Pipeline": "email"}[k.name]
			values := map[string]any{"count": 1, hidden: k.slots[hidden].values[1]}
			for name, slot := range k.slots {
				if slot.required {
					values[name] = slot.values[0]
				}
			}
			servertest.Eventually(t, func() error {
				// Policies wait for the cluster's OpenAPI.
				if created := c.create(k.render(k.bare(v1), v1, statement{values: values})); created.code == http.StatusServiceUnavailable {
					return errors.New(created.text)
				}
				return nil
			})
			same(t, "the count after a create", c.read().get(count[v1]), 4)
			for i, version := range k.versions {
				patched := c.at(version).patch("", mergePatch, object{}.with(count[version], 10*i)).ok()
				same(t, "the count after a patch at "+version, patched.get(count[version]), 10*i+3)
				same(t, "the hidden field", c.read().get(k.slots[hidden].paths[v1]), values[hidden])
			}
		})
	}
}
