package api

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestHiddenFields(t *testing.T) {
	underEachStorage(t, cases{
		"metrics in every order":          atEach(narrowVersions, metricsInEveryOrder),
		"a write's carrier is ignored":    atEach(versions, carrierIsIgnored),
		"a stale export undoes nothing":   atEach(narrowVersions, staleExport),
		"an export restores the spec":     atEach(versions, exportRestores),
		"a bad carrier on create":         atEach(versions, badCarrierOnCreate),
		"a carrier holds only the hidden": atEach(narrowVersions, carrierHoldsOnlyTheHidden),
		"much hidden data":                muchHiddenData,
		"the size limit":                  sizeLimit,
		"a time that would not read back": atEach(versions, unreadableTime),
		"readers at every version":        readersAtEveryVersion,
		"the first container":             firstContainer,
		"the environment at v1alpha1":     atEach([]string{v1alpha1}, environment),
		"autoscaling at v1alpha1":         atEach([]string{v1alpha1}, flatAutoscaling),
		"a removed parent":                atEach(narrowVersions, removedParent),
	})
}

func metricsInEveryOrder(c client) {
	metrics := example(v1).list("spec.autoscaling.metrics")
	for _, order := range [][3]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		ordered := []object{metrics[order[0]], metrics[order[1]], metrics[order[2]]}
		before := c.at(v1).apply("", example(v1).with("spec.autoscaling.metrics", ordered)).ok()
		same(c.t, "metrics", before.get("spec.autoscaling.metrics"), ordered)
		c.put("", c.read()).ok()
		same(c.t, "pool", c.at(v1).read(), before)
	}
}

func carrierIsIgnored(c client) {
	before := c.fill()
	stale := c.at(v1alpha1).read().annotation(carriedSpec)
	for _, carrier := range []string{"", "{", `{"format":9}`, strings.ReplaceAll(stale, "logs", "other")} {
		for _, key := range []string{carriedSpec, carriedStatus} {
			c.put("", c.read().withAnnotation(key, carrier)).ok()
			c.put("/status", c.read().withAnnotation(key, carrier)).ok()
			c.patch("", mergePatch, object{}.withAnnotation(key, carrier)).ok()
			c.patch("", strategicPatch, object{}.withAnnotation(key, carrier)).ok()
			c.apply("", pool(c.version, "").withAnnotation(key, carrier)).ok()
			same(c.t, "pool", c.at(v1).read(), before)
		}
	}
	c.patch("", jsonPatch, `[{"op":"replace","path":"/metadata/annotations","value":{"description":"Renders previews"}}]`).ok()
	same(c.t, "pool", c.at(v1).read(), before)

	c.put("", c.read().without("metadata.annotations", "metadata.managedFields").with(imagePath[c.version], "new")).ok()
	after := c.at(v1).read()
	same(c.t, "pool", after.content(), before.without("metadata.annotations").with(imagePath[v1], "new").content())
	same(c.t, "fields that the author kept", len(after.owned("author")), len(before.owned("author"))-2)
	lacks(c.t, asJSON(after), "carried-")
}

func staleExport(c client) {
	c.fill()
	export := c.read().without("metadata.resourceVersion")
	newer := c.at(v1).as("tuner").merge("", "spec: {autoscaling: {scaleDownStabilizationSeconds: 30}}").ok()
	c.put("", export).ok()
	same(c.t, "pool", c.at(v1).read(), newer)
}

func exportRestores(c client) {
	want := c.fill().with("status", object{}).content()
	export := c.read().content()
	for _, restore := range []func() answer{func() answer { return c.create(export) }, func() answer { return c.apply("", export) }} {
		c.delete("/"+poolName, nil).ok()
		first := restore().ok()
		same(c.t, "pool", c.at(v1).read().content(), want)
		lacks(c.t, asJSON(c.at(v1).read()), "carried-")
		same(c.t, "spec after applying it again", c.apply("", export).ok().content(), first.content())
	}
}

func badCarrierOnCreate(c client) {
	source := c.in(c.t)
	source.fill()
	good := source.at(map[string]string{v1: v1beta1, v1beta1: v1beta1, v1alpha1: v1alpha1}[c.version]).read().annotation(carriedSpec)
	export := source.read().content()
	bad := []string{
		"", "{", "null", "[]", `{"format":2,"fields":{}}`, `{"format":1,"fields":{"unknown":1}}`, `{"format":1,"fields":{"_targetIndex":7}}`,
		strings.Replace(good, "120", "3601", 1),
		strings.Replace(good, "120", `"soon"`, 1),
		strings.Replace(good, `"logs"`, `"render"`, 1),
		strings.Replace(good, `"logs"`, `"Not A Name"`, 1),
	}
	if c.version == v1 {
		bad = append(bad, good)
	}
	for _, carrier := range bad {
		for _, a := range []answer{c.create(export.withAnnotation(carriedSpec, carrier)), c.apply("", export.withAnnotation(carriedSpec, carrier))} {
			if a.code != http.StatusBadRequest && a.code != http.StatusUnprocessableEntity {
				c.t.Fatalf("%s with the carrier %s: %d %s", a.request, carrier, a.code, a.text)
			}
			contains(c.t, a.body.text("message"), carriedSpec)
		}
	}
	c.create(export.withAnnotation(carriedStatus, "{")).fails(http.StatusBadRequest, carriedStatus)
	if c.version != v1 {
		oversized := strings.Replace(good, "logs:1.0", strings.Repeat("x", 1<<20), 1)
		c.create(export.withAnnotation(carriedSpec, oversized)).fails(http.StatusRequestEntityTooLarge, "1 MiB", carriedSpec)
	}
	same(c.t, "etcd", c.stored(), nil)
}

func carrierHoldsOnlyTheHidden(c client) {
	same(c.t, "annotations", c.create(example(c.version)).ok().get("metadata.annotations"), nil)
	c.delete("/"+poolName, nil).ok()
	c.fill()
	if c.storage == v1 {
		lacks(c.t, asJSON(c.stored()), "carried-")
	} else {
		same(c.t, "stored carrier", c.stored().annotation(carriedSpec), c.at(c.storage).read().annotation(carriedSpec))
	}
	before := c.read()
	lacks(c.t, before.annotation(carriedSpec), "render:4.2", "north", "500m", "70", "maxReplicas")
	after := c.at(v1alpha1).merge("", "spec: {size: 7, image: b, command: [c], env: {QUEUE: d}, cpu: 1, memory: 1Mi, minSize: 3, maxSize: 8, targetCPUUtilizationPercentage: 30}").ok()
	same(c.t, "count", after.get("spec.size"), 7)
	same(c.t, "annotations", c.read().get("metadata.annotations"), before.get("metadata.annotations"))
}

func muchHiddenData(c client) {
	big := example(v1).with("spec.template.containers.1.command", []string{strings.Repeat("x", 300<<10)})
	want := c.create(big).ok()
	for i, version := range versions {
		c := c.at(version)
		c.put("", c.read().with(imagePath[version], version)).ok()
		c.put("/status", c.read()).ok()
		c.force("", c.read().content().with("spec."+countField[version], i)).ok()
		same(c.t, "spec", c.at(v1).read()["spec"], want.with(imagePath[v1], version).with("spec.replicas", i)["spec"])
	}
}

func sizeLimit(c client) {
	// Each version has its turn, under another storage version.
	c = c.at(versions[(slices.Index(versions, c.storage)+1)%len(versions)])
	withCommand := func(text string) object {
		return example(v1).with("spec.template.containers.1.command", []string{text})
	}
	// Quotes are escaped once at v1, and twice in a carrier.
	c.at(v1).create(withCommand(strings.Repeat(`"`, 300<<10))).fails(http.StatusRequestEntityTooLarge, "1 MiB")
	c.at(v1).create(withCommand(strings.Repeat("x", 1000<<10)).with("metadata.finalizers", []string{"example.com/hold"})).ok()
	before := c.read()
	c.patch("", mergePatch, object{}.withAnnotation("note", strings.Repeat("x", 100<<10))).fails(http.StatusRequestEntityTooLarge, "1 MiB")
	same(c.t, "written back", c.put("", before).ok(), before)
	c.delete("/"+poolName, nil).ok()
	c.merge("", "metadata: {finalizers: null}").ok()
	same(c.t, "etcd", c.stored(), nil)
}

func unreadableTime(c client) {
	const lateWest, earlyEast = "9999-12-31T23:59:59-01:00", "0000-01-01T00:00:00+01:00"
	before := c.fill()
	for _, query := range []string{"", "?dryRun=All"} {
		for _, time := range []string{lateWest, earlyEast} {
			c.at(v1).put("/status"+query, before.with("status.conditions.0.lastTransitionTime", time)).fails(http.StatusBadRequest, "years 0 to 9999")
			c.put(query, c.read().with("metadata.labels.new", "label").with("metadata.managedFields.0.time", time)).fails(http.StatusBadRequest, "years 0 to 9999")
		}
	}
	// Without its fraction, this is the zero time.
	c.at(v1).put("/status", before.with("status.conditions.0.lastTransitionTime", "0001-01-01T00:00:00.5Z")).fails(http.StatusUnprocessableEntity, "lastTransitionTime: Required")
	same(c.t, "pool", c.at(v1).read(), before)
	entry := parse(`{manager: other, operation: Update, fieldsType: FieldsV1, fieldsV1: {"f:status": {}}}`).with("apiVersion", group+"/"+v1).with("time", earlyEast)
	c.create(minimal(c.version).with("metadata.name", "other").with("metadata.managedFields", []object{entry})).
		fails(http.StatusBadRequest, "years 0 to 9999")
	same(c.t, "pools", len(c.get("").ok().list("items")), 1)
	c.at(v1).put("/status", before.with("status.conditions.0.lastTransitionTime", "9999-12-31T23:59:59Z")).ok()
}

// readersAtEveryVersion matters most under the race detector.
func readersAtEveryVersion(c client) {
	const writes = 10
	from := "resourceVersion=" + c.fill().text("metadata.resourceVersion")
	var readers sync.WaitGroup
	defer readers.Wait()
	for _, version := range append(versions, versions...) {
		next := c.at(version).watch(from)
		readers.Go(func() {
			for range writes {
				_, event := next()
				for _, seen := range append(c.at(version).get("?resourceVersion=0").body.list("items"), event) {
					if carries := seen.annotation(carriedSpec) != ""; carries != (version != v1) {
						c.t.Errorf("annotations at %s: %v", version, seen.get("metadata.annotations"))
					}
				}
			}
		})
	}
	for i := range writes {
		c.at(versions[i%3]).put("/scale", scale(10+i)).ok()
	}
}

func firstContainer(c client) {
	before := c.fill()
	beta := c.at(v1beta1).as("renamer")
	for _, a := range []answer{beta.merge("", "spec: {container: {name: logs}}"), beta.apply("", pool(v1beta1, "spec: {container: {name: logs}}"))} {
		a.invalid("spec.container.name").fails(http.StatusUnprocessableEntity, "does not show", "Duplicate", "at v1")
	}
	beta.merge("", "spec: {container: null}").invalid("spec.container.name", "spec.container.image")
	beta.apply("", pool(v1beta1, "spec: {container: {name: main}}")).ok()
	renamed := c.read()
	same(c.t, "spec", renamed["spec"], before.with("spec.template.containers.0.name", "main")["spec"])
	lacks(c.t, fmt.Sprint(renamed.owned("author")), `name="render"`, `name="main"`)
	contains(c.t, fmt.Sprint(renamed.owned("author")), `name="logs"`)

	alpha := c.at(v1alpha1)
	alpha.merge("", "spec: {memory: 3Gi}").invalid("spec.memory").fails(http.StatusUnprocessableEntity, "limit of 2Gi", "does not show", "v1 or v1beta1")
	alpha.merge("", "spec: {image: null, command: null, env: null, cpu: null, memory: null}").invalid("spec.image")
	alpha.merge("", "spec: {cpu: null, memory: null}").ok()
	same(c.t, "resources", c.read().get("spec.template.containers.0.resources"), parse("limits: {memory: 2Gi}"))
}

func environment(c client) {
	names := func() []any { return c.at(v1).read().pluck("spec.template.containers.0.env", "name") }
	c.create(minimal(v1alpha1).with("spec.env", object{"D": "", "C": "1"})).ok()
	same(c.t, "new", names(), []string{"C", "D"})
	c.merge("", "spec: {env: {B: '2', A: '3'}}").ok()
	same(c.t, "added to a sorted list", names(), []string{"C", "D", "A", "B"})
	c.apply("", pool(v1alpha1, "spec: {env: {AA: '4'}}")).ok()
	c.merge("", "spec: {env: {D: null, A: '5'}}").ok()
	same(c.t, "edited", names(), []string{"C", "A", "B", "AA"})
}

func flatAutoscaling(c client) {
	const target = "targetCPUUtilizationPercentage"
	rule := func() any { return c.at(v1).read().get("spec.autoscaling") }
	c.create(minimal(v1alpha1).with("spec.minSize", 2).with("spec."+target, 50)).invalid("spec.minSize", "spec."+target).fails(http.StatusUnprocessableEntity, "maxSize")
	c.create(minimal(v1alpha1).with("spec.maxSize", 4)).ok()
	same(c.t, "defaulted", rule(), parse("{minReplicas: 1, maxReplicas: 4}"))
	c.at(v1).as("tuner").force("", pool(v1, "spec: {autoscaling: {metrics: [{resource: cpu, averageValue: '1'}]}}")).ok()
	c.apply("", pool(v1alpha1, "spec: {"+target+": 60}")).fails(http.StatusConflict, `"tuner"`, "metrics")
	c.merge("", "spec: {"+target+": 60}").ok()
	same(c.t, "appended", rule(), parse("{minReplicas: 1, maxReplicas: 4, metrics: [{resource: cpu, averageValue: '1'}, {resource: cpu, averageUtilization: 60}]}"))
	c.merge("", "spec: {"+target+": null}").ok()
	same(c.t, "removed", rule(), parse("{minReplicas: 1, maxReplicas: 4, metrics: [{resource: cpu, averageValue: '1'}]}"))
	c.merge("", "spec: {maxSize: null, minSize: 2}").invalid("spec.minSize")

	c.delete("/"+poolName, nil).ok()
	before := c.fill()
	c.merge("", "spec: {"+target+": null}").invalid("spec."+target).fails(http.StatusUnprocessableEntity, v1beta1)
	c.merge("", "spec: {"+target+": 55}").ok()
	same(c.t, "edited in place", rule(), before.with("spec.autoscaling.metrics.0.averageUtilization", 55).get("spec.autoscaling"))
}

func removedParent(c client) {
	before := c.fill()
	parent := map[string]string{v1beta1: "spec.autoscaling", v1alpha1: "spec.maxSize"}[c.version]
	a := c.put("", c.read().without(parent))
	a.ok()
	contains(c.t, a.warnings, "scaleDownStabilizationSeconds")
	if c.version == v1alpha1 {
		contains(c.t, a.warnings, "spec.autoscaling.metrics", "spec.minSize")
	}
	after := c.at(v1).read()
	same(c.t, "pool", after.content(), before.without("spec.autoscaling").content())
	lacks(c.t, fmt.Sprint(after.owned("author")), "autoscaling")
	lacks(c.t, c.merge("", "metadata: {labels: {a: b}}").warnings, "removes")
}
