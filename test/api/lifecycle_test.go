package api

import (
	"net/http"
	"testing"
)

func TestRestartUnderAnotherStorageVersion(t *testing.T) {
	c := start(t, v1alpha1)
	c.fill()
	c.at(v1beta1).put("/scale", scale(0)).ok()
	same(t, "status", c.read()["status"], fullStatus)
	for _, storage := range versions {
		before := map[string]object{}
		for _, version := range versions {
			before[version] = c.at(version).read()
		}
		was := c.storage
		c = c.restart(storage)
		for _, version := range versions {
			same(t, "at "+version, c.at(version).read(), before[version])
		}
		same(t, "stored version before a write", c.stored()["apiVersion"], group+"/"+was)
		rewritten := c.put("", before[v1]).ok()
		same(t, "stored version after a write", c.stored()["apiVersion"], group+"/"+storage)
		same(t, "pool", rewritten.without("metadata.resourceVersion"), before[v1].without("metadata.resourceVersion"))
	}
	same(t, "count", c.read().get("spec.replicas"), 0)
}

func TestUnservedVersion(t *testing.T) {
	c := start(t, v1alpha1)
	old := c.at(v1alpha1).as("old")
	before := old.apply("", example(v1alpha1)).ok()

	c = c.restart(v1, "--runtime-config="+group+"/v1alpha1=false")
	for _, path := range []string{"", "/" + poolName, "/" + poolName + "/scale", "/" + poolName + "/status"} {
		same(t, "status code", old.get(path).code, http.StatusNotFound)
	}
	same(t, "stored version", c.stored()["apiVersion"], group+"/"+v1alpha1)
	same(t, "image", c.read().get(imagePath[v1]), before.get(imagePath[v1alpha1]))
	c.apply("", pool(v1, "spec: {replicas: 9}")).fails(http.StatusConflict, `"old"`)
	c.apply("", pool(v1, "spec: {template: {labels: {a: b}}}")).ok()
	c.merge("/status", "status: {replicas: 1}").ok()
	same(t, "the old manager's fields", c.read().owned("old"), before.owned("old"))

	c = c.restart(v1)
	same(t, "spec", old.apply("", example(v1alpha1)).ok()["spec"], before["spec"])
	same(t, "hidden labels", c.read().get("spec.template.labels"), object{"a": "b"})
}
