package api

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
)

func TestSubresources(t *testing.T) {
	underEachStorage(t, cases{
		"scale changes only the count":    atEach(versions, scaleChangesOnlyTheCount),
		"scale is validated":              atEach(versions, scaleIsValidated),
		"scale during status churn":       atEach(versions, scaleDuringChurn),
		"scale conflicts with an applier": scaleConflicts,
		"status changes only status":      atEach(versions, statusChangesOnlyStatus),
		"the resource ignores status":     atEach(versions, resourceIgnoresStatus),
		"status survives a narrow PUT":    atEach(narrowVersions, statusSurvivesNarrowPut),
	})
}

func scaleChangesOnlyTheCount(c client) {
	for _, subresource := range []string{"/scale", "/status"} {
		c.get("/" + poolName + subresource).fails(http.StatusNotFound)
		c.merge(subresource, "{}").fails(http.StatusNotFound)
	}
	c.put("/scale", scale(1)).fails(http.StatusNotFound)
	c.apply("/scale", scale(1)).fails(http.StatusNotFound)
	c.apply("/status", minimal(c.version)).fails(http.StatusNotFound)

	before := c.fill()
	expect := func(got object, count int) {
		c.t.Helper()
		want := scale(count).with("status", object{"replicas": 3, "selector": group + "/pool=" + poolName})
		if count == 0 {
			want = want.without("spec.replicas")
		}
		same(c.t, "Scale", got.content(), want)
		after := c.at(v1).read()
		same(c.t, "pool", after.content(), before.with("spec.replicas", count).content())
		same(c.t, "resourceVersion", got.get("metadata.resourceVersion"), after.get("metadata.resourceVersion"))
		same(c.t, "stored version", c.stored()["apiVersion"], group+"/"+c.storage)
	}
	expect(c.get("/"+poolName+"/scale").ok(), 3)
	expect(c.put("/scale", scale(4).with("status.replicas", 99).with("metadata.labels.a", "b")).ok(), 4)
	expect(c.merge("/scale", "spec: {replicas: 5}").ok(), 5)
	expect(c.patch("/scale", strategicPatch, parse("spec: {replicas: 6}")).ok(), 6)
	expect(c.patch("/scale", jsonPatch, `[{"op":"replace","path":"/spec/replicas","value":7}]`).ok(), 7)
	expect(c.force("/scale", scale(0)).ok(), 0)
	same(c.t, "the scaler's fields", c.read().owned("test"), []string{c.version + ".spec." + countField[c.version]})
	same(c.t, "the controller's fields", c.read().owned("controller"), before.owned("controller"))
}

func scaleIsValidated(c client) {
	before := c.fill()
	for _, count := range []int{-1, 10001} {
		c.put("/scale", scale(count)).invalid("spec.replicas")
		c.force("/scale", scale(count)).invalid("spec.replicas")
		c.put("", c.read().with("spec."+countField[c.version], count)).invalid("spec." + countField[c.version])
	}
	for field, value := range map[string]string{"metadata.resourceVersion": "1", "metadata.uid": "another"} {
		c.put("/scale", scale(2).with(field, value)).fails(http.StatusConflict)
		c.patch("/scale", mergePatch, scale(2).with(field, value)).fails(http.StatusConflict)
		c.force("/scale", scale(2).with(field, value)).fails(http.StatusConflict)
	}
	c.force("/scale", scale(1<<32+1)).fails(http.StatusBadRequest, "4294967297")
	c.patch("/scale", strategicPatch, scale(1<<32+1)).fails(http.StatusBadRequest, "4294967297")
	c.put("/scale", c.read()).fails(http.StatusBadRequest)
	c.apply("/scale", scale(2).with("spec.size", 2)).fails(http.StatusBadRequest, "spec.size")
	same(c.t, "pool", c.at(v1).read(), before)
}

func scaleDuringChurn(c client) {
	const writes = 50
	c.fill()
	var churn sync.WaitGroup
	churn.Go(func() {
		for i := range writes {
			if a := c.at(v1).merge("/status", fmt.Sprintf("status: {updatedReplicas: %d}", i+1)); a.code != http.StatusOK {
				c.t.Error(a.text)
			}
		}
	})
	defer churn.Wait()
	for i := range writes {
		c.merge("/scale", fmt.Sprintf("spec: {replicas: %d}", i+1)).ok()
	}
	churn.Wait()
	got := c.at(v1).read()
	same(c.t, "the last of each", []any{got.get("spec.replicas"), got.get("status.updatedReplicas")}, []int{writes, writes})
}

func scaleConflicts(c client) {
	for _, applied := range versions {
		for _, scaled := range versions {
			c := c.in(c.t)
			a, b := c.at(applied).as("a"), c.at(scaled).as("b")
			manifest := minimal(applied).with("spec."+countField[applied], 2)
			a.apply("", manifest).ok()
			b.apply("/scale", scale(5)).fails(http.StatusConflict, `"a"`)
			b.put("/scale", scale(5)).ok()
			a.apply("", manifest).fails(http.StatusConflict, `"b" with subresource "scale"`)
			same(c.t, "count left to the scaler", a.apply("", minimal(applied)).ok().get("spec."+countField[applied]), 5)
			same(c.t, "count taken back", a.force("", manifest).ok().get("spec."+countField[applied]), 2)
			same(c.t, "the scaler's fields", c.read().owned("b"), []string{})
		}
	}
}

func statusChangesOnlyStatus(c client) {
	before := c.fill()
	count := "status." + countField[c.version]
	meddling := func(n int) object {
		return c.read().without("metadata.managedFields").with(count, n).with(imagePath[c.version], "other").
			with("metadata.labels", object{"a": "b"}).with("metadata.annotations", object{"a": "b"}).with("metadata.finalizers", []string{"example.com/hold"})
	}
	for i, write := range []func(object) answer{
		func(o object) answer { return c.put("/status", o) },
		func(o object) answer { return c.put("/status", o.without("spec")) },
		func(o object) answer { return c.patch("/status", mergePatch, o) },
		func(o object) answer { return c.patch("/status", strategicPatch, o) },
		func(o object) answer { return c.force("/status", o) },
	} {
		same(c.t, "version", write(meddling(10 + i)).ok()["apiVersion"], group+"/"+c.version)
		after := c.at(v1).read()
		same(c.t, fmt.Sprint("write ", i), after.content(), before.with("status.replicas", 10+i).content())
		same(c.t, "generation", after.get("metadata.generation"), 1)
		same(c.t, "the author's fields", after.owned("author"), before.owned("author"))
		lacks(c.t, fmt.Sprint(after.owned("test")), "spec", "metadata")
		same(c.t, "stored version", c.stored()["apiVersion"], group+"/"+c.storage)
		write(meddling(-1)).invalid(count)
	}
	c.put("/status", c.read().with("status.conditions.0.status", "Maybe")).invalid("status.conditions[0].status")
	c.put("/status", c.read().with("metadata.resourceVersion", "1")).fails(http.StatusConflict)
}

func resourceIgnoresStatus(c client) {
	count := "status." + countField[c.version]
	same(c.t, "status on create", c.create(minimal(c.version).with(count, 9)).ok()["status"], object{})
	c.delete("/"+poolName, nil).ok()
	before := c.fill()
	c.put("", c.read().with(count, -9)).ok()
	c.put("", c.read().without("status")).ok()
	c.patch("", mergePatch, object{}.with(count, 9)).ok()
	c.apply("", pool(c.version, "").with(count, 9)).ok()
	same(c.t, "pool", c.at(v1).read(), before)
}

func statusSurvivesNarrowPut(c client) {
	before := c.fill()
	narrow := c.get("/" + poolName + "/status").ok()
	contains(c.t, narrow.annotation(carriedStatus), "updatedReplicas")
	c.put("/status", narrow).ok()
	c.put("/status", narrow.without("metadata.annotations")).ok()
	same(c.t, "pool", c.at(v1).read(), before)
}
