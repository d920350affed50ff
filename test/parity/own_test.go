//go:build e2e

package parity

import (
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

const (
	group   = "parity.example.com"
	widgets = "/apis/" + group + "/v1/namespaces/"
)

// samples has, for each field's path, values that a Widget takes and values that it refuses.
type samples map[string]struct{ Good, Bad []any }

func readSamples(t *testing.T) (s samples) {
	text, err := os.ReadFile("testdata/samples.yaml")
	check(t, err)
	var tree object
	check(t, yaml.Unmarshal(text, &tree))
	s = samples{}
	for path, values := range tree {
		good, _ := values.(object)["good"].([]any)
		bad, _ := values.(object)["bad"].([]any)
		s[path] = struct{ Good, Bad []any }{good, bad}
	}
	return s
}

func (s samples) draw(r *rand.Rand, _ string) object {
	drawn, paths := object{}, slices.Sorted(maps.Keys(s))
	// Writers must often meet at the same fields.
	contested := []string{"spec.replicas", "spec.ports", "spec.tags", "spec.limits", "spec.free", "status.conditions", "metadata.labels"}
	for range r.IntN(7) {
		path := pick(r, pick(r, paths, contested)...)
		values := s[path].Good
		if len(values) == 0 || len(s[path].Bad) > 0 && r.IntN(15) == 0 {
			values = s[path].Bad
		}
		set(drawn, path, pick(r, values...))
	}
	return drawn
}

func set(o object, path string, value any) object {
	if err := unstructured.SetNestedField(o, runtime.DeepCopyJSONValue(value), strings.Split(path, ".")...); err != nil {
		panic(err)
	}
	return o
}

func widget(name string) object {
	return object{"apiVersion": group + "/v1", "kind": "Widget", "metadata": object{"name": name}}
}

func TestOwnCRDs(t *testing.T) {
	t.Parallel()
	p, values := startPair(t, readCRDs(t, "testdata/crds")), readSamples(t)
	if len(p.refused) > 0 {
		t.Fatal(p.refused)
	}
	t.Run("each sample", func(t *testing.T) { p.compareSamples(t, values) })
	t.Run("refusals", p.compareRefusals)
	t.Run("reads", p.compareReads)
	t.Run("discovery", p.compareDiscovery)
	t.Run("OpenAPI", p.compareOpenAPI)
	t.Run("kubectl explain", p.compareExplanations)
	for _, crd := range p.crds {
		t.Run("sequences of "+crd.Spec.Names.Plural, func(t *testing.T) {
			seen := p.runSequences(t, crd, inFull, values.draw)
			for _, wanted := range []string{"POST 201", "PUT 200", "PATCH 200", "PATCH 201", "PATCH 409", "PATCH 422", "DELETE 200"} {
				if seen[wanted] == 0 && !t.Failed() {
					t.Errorf("no request was a %s: %v", wanted, seen)
				}
			}
		})
	}
}

// compareSamples writes each value by itself, in a create or to /status, and in an apply.
func (p *pair) compareSamples(t *testing.T, values samples) {
	const all, one = widgets + "samples/widgets", widgets + "samples/widgets/existing"
	p.expectSame(t, http.StatusCreated, post(all, asJSON(widget("existing"))))
	for _, path := range slices.Sorted(maps.Keys(values)) {
		for i, value := range slices.Concat(values[path].Good, values[path].Bad) {
			body := asJSON(set(widget("new"), path, value))
			write, applied := post(all, body), apply(all+"/new", "a", body)
			if strings.HasPrefix(path, "status.") {
				body = asJSON(set(widget("existing"), path, value))
				write, applied = patch(one+"/status", "merge-patch+json", body), apply(one+"/status", "a", body)
			}
			for _, r := range []request{write, applied} {
				o := p.send(t, r.with("dryRun=All"))
				if good := i < len(values[path].Good); r == write && good != (o.kube.Code < http.StatusBadRequest) {
					t.Errorf("%v\n\tis in the wrong list of samples: kube-apiserver gave %d %v", r, o.kube.Code, o.kube.Body["message"])
				}
				if lines := o.differences(inFull); lines != "" {
					t.Errorf("%.600v\n%s", r, lines)
				}
			}
		}
	}
}

func (p *pair) compareRefusals(t *testing.T) {
	const all, one = widgets + "refusals/widgets", widgets + "refusals/widgets/one"
	const merge = "merge-patch+json"
	with := func(path string, value any) string { return asJSON(set(widget("one"), path, value)) }
	plain := asJSON(widget("one"))
	p.expectSame(t, http.StatusCreated, post(all, with("spec.id", "first")))
	for _, c := range []struct {
		code int
		request
	}{
		{415, patch(one, "strategic-merge-patch+json", "{}")},
		{415, patch(one+"/status", "strategic-merge-patch+json", "{}")},
		{200, patch(one+"/scale", merge, `{"spec": {"replicas": 2}}`)},
		{422, patch(one+"/scale", merge, `{"spec": {"replicas": 11}}`)},
		{415, request{method: http.MethodPost, path: all, contentType: "text/plain", body: plain}},
		{200, get(one).accepting("application/vnd.kubernetes.protobuf, application/json")},
		{406, get(one).accepting("application/vnd.kubernetes.protobuf")},
		{422, put(one, plain)},
		{422, put(one+"/status", plain)},
		{409, put(one, with("metadata.resourceVersion", "1"))},
		{409, apply(one, "a", with("metadata.resourceVersion", "1"))},
		{409, post(all, plain)},
		{404, put(all+"/none", asJSON(set(widget("none"), "metadata.resourceVersion", "1")))},
		{404, patch(all+"/none", merge, "{}")},
		{404, apply(all+"/none/status", "a", asJSON(widget("none")))},
		{404, get("/apis/" + group + "/v1/gadgets/none/status")},
		{404, get("/apis/" + group + "/v1alpha1/namespaces/a/gizmos")},
		{400, put(one, asJSON(widget("other")))},
		{400, post(all, with("metadata.namespace", "other"))},
		{400, post(all, with("apiVersion", group+"/v2"))},
		{422, post(all, with("kind", "Other"))},
		{422, put(one, asJSON(set(set(widget("one"), "kind", "Gizmo"), "metadata.resourceVersion", currentVersion)))},
		{422, patch(one, merge, `{"kind": "Other"}`)},
		{400, post(all, `{"metadata": {"name": "untyped"}}`)},
		{400, post(all, with("apiVersion", ""))},
		{400, post(all, with("kind", ""))},
		{400, apply(one, "a", with("kind", "Other"))},
		{500, apply(one, "a", with("status.unknown", true))},
		{500, apply(one+"/status", "a", with("spec.unknown", true))},
		{400, post(all, with("metadata.labels", "text"))},
		{400, post(all, `[]`)},
		{422, post(all, asJSON(widget("Not_A_Name")))},
		{422, post(all, asJSON(widget("")))},
		{422, post(all, asJSON(widget("forbidden")))},
		{422, post(all, with("spec.costly", slices.Repeat([]any{int64(1)}, 500)))}, // past the cost limit of one rule
		{422, patch(one, merge, `{"spec": {"id": "second"}}`)},
		{422, patch(one, merge, `{"metadata": {"uid": "other"}}`)},
		{422, apply(one, "a", with("metadata.uid", "other"))},
		{409, put(one, asJSON(set(set(widget("one"), "metadata.uid", "other"), "metadata.resourceVersion", currentVersion)))},
		{422, patch(one, "json-patch+json", `[{"op": "test", "path": "/spec/id", "value": "second"}]`)},
		{422, patch(one, "apply-patch+yaml", plain)},
		{400, post(all, with("spec.unknown", true)).with("fieldValidation=Strict")},
		{400, post(all, with("metadata.unknown", true)).with("fieldValidation=Strict")},
		{201, post(all, strings.Replace(asJSON(widget("twice")), "{", `{"spec": {"id": "a", "id": "b"},`, 1))},
		{400, get(all).with("fieldSelector=spec.id=first")},
		{409, request{method: http.MethodDelete, path: one, body: `{"preconditions": {"uid": "other"}}`}},
		{200, remove(all)},
	} {
		p.expectSame(t, c.code, c.request)
	}
	// kube-apiserver drops the connection.
	if got := p.strata.send(t, request{method: http.MethodPost, path: all, contentType: "application/vnd.kubernetes.protobuf", body: "k8s\x00"}); got.Code != 415 {
		t.Errorf("a body in protobuf got %d", got.Code)
	}
}

// A value that was stored under a looser schema may stay until it is changed.
func TestRatcheting(t *testing.T) {
	t.Parallel()
	const all = "/apis/ratchet.example.com/v1/dials"
	p := startPair(t, readCRDs(t, "testdata/ratchet/loose.yaml"))
	dial := func(name string) string {
		return `{"apiVersion": "ratchet.example.com/v1", "kind": "Dial", "metadata": {"name": "` + name + `"},
			"spec": {"level": 50, "label": "LOUD", "mode": "Old", "steps": [{"name": "a", "size": 50}], "plain": [50]}}`
	}
	p.expectSame(t, http.StatusCreated, post(all, dial("old")))
	p.expectSame(t, http.StatusOK, patch(all+"/old/status", "merge-patch+json", `{"status": {"level": 50}}`))
	p.define(t, readCRDs(t, "testdata/ratchet/strict.yaml"))
	p.kube.await(t, post(all, dial("new")).with("dryRun=All"), http.StatusUnprocessableEntity)
	p.expectSame(t, http.StatusUnprocessableEntity, post(all, dial("new")))
	p.expectSame(t, http.StatusOK, get(all+"/old"))
	for _, c := range []struct {
		code             int
		subresource, set string
	}{
		{200, "", `{"metadata": {"labels": {"a": "b"}}}`},
		{422, "", `{"spec": {"level": 51}}`},
		{422, "", `{"spec": {"label": "LOUDER"}}`},
		{200, "", `{"spec": {"level": 5}}`},
		{200, "", `{"spec": {"steps": [{"name": "b", "size": 1}, {"name": "a", "size": 50}]}}`},
		{422, "", `{"spec": {"steps": [{"name": "c", "size": 50}]}}`},
		{422, "", `{"spec": {"plain": [50, 1]}}`},
		{200, "/status", `{"status": {"note": "a"}}`},
		{422, "/status", `{"status": {"level": 51}}`},
	} {
		p.expectSame(t, c.code, patch(all+"/old"+c.subresource, "merge-patch+json", c.set))
	}
}
