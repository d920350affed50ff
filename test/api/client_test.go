package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
)

const (
	group         = "workloads.strata.dev"
	v1            = "v1"
	v1beta1       = "v1beta1"
	v1alpha1      = "v1alpha1"
	carriedSpec   = group + "/carried-spec"
	carriedStatus = group + "/carried-status"

	lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

	mergePatch     = "application/merge-patch+json"
	jsonPatch      = "application/json-patch+json"
	strategicPatch = "application/strategic-merge-patch+json"
	applyPatch     = "application/apply-patch+yaml"
)

var (
	versions       = []string{v1, v1beta1, v1alpha1}
	narrowVersions = versions[1:]
	countField     = map[string]string{v1: "replicas", v1beta1: "replicas", v1alpha1: "size"}
	imagePath      = map[string]string{v1: "spec.template.containers.0.image", v1beta1: "spec.container.image", v1alpha1: "spec.image"}
	namespaces     atomic.Int64
)

// client speaks plain HTTP to a server, in a namespace of its own.
type client struct {
	t         *testing.T
	server    *servertest.Server
	http      *http.Client
	etcd      *clientv3.Client
	storage   string
	namespace string
	manager   string
	version   string
	accept    string
	// resource is a WorkerPool's unless it is set.
	resource schema.GroupResource
}

func storageFlag(version string) string { return "--storage-version=workerpools=" + version }

func start(t *testing.T, storage string) client {
	etcd := servertest.StartEtcd(t)
	server := servertest.Start(t, pooltest.API(), etcd.Flag(), storageFlag(storage))
	httpClient, err := rest.HTTPClientFor(server.Config)
	if err != nil {
		t.Fatal(err)
	}
	return client{server: server, http: httpClient, etcd: etcd.Client, storage: storage, manager: "test", version: v1}.in(t)
}

// restart restarts the server on the same etcd.
func (c client) restart(storage string, flags ...string) client {
	c.t.Helper()
	c.http.CloseIdleConnections()
	c.server.Restart(append(flags, "--etcd-servers="+c.etcd.Endpoints()[0], storageFlag(storage))...)
	c.storage = storage
	return c
}

type cases map[string]func(c client)

// underEachStorage runs the cases against one server for each storage version.
func underEachStorage(t *testing.T, all cases) {
	for _, storage := range versions {
		t.Run("stored at "+storage, func(t *testing.T) {
			t.Parallel()
			c := start(t, storage)
			for name, run := range all {
				t.Run(name, func(t *testing.T) { run(c.in(t)) })
			}
		})
	}
}

// atEach makes a case that runs at each of the given versions.
func atEach(names []string, run func(c client)) func(client) {
	return func(c client) {
		for _, version := range names {
			c.t.Run(version, func(t *testing.T) { run(c.in(t).at(version)) })
		}
	}
}

func (c client) in(t *testing.T) client {
	c.t, c.namespace = t, fmt.Sprint("ns", namespaces.Add(1))
	return c
}

func (c client) at(version string) client       { c.version = version; return c }
func (c client) as(manager string) client       { c.manager = manager; return c }
func (c client) accepting(accept string) client { c.accept = accept; return c }

// url takes what follows the resource: "", "?query", "/NAME" or "/NAME/SUBRESOURCE?query".
func (c client) url(rest string) string {
	return fmt.Sprintf("/apis/%s/%s/namespaces/%s/%s%s", cmp.Or(c.resource.Group, group), c.version, c.namespace, cmp.Or(c.resource.Resource, "workerpools"), rest)
}

func (c client) open(method, path, contentType string, body any) *http.Response {
	c.t.Helper()
	var payload []byte
	if text, ok := body.(string); ok {
		payload = []byte(text)
	} else if body != nil {
		payload = []byte(asJSON(body))
	}
	req, err := http.NewRequestWithContext(c.t.Context(), method, c.server.Config.Host+path, bytes.NewReader(payload))
	if err != nil {
		c.t.Fatal(err)
	}
	req.Header.Set("Content-Type", contentType)
	req.Header.Set("User-Agent", c.manager+"/1.0")
	if c.accept != "" {
		req.Header.Set("Accept", c.accept)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		c.t.Fatal(err)
	}
	return resp
}

func (c client) do(method, path, contentType string, body any) answer {
	c.t.Helper()
	resp := c.open(method, path, contentType, body)
	defer func() { _ = resp.Body.Close() }()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		c.t.Fatal(err)
	}
	a := answer{t: c.t, request: method + " " + path, code: resp.StatusCode, text: string(text), warnings: strings.Join(resp.Header.Values("Warning"), "\n")}
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "application/json") {
		if err := json.Unmarshal(text, &a.body); err != nil {
			c.t.Fatalf("%s: %v in %s", a.request, err, text)
		}
	}
	return a
}

func (c client) get(rest string) answer {
	c.t.Helper()
	return c.do(http.MethodGet, c.url(rest), "", nil)
}

// read returns the pool that most cases work on.
func (c client) read() object {
	c.t.Helper()
	return c.get("/" + poolName).ok()
}

func (c client) create(body any) answer {
	c.t.Helper()
	return c.do(http.MethodPost, c.url(""), "application/json", body)
}

func (c client) put(rest string, body any) answer {
	c.t.Helper()
	return c.do(http.MethodPut, c.url("/"+poolName+rest), "application/json", body)
}

func (c client) patch(rest, contentType string, body any) answer {
	c.t.Helper()
	return c.do(http.MethodPatch, c.url("/"+poolName+rest), contentType, body)
}

func (c client) merge(rest, yaml string) answer {
	c.t.Helper()
	return c.patch(rest, mergePatch, parse(yaml))
}

func (c client) apply(rest string, body any) answer {
	c.t.Helper()
	return c.patch(rest+"?fieldManager="+c.manager, applyPatch, body)
}

func (c client) force(rest string, body any) answer {
	c.t.Helper()
	return c.patch(rest+"?force=true&fieldManager="+c.manager, applyPatch, body)
}

func (c client) delete(rest string, options any) answer {
	c.t.Helper()
	return c.do(http.MethodDelete, c.url(rest), "application/json", options)
}

// stored returns the pool's value in etcd, or nil.
func (c client) stored() object {
	c.t.Helper()
	resp, err := c.etcd.Get(c.t.Context(), fmt.Sprintf("/registry/%s/workerpools/%s/%s", group, c.namespace, poolName))
	if err != nil {
		c.t.Fatal(err)
	}
	if len(resp.Kvs) == 0 {
		return nil
	}
	return decode(resp.Kvs[0].Value)
}

// watch returns a function that waits for the next event.
func (c client) watch(query string) func() (eventType string, obj object) {
	c.t.Helper()
	resp := c.open(http.MethodGet, c.url(fmt.Sprintf("?watch=true&timeoutSeconds=%.0f&%s", servertest.WaitTimeout.Seconds(), query)), "", nil)
	c.t.Cleanup(func() { _ = resp.Body.Close() })
	events := json.NewDecoder(resp.Body)
	return func() (string, object) {
		c.t.Helper()
		var event struct {
			Type   string
			Object object
		}
		if err := events.Decode(&event); err != nil {
			c.t.Fatalf("the watch at %s ended: %v", c.version, err)
		}
		return event.Type, event.Object
	}
}

type answer struct {
	t                       *testing.T
	request, text, warnings string
	code                    int
	body                    object
}

func (a answer) ok() object {
	a.t.Helper()
	if a.code != http.StatusOK && a.code != http.StatusCreated {
		a.t.Fatalf("%s: %d %.2000s", a.request, a.code, a.text)
	}
	return a.body
}

// fails expects a status code and a message with all the given parts.
func (a answer) fails(code int, parts ...string) answer {
	a.t.Helper()
	if a.code != code {
		a.t.Fatalf("%s: want %d, got %d %.2000s", a.request, code, a.code, a.text)
	}
	contains(a.t, a.body.text("message"), parts...)
	return a
}

// invalid expects a 422 for exactly the given fields.
func (a answer) invalid(fields ...string) answer {
	a.t.Helper()
	a.fails(http.StatusUnprocessableEntity)
	var got []string
	for _, cause := range a.body.list("details.causes") {
		got = append(got, cause.text("field"))
	}
	slices.Sort(got)
	same(a.t, "the fields of "+a.body.text("message"), slices.Compact(got), slices.Sorted(slices.Values(fields)))
	return a
}
