//go:build e2e

package parity

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/test/cluster"
)

const asTable = "application/json;as=Table;v=v1;g=meta.k8s.io"

func (p *pair) compareReads(t *testing.T) {
	const all = widgets + "reads/widgets"
	for name, rest := range map[string]string{
		"a": `"spec": {"mode": "Fast", "replicas": 2, "enabled": true, "ratio": 0.5, "since": "2001-01-01T00:00:00Z", "tags": ["x", "y"], "size": "50%"}`,
		"b": `"spec": {"mode": "Slow", "enabled": false, "ratio": 2.5, "size": 3}`,
		"c": `"spec": {}`,
	} {
		p.expectSame(t, http.StatusCreated, post(all, fmt.Sprintf(`{"apiVersion": "%s/v1", "kind": "Widget", "metadata": {"name": %q, "labels": {"is": %[2]q}}, %s}`, group, name, rest)))
	}
	p.expectSame(t, http.StatusOK, patch(all+"/a/status", "merge-patch+json", `{"status": {"replicas": 1, "selector": "is=a", "conditions": [{"type": "Ready", "status": "True"}]}}`))
	for _, r := range []request{
		get(all), get(all + "/a/status"), get(all + "/a/scale"), get(all + "/c/scale"), get(all).with("limit=2"), get(all).with("labelSelector=is!=a"), get(widgets + "empty/widgets"),
		get(all).accepting("application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io"),
		get(all).accepting(asTable), get(all + "/a").accepting(asTable), get(all).with("includeObject=Object").accepting(asTable), get(all + "/a/status").accepting(asTable),
	} {
		p.expectSame(t, http.StatusOK, r)
	}
	for _, selector := range []string{"spec.mode=Fast", "spec.mode!=Fast", "spec.mode=", "spec.replicas=2", "spec.enabled=false", "spec.enabled=true,metadata.name=a", "metadata.namespace=reads"} {
		p.expectSame(t, http.StatusOK, get(all).with("fieldSelector="+url.QueryEscape(selector)))
	}

	// A kind with no columns gets an age, which differs by the second.
	for _, r := range []request{get("/apis/" + group + "/v1/gadgets"), get("/apis/" + group + "/v1beta1/namespaces/reads/gizmos"), get(widgets + "reads/gizmos")} {
		p.expectSame(t, http.StatusOK, r.with("labelSelector=none").accepting(asTable))
	}

	watchList := get(all).with("watch=true&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true&fieldSelector=spec.mode=Fast")
	kube, strata := p.kube.watch(t, watchList), p.strata.watch(t, watchList)
	for _, step := range []struct {
		event string
		cause request
	}{
		{event: "ADDED"},
		{event: "BOOKMARK"},
		{"ADDED", patch(all+"/b", "merge-patch+json", `{"spec": {"mode": "Fast"}}`)},
		{"MODIFIED", patch(all+"/b/scale", "merge-patch+json", `{"spec": {"replicas": 3}}`)},
		{"DELETED", patch(all+"/b", "merge-patch+json", `{"spec": {"mode": "Slow"}}`)},
		{"DELETED", remove(all + "/a")},
	} {
		if step.cause.method != "" && p.expectSame(t, http.StatusOK, step.cause).kube.Code != http.StatusOK {
			return
		}
		want, got := kube(), strata()
		if lines := differences(want, got); lines != "" || want["type"] != step.event {
			t.Fatalf("the event %s of a watch-list, after %v: got %v\n%s", step.event, step.cause, want["type"], lines)
		}
	}
}

// watch returns a function that gives each event but the periodic bookmarks.
func (s server) watch(t *testing.T, r request) func() object {
	ctx, cancel := context.WithTimeout(t.Context(), servertest.WaitTimeout)
	t.Cleanup(cancel)
	events := bufio.NewReader(s.open(ctx, t, r).Body)
	return func() (event object) {
		for {
			line, err := events.ReadString('\n')
			check(t, err)
			if !strings.Contains(line, `"BOOKMARK"`) || strings.Contains(line, "initial-events-end") {
				check(t, utiljson.Unmarshal([]byte(line), &event))
				return withoutIdentity(event)
			}
		}
	}
}

func (p *pair) expectSameTree(t *testing.T, what string, read func(server) any) {
	t.Helper()
	want, got := read(p.kube), read(p.strata)
	if len(asJSON(want)) <= len("null") {
		t.Errorf("%s: kube-apiserver has nothing to compare with", what)
	}
	if lines := differences(want, got); lines != "" {
		t.Errorf("%s:\n%s", what, lines)
	}
}

// awaitText waits until a document of kube-apiserver's names every kind. It publishes a CRD some time after it serves it.
func (p *pair) awaitText(t *testing.T, r request, wanted func(*definition) string) {
	check(t, cluster.Eventually(t.Context(), func(context.Context) error {
		document := asJSON(p.kube.send(t, r).Body)
		if slices.ContainsFunc(p.crds, func(crd *definition) bool { return !strings.Contains(document, wanted(crd)) }) {
			return errors.New(r.path + " is not complete")
		}
		return nil
	}))
}

// byName keys a list by one field of its items, where the order means nothing.
func byName(list any, key string) object {
	named := object{}
	items, _ := list.([]any)
	for _, item := range items {
		item := item.(object)
		if verbs, ok := item["verbs"].([]any); ok {
			slices.SortFunc(verbs, func(a, b any) int { return strings.Compare(a.(string), b.(string)) })
		}
		named[fmt.Sprint(item[key])] = item
	}
	return named
}

func (p *pair) compareDiscovery(t *testing.T) {
	aggregated := get("/apis").accepting("application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList")
	p.awaitText(t, aggregated, func(crd *definition) string { return `"` + crd.Spec.Names.Plural + `"` })
	p.expectSame(t, http.StatusOK, get("/apis/"+group))
	p.expectSameTree(t, "/apis", func(s server) any {
		listed, _ := byName(s.send(t, get("/apis")).Body["groups"], "name")[group].(object)
		delete(listed, "serverAddressByClientCIDRs")
		return listed
	})
	for _, version := range []string{"v1", "v1beta1"} {
		p.expectSameTree(t, version, func(s server) any {
			return byName(s.send(t, get("/apis/"+group+"/"+version)).Body["resources"], "name")
		})
	}
	p.expectSameTree(t, "aggregated discovery", func(s server) any {
		versions := byName(s.send(t, aggregated).Body["items"], "metadata")[fmt.Sprint(object{"name": group})].(object)["versions"]
		for _, version := range versions.([]any) {
			resources := byName(version.(object)["resources"], "resource")
			for _, resource := range resources {
				resource.(object)["subresources"] = byName(resource.(object)["subresources"], "subresource")
			}
			version.(object)["resources"] = resources
		}
		return versions
	})
}

// compareOpenAPI compares the kinds' models and operations. The shared models
// and parameters are those of each server's own release.
func (p *pair) compareOpenAPI(t *testing.T) {
	model := func(crd *definition) string { return "com.example.parity.v1." + crd.Spec.Names.Kind }
	for _, path := range []string{"/openapi/v2", "/openapi/v3/apis/" + group + "/v1", "/openapi/v3/apis/" + group + "/v1beta1"} {
		if !strings.HasSuffix(path, "beta1") {
			p.awaitText(t, get(path), model)
		}
		p.expectSameTree(t, path, func(s server) any {
			document := s.send(t, get(path)).Body
			models, _ := document["definitions"].(object)
			if components, ok := document["components"].(object); ok {
				models, _ = components["schemas"].(object)
			}
			own := object{}
			for name, schema := range models {
				if strings.HasPrefix(name, "com.example.parity.") {
					own[name] = schema
				}
			}
			paths, _ := document["paths"].(object)
			for route, item := range paths {
				if strings.HasPrefix(route, "/apis/"+group+"/") && !strings.HasSuffix(route, "/") {
					own[route] = operations(item.(object))
				}
			}
			return own
		})
	}
}

// operations keeps what kubectl reads of a path: for each method the kind, the action and the types of body.
func operations(item object) object {
	kept := object{}
	for method, operation := range item {
		if operation, ok := operation.(object); ok {
			body, _ := operation["requestBody"].(object)
			content, _ := body["content"].(object)
			types := object{}
			for mediaType := range content {
				types[mediaType] = true
			}
			kept[method] = object{
				"kind": operation["x-kubernetes-group-version-kind"], "action": operation["x-kubernetes-action"], "id": operation["operationId"],
				"takes": types, "consumes": operation["consumes"],
			}
		}
	}
	return kept
}

func (p *pair) compareExplanations(t *testing.T) {
	for _, args := range [][]string{
		{"explain", "widgets.spec", "--recursive"}, {"explain", "widgets.spec.ports"}, {"explain", "gadgets"},
		{"explain", "gizmos.spec", "--api-version", group + "/v1beta1"}, {"explain", "wd.spec", "--output", "plaintext-openapiv2"},
		{"api-resources", "--api-group", group, "--categories", "toys"},
	} {
		p.expectSameTree(t, strings.Join(args, " "), func(s server) any {
			out, err := s.kubectl.Run(t.Context(), args...)
			check(t, err)
			lines := object{}
			for i, line := range strings.Split(out, "\n") {
				lines[fmt.Sprint("line-", i+1)] = line
			}
			return lines
		})
	}
}
