package api

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
)

func TestVerbs(t *testing.T) {
	underEachStorage(t, cases{
		"create, read and delete":       atEach(versions, createReadDelete),
		"defaults":                      atEach(versions, defaults),
		"every kind of update":          atEach(versions, everyUpdate),
		"PUT":                           atEach(versions, putSemantics),
		"generation":                    atEach(versions, generation),
		"finalizers and preconditions":  atEach(versions, finalizers),
		"dry run and generateName":      atEach(versions, dryRunAndGenerateName),
		"field validation":              atEach(versions, fieldValidation),
		"lists, pages and selectors":    atEach(versions, listsAndSelectors),
		"tables and metadata":           atEach(versions, tablesAndMetadata),
		"malformed patches":             malformedPatches,
		"watches":                       watches,
		"deprecation":                   deprecation,
		"applied at one, read at other": appliedAtOneReadAtAnother,
	})
}

func createReadDelete(c client) {
	created := c.create(example(c.version)).ok()
	same(c.t, "spec", created["spec"], example(c.version).with("spec.strategy", created.get("spec.strategy"))["spec"])
	same(c.t, "read back", c.read(), created)
	same(c.t, "stored version", c.stored()["apiVersion"], group+"/"+c.storage)
	for _, version := range versions {
		same(c.t, "version of the answer", c.at(version).read()["apiVersion"], group+"/"+version)
	}
	c.create(example(c.version)).fails(http.StatusConflict, "already exists")
	c.create(minimal(c.version).with("kind", "WorkerPoolList")).fails(http.StatusBadRequest)
	c.create(minimal(c.version).with("apiVersion", "v1")).fails(http.StatusBadRequest)
	c.create(created).fails(http.StatusBadRequest, "resourceVersion")
	c.delete("/"+poolName, nil).ok()
	c.get("/" + poolName).fails(http.StatusNotFound)
	same(c.t, "etcd", c.stored(), nil)
}

func defaults(c client) {
	strategy := map[bool]string{true: "Recreate", false: "RollingUpdate"}[c.version == v1alpha1]
	c.create(minimal(c.version)).ok()
	for _, version := range versions {
		want := minimal(version).with("spec.strategy", strategy).with("spec."+countField[version], 1).with("status", object{})
		same(c.t, "at "+version, c.at(version).read().content(), want)
	}
	other := map[string]string{"Recreate": "RollingUpdate", "RollingUpdate": "Recreate"}[strategy]
	c.merge("", "spec: {strategy: "+other+"}").ok()
	same(c.t, "strategy after a PUT without one", c.put("", minimal(c.version)).ok().get("spec.strategy"), strategy)
}

func everyUpdate(c client) {
	want := c.fill()
	count := countField[c.version]
	for i, write := range []func(n int) answer{
		func(n int) answer { return c.put("", c.read().with("spec."+count, n)) },
		func(n int) answer { return c.patch("", mergePatch, object{}.with("spec."+count, n)) },
		func(n int) answer { return c.patch("", strategicPatch, object{}.with("spec."+count, n)) },
		func(n int) answer {
			return c.patch("", jsonPatch, []object{{"op": "replace", "path": "/spec/" + count, "value": n}})
		},
		func(n int) answer { return c.force("", pool(c.version, "").with("spec."+count, n)) },
	} {
		got := write(10 + i).ok()
		same(c.t, "version", got["apiVersion"], group+"/"+c.version)
		same(c.t, fmt.Sprint("write ", i), c.at(v1).read().content(), want.with("spec.replicas", 10+i).content())
		same(c.t, "a repeated write", write(10+i).ok(), got)
		write(-1).invalid("spec." + count)
		contains(c.t, write(1<<32+1).body.text("message"), "4294967297", "int32")
	}
	if c.version == v1 {
		got := c.patch("", strategicPatch, parse("spec: {template: {containers: [{name: logs, env: [{name: A, value: b}]}]}}")).ok()
		same(c.t, "containers merged by name", got.pluck("spec.template.containers", "image"), want.pluck("spec.template.containers", "image"))
	}
}

func putSemantics(c client) {
	c.put("", minimal(c.version)).fails(http.StatusNotFound)
	c.merge("", "spec: {}").fails(http.StatusNotFound)
	first := c.create(minimal(c.version)).ok()
	c.put("", minimal(c.version).with(imagePath[c.version], "b")).ok()
	c.put("", first).fails(http.StatusConflict)
	c.apply("", minimal(c.version).with(imagePath[c.version], "b").with("metadata.resourceVersion", first.text("metadata.resourceVersion"))).fails(http.StatusConflict)
	c.put("", minimal(c.version).with("metadata.uid", "another")).fails(http.StatusConflict)
	c.put("", minimal(c.version).with("metadata.name", "another")).fails(http.StatusBadRequest)
	c.apply("", minimal(c.version).with("metadata.name", "another")).fails(http.StatusBadRequest)
	c.apply("", minimal(c.version).with("metadata.namespace", "another")).fails(http.StatusBadRequest)
}

func generation(c client) {
	c.fill()
	memory := map[string]string{v1: "spec.template.containers.0.resources.requests.memory", v1beta1: "spec.container.resources.requests.memory", v1alpha1: "spec.memory"}[c.version]
	c.merge("", "metadata: {labels: {a: b}, finalizers: [example.com/hold]}").ok()
	same(c.t, "after an equal quantity", c.put("", c.read().with(memory, "1073741824")).ok().get("metadata.generation"), 1)
	same(c.t, "after a new quantity", c.put("", c.read().with(memory, "1G")).ok().get("metadata.generation"), 2)
	c.put("/scale", scale(9)).ok()
	same(c.t, "once deletion starts", c.delete("/"+poolName, nil).ok().get("metadata.generation"), 4)
}

func finalizers(c client) {
	c.fill()
	held := c.merge("", "metadata: {finalizers: [example.com/hold]}").ok()
	c.delete("/"+poolName, parse("preconditions: {uid: another}")).fails(http.StatusConflict)
	c.delete("/"+poolName, parse("preconditions: {resourceVersion: '1'}")).fails(http.StatusConflict)
	deleting := c.delete("/"+poolName, object{}.with("preconditions.uid", held.get("metadata.uid"))).ok()
	same(c.t, "version", deleting["apiVersion"], group+"/"+c.version)
	same(c.t, "spec", deleting["spec"], held["spec"])
	contains(c.t, asJSON(c.read()), "deletionTimestamp")
	c.merge("", "metadata: {finalizers: null}").ok()
	c.get("/" + poolName).fails(http.StatusNotFound)
}

func dryRunAndGenerateName(c client) {
	c.do(http.MethodPost, c.url("?dryRun=All"), "application/json", minimal(c.version)).ok()
	c.patch("?dryRun=All&fieldManager=a", applyPatch, minimal(c.version)).ok()
	same(c.t, "etcd", c.stored(), nil)
	before := c.fill()
	same(c.t, "dry answer", c.put("?dryRun=All", c.read().with(imagePath[c.version], "b")).ok().get(imagePath[c.version]), "b")
	c.put("/scale?dryRun=All", scale(8)).ok()
	c.put("/status?dryRun=All", c.read().without("status")).ok()
	c.delete("/"+poolName+"?dryRun=All", nil).ok()
	same(c.t, "after dry runs", c.at(v1).read(), before)

	name := c.create(minimal(c.version).with("metadata", object{"generateName": "made-"})).ok().text("metadata.name")
	contains(c.t, name, "made-")
	c.get("/" + name).ok()
}

func fieldValidation(c client) {
	misspelt := minimal(c.version).with("spec.replikas", 2)
	c.do(http.MethodPost, c.url("?fieldValidation=Strict"), "application/json", misspelt).fails(http.StatusBadRequest, "spec.replikas")
	c.apply("", misspelt).fails(http.StatusBadRequest, "spec.replikas")
	c.apply("", minimal(c.version).with("spec.strategy", 5)).fails(http.StatusBadRequest, "spec.strategy")
	repeated := strings.Replace(asJSON(minimal(c.version)), `"image":"a"`, `"image":"b","image":"a"`, 1)
	c.patch("?fieldManager=a&fieldValidation=Strict", applyPatch, repeated).fails(http.StatusBadRequest, "image")
	same(c.t, "etcd", c.stored(), nil)
	created := c.create(misspelt)
	created.ok()
	contains(c.t, created.warnings, "spec.replikas")
	contains(c.t, c.apply("", repeated).warnings, "image")
	for _, patchType := range []string{mergePatch, strategicPatch} {
		c.patch("?fieldValidation=Strict", patchType, parse("spec: {replikas: 2}")).fails(http.StatusUnprocessableEntity, "spec.replikas")
	}
}

func listsAndSelectors(c client) {
	for i, version := range []string{v1, v1beta1, v1alpha1, v1, v1alpha1} {
		c.at(version).create(example(version).with("metadata.name", fmt.Sprint("p", i)).with("metadata.labels.even", fmt.Sprint(i%2 == 0))).ok()
	}
	names := func(query string) []any { return c.get("?"+query).ok().pluck("items", "metadata.name") }
	all := c.get("").ok()
	same(c.t, "list version", all["apiVersion"], group+"/"+c.version)
	for _, item := range all.list("items") {
		same(c.t, "item", item.without("apiVersion", "kind"), c.get("/"+item.text("metadata.name")).ok().without("apiVersion", "kind"))
	}
	var paged []any
	for next := ""; len(paged) == 0 || next != ""; {
		page := c.get("?limit=2&continue=" + url.QueryEscape(next)).ok()
		paged, next = append(paged, page.pluck("items", "metadata.name")), page.text("metadata.continue")
	}
	same(c.t, "pages", paged, [][]string{{"p0", "p1"}, {"p2", "p3"}, {"p4"}})
	count := "spec." + countField[c.version]
	same(c.t, "by label", names("labelSelector=even=true"), []string{"p0", "p2", "p4"})
	same(c.t, "by count", names("fieldSelector="+count+"=3"), []string{"p0", "p3"})
	same(c.t, "by strategy", names("fieldSelector=spec.strategy=Recreate"), []string{"p2", "p4"})
	same(c.t, "by name", names("fieldSelector=metadata.name=p1,metadata.namespace="+c.namespace), []string{"p1"})
	for _, unknown := range []string{map[string]string{"spec.size": "spec.replicas", "spec.replicas": "spec.size"}[count], "spec.image", "v1/spec.replicas"} {
		c.get("?fieldSelector="+unknown+"=3").fails(http.StatusBadRequest, unknown, count)
		c.delete("?fieldSelector="+unknown+"=3", nil).fails(http.StatusBadRequest, unknown)
	}
	deleted := c.delete("?fieldSelector="+count+"=2", nil).ok()
	same(c.t, "version of the deleted", deleted["apiVersion"], group+"/"+c.version)
	same(c.t, "left", names(""), []string{"p0", "p3"})
}

func tablesAndMetadata(c client) {
	c.fill()
	tables := c.accepting("application/json;as=Table;v=v1;g=meta.k8s.io")
	first := map[bool]string{true: "Size", false: "Desired"}[c.version == v1alpha1]
	for _, path := range []string{"", "/" + poolName, "/" + poolName + "/status"} {
		answer := tables.get(path)
		table := answer.ok()
		same(c.t, "columns", table.pluck("columnDefinitions", "name"), []string{"Name", first, "Ready", "Age", "Images"})
		same(c.t, "priorities", table.pluck("columnDefinitions", "priority"), []int{0, 0, 0, 0, 1})
		same(c.t, "cells", table.without("rows.0.cells.3").get("rows.0.cells"), []any{poolName, 3, 2, "registry.example.com/render:4.2,registry.example.com/logs:1.0"})
		lacks(c.t, answer.text, "carried-")
	}
	same(c.t, "object in a row", tables.get("?includeObject=Object").ok().get("rows.0.object"), c.read())
	same(c.t, "Scale's columns", tables.get("/"+poolName+"/scale").ok().pluck("columnDefinitions", "name"), []string{"Name", "Desired", "Available", "Age"})
	for path, as := range map[string]string{"": "PartialObjectMetadataList", "/" + poolName: "PartialObjectMetadata"} {
		answer := c.accepting("application/json;v=v1;g=meta.k8s.io;as=" + as).get(path)
		contains(c.t, asJSON(answer.ok()), "Renders previews")
		lacks(c.t, answer.text, "carried-")
	}
}

func watches(c client) {
	from := "resourceVersion=" + c.get("").ok().text("metadata.resourceVersion")
	next, selected := map[string]func() (string, object){}, map[string]func() (string, object){}
	for _, version := range versions {
		next[version] = c.at(version).watch(from)
		selected[version] = c.at(version).watch(from + "&fieldSelector=spec." + countField[version] + "=7")
	}
	expect := func(eventType string) {
		for _, version := range versions {
			gotType, got := next[version]()
			same(c.t, "event at "+version, []any{gotType, got["apiVersion"]}, []any{eventType, group + "/" + version})
			if eventType != "DELETED" {
				same(c.t, "object at "+version, got, c.at(version).read())
			}
		}
	}
	c.create(example(v1)).ok()
	expect("ADDED")
	for i, version := range versions {
		c.at(version).put("/scale", scale(6+i)).ok()
		expect("MODIFIED")
	}
	c.delete("/"+poolName, nil).ok()
	expect("DELETED")
	for _, version := range versions {
		for _, want := range []string{"ADDED", "DELETED"} {
			eventType, got := selected[version]()
			same(c.t, "selected event", []any{eventType, got.get("spec." + countField[version])}, []any{want, 7})
		}
	}
}

func deprecation(c client) {
	c.fill()
	counted := func() (total float64) {
		for line := range strings.Lines(c.do(http.MethodGet, "/metrics", "", nil).text) {
			if labels, value, _ := strings.Cut(line, " "); strings.HasPrefix(labels, "strata_deprecated_requests_total") {
				total += must(strconv.ParseFloat(strings.TrimSpace(value), 64))
			}
		}
		return total
	}
	before := counted()
	for _, version := range versions {
		c := c.at(version)
		for _, a := range []answer{c.get(""), c.get("/" + poolName), c.get("/missing"), c.put("/scale", scale(2)), c.get("/" + poolName + "/scale"), c.merge("/status", "{}")} {
			if version == v1alpha1 {
				contains(c.t, a.warnings, "deprecated", "use "+group+"/v1 ")
			} else {
				same(c.t, "warnings", a.warnings, "")
			}
		}
	}
	// Other servers of this process share the counter.
	if counted() < before+6 {
		c.t.Fatalf("6 requests took the counter from %v to %v", before, counted())
	}
}

func appliedAtOneReadAtAnother(c client) {
	c.at(v1beta1).apply("", example(v1beta1)).ok()
	same(c.t, "preferred version", c.do(http.MethodGet, "/apis/"+group, "", nil).ok().get("preferredVersion.version"), v1)
	for _, version := range []string{v1, v1beta1} {
		got := c.at(version).read()
		same(c.t, "metrics", got.get("spec.autoscaling.metrics"), example(v1beta1).get("spec.autoscaling.metrics"))
		same(c.t, "annotations", got.get("metadata.annotations"), nil)
	}
}

func malformedPatches(c client) {
	before := c.fill()
	for _, template := range []string{
		"containers: [{image: x}]", "containers: [3]", "containers: [{$patch: other}]", "$setElementOrder/containers: 3", "containers: [{name: {a: b}}]",
	} {
		c.patch("", strategicPatch, parse("spec: {template: {"+template+"}}")).fails(http.StatusBadRequest)
	}
	c.merge("", "apiVersion: "+group+"/v1beta1").fails(http.StatusUnprocessableEntity, "not those of this URL")
	same(c.t, "pool", c.read(), before)
}
