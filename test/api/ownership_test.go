package api

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/strata/strata/internal/servertest"
)

func TestOwnership(t *testing.T) {
	underEachStorage(t, cases{
		"the same field at two versions":      atEachPair(sameFieldAtTwoVersions),
		"status leaves the spec's owner":      atEachPair(statusLeavesSpecOwner),
		"moving a manifest":                   atEachPair(movingAManifest),
		"dropping a field while moving":       atEachPair(droppingWhileMoving),
		"ever smaller objects":                atEachPair(everSmallerObjects),
		"pruning beside a narrow manager":     atEach(narrowVersions, pruningBesideNarrowManager),
		"moving to a narrower version":        atEach(narrowVersions, movingToNarrower),
		"moving keeps a hidden name":          movingKeepsHiddenName,
		"moving with another container":       atEach(narrowVersions, movingWithAnotherContainer),
		"an applier removes a parent":         atEach(narrowVersions, applierRemovesParent),
		"a long environment moves":            longEnvironmentMoves,
		"an empty value conflicts":            emptyValueConflicts,
		"displacing a narrow owner conflicts": displacingConflicts,
		"an item that a narrow manager holds": heldItem,
		"a partly pruned hidden field":        partlyPruned,
		"an apply states what it keeps":       applyStatesWhatItKeeps,
		"from a moved client-side apply":      fromMovedClientSideApply,
		"applying twice":                      applyingTwice,
		"editing and clearing the entries":    atEach(versions, editingEntries),
		"many writers":                        manyWriters,
		"from client-side apply":              atEach(versions, fromClientSideApply),
	})
}

func atEachPair(run func(first, second client)) func(client) {
	return atEach(versions, func(outer client) {
		atEach(versions, func(c client) { run(c.at(outer.version), c) })(outer)
	})
}

// common returns a manifest that means the same at every version.
func common(version string) object {
	const (
		container = "{name: worker, image: a, command: [run], env: [{name: A, value: '1'}, {name: B}], resources: {requests: {cpu: '0.5', memory: 1Gi}}}"
		rule      = "autoscaling: {minReplicas: 1, maxReplicas: 5, metrics: [{resource: cpu, averageUtilization: 70}]}"
	)
	return pool(version, "metadata: {labels: {a: b}}, spec: "+map[string]string{
		v1:       "{replicas: 0, strategy: Recreate, template: {containers: [" + container + "]}, " + rule + "}",
		v1beta1:  "{replicas: 0, strategy: Recreate, container: " + container + ", " + rule + "}",
		v1alpha1: "{size: 0, image: a, command: [run], env: {A: '1', B: ''}, cpu: '0.5', memory: 1Gi, minSize: 1, maxSize: 5, targetCPUUtilizationPercentage: 70}",
	}[version])
}

// droppable lists, step by step, where each version has the optional parts of common.
var droppable = []map[string][]string{
	{v1: {"spec.template.containers.0.env.1"}, v1beta1: {"spec.container.env.1"}, v1alpha1: {"spec.env.B"}},
	{v1: {"spec.autoscaling.metrics"}, v1beta1: {"spec.autoscaling.metrics"}, v1alpha1: {"spec.targetCPUUtilizationPercentage"}},
	{v1: {"spec.template.containers.0.resources.requests.cpu"}, v1beta1: {"spec.container.resources.requests.cpu"}, v1alpha1: {"spec.cpu"}},
	{v1: {"spec.template.containers.0.command"}, v1beta1: {"spec.container.command"}, v1alpha1: {"spec.command"}},
	{v1: {"spec.autoscaling"}, v1beta1: {"spec.autoscaling"}, v1alpha1: {"spec.minSize", "spec.maxSize", "spec.targetCPUUtilizationPercentage"}},
	{v1: {"spec.template.containers.0.env"}, v1beta1: {"spec.container.env"}, v1alpha1: {"spec.env"}},
	{v1: {"spec.replicas"}, v1beta1: {"spec.replicas"}, v1alpha1: {"spec.size"}},
	{v1: {"metadata.labels"}, v1beta1: {"metadata.labels"}, v1alpha1: {"metadata.labels"}},
}

// meaning returns the v1 object that a manifest creates.
func (c client) meaning(manifest object) object {
	c.t.Helper()
	fresh := c.in(c.t)
	fresh.create(manifest).ok()
	return fresh.at(v1).read().content()
}

func sameFieldAtTwoVersions(first, second client) {
	a, b := first.as("a"), second.as("b")
	want := a.apply("", common(a.version)).ok().content()
	b.apply("", common(b.version).with("spec."+countField[b.version], 4)).fails(http.StatusConflict, `"a"`, "spec."+countField[a.version])
	b.apply("", common(b.version).with(imagePath[b.version], "b")).fails(http.StatusConflict, `"a"`, "image")
	b.apply("", common(b.version)).ok()
	// The strategy is not shared where b leaves it to its default.
	same(a.t, "while b still owns it all", a.apply("", pool(a.version, "spec: {strategy: Recreate}")).ok().content(), want)
	b.apply("", minimal(b.version)).ok()
	same(a.t, "once nobody does", a.at(v1).read().content(), b.meaning(minimal(b.version).with("spec.strategy", "Recreate")))
}

func statusLeavesSpecOwner(first, second client) {
	before := first.as("a").apply("", example(first.version)).ok()
	status := pool(second.version, "").with("status."+countField[second.version], 2).with("status.conditions", fullStatus["conditions"])
	second.as("b").apply("/status", status).ok()
	second.as("c").put("/status", second.read().with("status.observedGeneration", 1)).ok()
	second.as("b").apply("/status", status.without("status.conditions")).ok()
	after := first.read()
	same(first.t, "a's entry", after.get("metadata.managedFields.0"), before.get("metadata.managedFields.0"))
	same(first.t, "status", after["status"], object{"observedGeneration": 1, countField[first.version]: 2})
}

func movingAManifest(from, to client) {
	before := from.apply("", common(from.version)).ok()
	to.apply("", common(to.version)).ok()
	after := from.read()
	same(from.t, "pool", after.content(), before.content())
	same(from.t, "generation", after.get("metadata.generation"), 1)
	same(from.t, "entries", after.pluck("metadata.managedFields", "apiVersion"), []string{group + "/" + to.version})
}

func droppingWhileMoving(from, to client) {
	for _, paths := range droppable {
		from.apply("", common(from.version)).ok()
		smaller := common(to.version).without(paths[to.version]...)
		to.apply("", smaller).ok()
		same(to.t, fmt.Sprint("without ", paths[to.version]), to.at(v1).read().content(), to.meaning(smaller))
	}
}

func everSmallerObjects(first, second client) {
	manifests := map[string]object{first.version: common(first.version), second.version: common(second.version)}
	first.apply("", manifests[first.version]).ok()
	for i, paths := range droppable {
		for version := range manifests {
			manifests[version] = manifests[version].without(paths[version]...)
		}
		c := []client{second, first}[i%2]
		c.apply("", manifests[c.version]).ok()
		same(c.t, fmt.Sprint("without ", paths[c.version]), c.at(v1).read().content(), c.meaning(manifests[c.version]))
	}
	first.apply("", pool(first.version, "")).fails(http.StatusUnprocessableEntity, "Required")
}

func pruningBesideNarrowManager(c client) {
	a := c.at(v1).as("a")
	manifest := example(v1).without("spec.replicas")
	a.apply("", manifest).ok()
	c.as("b").put("/scale", scale(5)).ok()
	for _, path := range []string{"spec.template.containers.1", "spec.autoscaling.scaleDownStabilizationSeconds", "spec.template.labels",
		"spec.template.containers.0.resources.limits", "spec.autoscaling.metrics.2", "spec.autoscaling"} {
		manifest = manifest.without(path)
		same(c.t, "without "+path, a.apply("", manifest).ok()["spec"], manifest.with("spec.replicas", 5)["spec"])
	}
}

// movingToNarrower gives up the hidden fields, except one that another manager shares.
func movingToNarrower(c client) {
	c.at(v1).apply("", example(v1)).ok()
	c.at(v1).as("tuner").apply("", pool(v1, "spec: {autoscaling: {scaleDownStabilizationSeconds: 120}}")).ok()
	a := c.apply("", c.read().content().with("metadata.annotations", example(v1).get("metadata.annotations")))
	a.ok()
	contains(c.t, a.warnings, `spec.template.containers[name=\"logs\"]`)
	want := example(v1).without("spec.template.containers.1")
	if c.version == v1alpha1 {
		want = want.without("spec.template.labels", "spec.template.containers.0.resources.limits", "spec.autoscaling.metrics.2", "spec.autoscaling.metrics.1")
	}
	same(c.t, "spec", c.at(v1).read()["spec"], want["spec"])
}

func movingKeepsHiddenName(c client) {
	c.at(v1beta1).apply("", minimal(v1beta1).with("spec.container.name", "mailer")).ok()
	c.at(v1alpha1).apply("", minimal(v1alpha1).with("spec.image", "b")).ok()
	same(c.t, "containers", c.read().get("spec.template.containers"), []object{{"name": "mailer", "image": "b"}})
}

func movingWithAnotherContainer(c client) {
	c.apply("", example(c.version)).ok()
	same(c.t, "spec", c.at(v1).apply("", example(v1)).ok()["spec"], example(v1)["spec"])
}

func applierRemovesParent(c client) {
	c.apply("", common(c.version)).ok()
	c.at(v1).as("tuner").apply("", pool(v1, "spec: {autoscaling: {scaleDownStabilizationSeconds: 120}}")).ok()
	a := c.apply("", common(c.version).without(droppable[4][c.version]...))
	same(c.t, "the tuner's fields", a.ok().owned("tuner"), []string{})
	contains(c.t, a.warnings, "scaleDownStabilizationSeconds")
	same(c.t, "autoscaling", c.at(v1).read().get("spec.autoscaling"), nil)
}

func longEnvironmentMoves(c client) {
	var list, kept []object
	flat := object{}
	for i := 100; i > 0; i-- {
		variable := object{"name": fmt.Sprint("V", i), "value": "x"}
		if list = append(list, variable); i%7 != 0 {
			kept, flat[variable.text("name")] = append(kept, variable), "x"
		}
	}
	c.apply("", minimal(v1).with("spec.template.containers.0.env", list)).ok()
	c.at(v1alpha1).apply("", minimal(v1alpha1).with("spec.env", flat)).ok()
	same(c.t, "env", c.read().get("spec.template.containers.0.env"), kept)
}

func applyingTwice(c client) {
	first := map[string]object{}
	clients := map[string]client{}
	for _, version := range versions {
		clients[version] = c.in(c.t).at(version)
		first[version] = clients[version].apply("", common(version)).ok()
	}
	// Entries are dated in whole seconds.
	applied := time.Now().Unix()
	servertest.Eventually(c.t, func() error {
		if time.Now().Unix() == applied {
			return fmt.Errorf("it is still %d", applied)
		}
		return nil
	})
	for version, c := range clients {
		next := c.watch("resourceVersion=" + first[version].text("metadata.resourceVersion"))
		same(c.t, "pool", c.apply("", common(version)).ok(), first[version])
		c.delete("/"+poolName, nil).ok()
		eventType, _ := next()
		same(c.t, "the next event", eventType, "DELETED")
	}
}

func editingEntries(c client) {
	before := c.fill()
	got := c.patch("", jsonPatch, `[{"op":"replace","path":"/metadata/managedFields/0/manager","value":"heir"}]`).ok()
	same(c.t, "the heir's fields", got.owned("heir"), before.owned("author"))
	same(c.t, "cleared entries", c.merge("", "metadata: {managedFields: [{}]}").ok().get("metadata.managedFields"), nil)
	c.apply("", pool(c.version, "").with("spec."+countField[c.version], 9)).fails(http.StatusConflict, "before-first-apply")
}

func manyWriters(c client) {
	c.create(minimal(v1)).ok()
	const writers = 20
	for i := range writers {
		c.at(versions[i%3]).as(fmt.Sprint("writer-", i)).merge("", fmt.Sprintf("metadata: {labels: {label-%d: x}}", i)).ok()
	}
	got := c.read()
	same(c.t, "entries", len(got.list("metadata.managedFields")), 10)
	same(c.t, "owned labels", strings.Count(asJSON(got.get("metadata.managedFields")), "f:label-"), writers)
}

func fromClientSideApply(c client) {
	manifest, count := common(c.version), "spec."+countField[c.version]
	c.as("kubectl-client-side-apply").create(manifest.withAnnotation(lastApplied, asJSON(manifest))).ok()
	for _, version := range versions {
		same(c.t, "the annotation at "+version, c.at(version).read().annotation(lastApplied), asJSON(manifest))
	}
	c.as("other").apply("", manifest.with(count, 2)).fails(http.StatusConflict)
	got := c.as("kubectl").apply("", manifest.with(count, 2)).ok()
	same(c.t, "the annotation", parse(got.annotation(lastApplied)), manifest.with(count, 2))
	c.as("other").put("/scale", scale(3)).ok()
	c.as("kubectl").apply("", manifest.with(count, 4)).fails(http.StatusConflict, `"other"`)
}

func emptyValueConflicts(c client) {
	c.as("a").apply("", common(v1)).ok()
	c.as("a").apply("/status", pool(v1, "status: {readyReplicas: 3}")).ok()
	before := c.read()
	for _, config := range []object{
		pool(v1, "spec: {template: {containers: [{name: worker, env: [{name: A, value: ''}]}]}}"),
		pool(v1, "spec: {template: {containers: [{name: worker, command: []}]}}"),
		pool(v1beta1, "spec: {autoscaling: {metrics: []}}"),
		pool(v1alpha1, "spec: {env: {A: ''}}"),
		pool(v1alpha1, "spec: {maxSize: null}"),
	} {
		c.at(strings.TrimPrefix(config.text("apiVersion"), group+"/")).as("b").apply("", config).fails(http.StatusConflict, `"a"`)
	}
	c.at(v1alpha1).as("b").apply("/status", pool(v1alpha1, "status: {readySize: 0}")).fails(http.StatusConflict, "readyReplicas")
	same(c.t, "pool", c.read(), before)
	same(c.t, "forced", c.as("b").force("/status", pool(v1, "status: {readyReplicas: 0}")).ok()["status"], object{})
}

func displacingConflicts(c client) {
	c.at(v1alpha1).as("a").apply("", common(v1alpha1)).ok()
	b := c.as("b")
	b.apply("", pool(v1, "spec: {autoscaling: {metrics: [{resource: memory, averageUtilization: 50}]}}")).fails(http.StatusConflict, `"a"`, "targetCPU")
	b.apply("", pool(v1, "spec: {template: {containers: [{name: init, image: a}, {name: worker}]}}")).fails(http.StatusConflict, `"a"`, "spec.env.A", "spec.cpu")
	b.apply("", pool(v1, "spec: {template: {containers: [{name: worker}, {name: later, image: a}]}}")).ok()
}

func heldItem(c client) {
	c.apply("", minimal(v1)).ok()
	c.at(v1alpha1).as("b").merge("", "spec: {image: b}").ok()
	a := c.apply("", minimal(v1).with("spec.template.containers.0.name", "other"))
	same(c.t, "containers", a.ok().pluck("spec.template.containers", "name"), []string{"worker", "other"})
	contains(c.t, a.warnings, `does not prune spec.template.containers[name=\"worker\"]`)
}

func partlyPruned(c client) {
	c.apply("", minimal(v1).with("spec.template.labels.a", "b")).ok()
	c.as("b").apply("", pool(v1, "spec: {template: {labels: {c: d}}}")).ok()
	a := c.at(v1alpha1).apply("", minimal(v1alpha1).with("spec.image", "b"))
	contains(c.t, a.warnings, "omits of spec.template.labels.a")
	lacks(c.t, a.warnings, "image")
	c.apply("/status", pool(v1, "status: {replicas: 3, updatedReplicas: 2}")).ok()
	contains(c.t, c.at(v1beta1).apply("/status", pool(v1beta1, "status: {replicas: 3}")).warnings, "omits of status.updatedReplicas")
}

// applyStatesWhatItKeeps refuses at once the manifest whose repeat would be refused.
func applyStatesWhatItKeeps(c client) {
	c = c.at(v1alpha1)
	c.apply("", common(v1alpha1)).ok()
	c.apply("", common(v1alpha1).without("spec.maxSize")).invalid("spec.minSize", "spec.targetCPUUtilizationPercentage").fails(http.StatusUnprocessableEntity, "maxSize")
}

func fromMovedClientSideApply(c client) {
	clientSide := c.as("kubectl-client-side-apply")
	clientSide.at(v1alpha1).create(common(v1alpha1).withAnnotation(lastApplied, asJSON(common(v1alpha1)))).ok()
	clientSide.patch("", mergePatch, object{}.withAnnotation(lastApplied, asJSON(common(v1)))).ok()
	c.as("kubectl").apply("", common(v1).with("spec.replicas", 3).with(imagePath[v1], "b")).ok()
}
