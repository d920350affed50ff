package storage

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/servertest"
)

func TestRetiringAVersion(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	later := s.build(withoutV1alpha1())
	server := s.serve(storing(v1alpha1))
	for _, name := range []string{"kept", "moved"} {
		server.create(v1alpha1, name, `{size: 2, image: "worker:1"}`)
	}
	server.send(http.StatusCreated, http.MethodPost, path(v1alpha1, "?fieldManager=script"), "application/yaml", manifest(v1alpha1, "cleared", minimalSpec[v1alpha1]))
	count := s.count()
	same(t, "manager versions", count.ManagerVersions, map[string]int{v1alpha1: 3})
	same(t, "managers", count.Managers, map[string]map[string]int{v1alpha1: {"at-v1alpha1": 2, "script": 1}})
	s.run("status").exits(0, "at-v1alpha1 (2), script (1)", "written by 1 live server", "cannot see the webhooks").lacks("can be retired")
	later.refusesToServe(nil, "the live server "+server.id()+" writes", v1alpha1)

	server.Stop()
	later.refusesToServe(nil, "3 objects at v1alpha1", "strata storage migrate workerpools --to v1")
	later.run("migrate", "--to", v1).exits(1, "unknown version: it is stored at v1alpha1")

	server = s.serve("--runtime-config=" + group + "/v1alpha1=false")
	s.run("status").exits(0, "Run 'strata storage migrate workerpools' to rewrite 3 objects")
	s.run("migrate").exits(0)
	apply := func(code int, name, manager, spec string) string {
		t.Helper()
		return server.send(code, http.MethodPatch, path(v1, "/"+name+"?fieldManager="+manager), applyPatch, manifest(v1, name, spec))
	}
	contains(t, apply(http.StatusOK, "kept", "other", `{template: {labels: {a: b}}}`), `"manager":"at-v1alpha1"`)
	contains(t, apply(http.StatusConflict, "kept", "other", `{replicas: 5}`), "at-v1alpha1")
	s.run("status").exits(0, "v1alpha1 is still in use: used by field managers of 3 objects")

	// Clients have two ways of their own to clear a field manager.
	apply(http.StatusOK, "moved", "at-v1alpha1", minimalSpec[v1])
	server.patch(path(v1, "/cleared"), `{"metadata":{"managedFields":[{}]}}`)
	same(t, "managers", s.count().Managers[v1alpha1], map[string]int{"at-v1alpha1": 1})

	server.Stop()
	server = later.serve()
	later.run("status").exits(0, "at-v1alpha1 (1)")
	if pool := apply(http.StatusOK, "kept", "other", `{replicas: 5, template: {labels: {a: b}}}`); strings.Contains(pool, v1alpha1) || !strings.Contains(pool, "worker:1") {
		t.Errorf("a write must drop the manager of a version that the build lacks, and keep its fields: %s", pool)
	}
	same(t, "retirable while v1beta1 is served", s.count().Retirable, []string{v1alpha1})
	s.run("status").exits(0, "v1alpha1 can be retired", "--runtime-config "+group+"/v1beta1=false")

	// The other way round: the older build may not write what the later one cannot read.
	s.refusesToServe([]string{storing(v1alpha1)}, "the live server "+server.id()+" cannot read", "--storage-version workerpools=v1 ")
	same(t, "live servers", len(s.report().Servers), 1)
}

func TestServerThatLosesItsLease(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := s.serve(storing(v1alpha1))
	server.create(v1, "pool", minimalSpec[v1])
	leases, err := s.etcd.Leases(t.Context())
	check(t, err)
	_, err = s.etcd.Revoke(t.Context(), leases.Leases[0].ID)
	check(t, err)

	// A server of a later build gets in while the first has no record.
	leave := s.record("later", v1, func(r *liveservers.Resource) { r.DecodableVersions = []string{v1} })
	awaitWrite := func(want int) (answer string) {
		t.Helper()
		servertest.Eventually(t, func() error {
			var code int
			if code, answer = server.Do(servertest.Request{Method: http.MethodPatch, Path: path(v1, "/pool"), ContentType: mergePatch, Body: `{}`}); code != want {
				return fmt.Errorf("got %d, want %d: %s", code, want, answer)
			}
			return nil
		})
		return answer
	}
	contains(t, awaitWrite(http.StatusServiceUnavailable), "the live server later cannot read")
	server.send(http.StatusServiceUnavailable, http.MethodPost, path(v1, ""), "application/yaml", manifest(v1, "new", minimalSpec[v1]))
	leave()
	awaitWrite(http.StatusOK)

	servertest.Eventually(t, func() error {
		if servers := s.report().Servers; len(servers) != 1 || servers[0].ID != server.id() {
			return fmt.Errorf("the live servers are %v", servers)
		}
		return nil
	})
	server.Stop()
	records, err := s.etcd.Get(t.Context(), "/registry/_strata/"+group+"/servers/", clientv3.WithPrefix(), clientv3.WithCountOnly())
	check(t, err)
	same(t, "records after a shutdown", records.Count, 0)
}

func TestOlderBuildKeepsNewerFields(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := s.serve()
	const metadata = `"name":"NAME","namespace":"default","uid":"NAME","creationTimestamp":"2026-01-01T00:00:00Z","finalizers":["example.com/hold"]`
	carrying := func(key, fields string) string {
		return fmt.Sprintf(`,"annotations":{"%s/%s":%q}`, group, key, `{"format":1,"fields":`+fields+`}`)
	}
	const wide, narrow = `"template":{"containers":[{"name":"a","image":"a"}]}`, `"image":"a"`
	for name, c := range map[string]struct{ version, metadata, spec, field string }{
		"plain":          {v1, "", wide + `,"priority":7`, "spec.priority"},
		"nested":         {v1, "", `"template":{"containers":[{"name":"a","image":"a","priority":7}]}`, "spec.template.containers[0].priority"},
		"metadata":       {v1, `,"priority":7`, wide, "metadata.priority"},
		"carried":        {v1alpha1, carrying("carried-spec", `{"spec.priority":7,"spec.template.labels":{"a":"b"}}`), narrow, "spec.priority (in"},
		"carried-deep":   {v1alpha1, carrying("carried-spec", `{"spec.template.containers[1:]":[{"name":"b","image":"b","priority":7}]}`), narrow, "containers[1:][0].priority"},
		"carried-status": {v1alpha1, carrying("carried-status", `{"status.priority":7}`), narrow, "status.priority"},
		"carried-at-v1":  {v1, carrying("carried-spec", `{"spec.priority":7}`), wide, "spec.priority"},
	} {
		t.Run(name, func(t *testing.T) {
			s, server := s, server
			s.t, server.t = t, t
			value := fmt.Sprintf(`{"kind":"WorkerPool","apiVersion":"%s/%s","metadata":{%s%s},"spec":{%s}}`,
				group, c.version, strings.ReplaceAll(metadata, "NAME", name), c.metadata, c.spec)
			// The watch cache holds a copy from before the newer build's write.
			s.put(name, strings.Replace(oldValue(name, 1), "uid-", "", 1))
			server.get(path(v1, ""))
			s.put(name, value)

			server.send(http.StatusForbidden, http.MethodPatch, path(v1, "/"+name), mergePatch, `{"spec":{"replicas":2}}`)
			read := server.get(path(v1, "/"+name))
			if all := read + server.get(path(v1, "")); strings.Contains(all, group+"/carried-") {
				t.Errorf("v1 shows a carrier: %s", all)
			}
			for _, version := range versions {
				at := func(rest string) string { return path(version, "/"+name+rest) }
				for _, write := range []servertest.Request{
					{Method: http.MethodPut, Path: at(""), Body: server.get(at(""))},
					{Method: http.MethodPatch, Path: at(""), ContentType: mergePatch, Body: `{"metadata":{"labels":{"a":"b"}}}`},
					{Method: http.MethodPatch, Path: at("?fieldManager=test&force=true"), ContentType: applyPatch, Body: manifest(version, name, `{strategy: Recreate}`)},
					{Method: http.MethodPatch, Path: at("/status"), ContentType: mergePatch, Body: `{"status":{"observedGeneration":1}}`},
					{Method: http.MethodPatch, Path: at("/scale"), ContentType: mergePatch, Body: `{"spec":{"replicas":2}}`},
				} {
					contains(t, server.send(http.StatusForbidden, write.Method, write.Path, write.ContentType, write.Body), c.field)
				}
			}
			same(t, "the stored value", s.raw(name), value)
			s.run("status").exits(0, keyOf+name+": it has fields", c.field)
			s.run("get", "wp", name, "--as-version", v1beta1).exits(0, "converted without", c.field)

			// The writes of a deletion keep the field.
			server.send(http.StatusOK, http.MethodDelete, path(v1beta1, "/"+name), "", "")
			server.patch(path(v1, "/"+name), `{"metadata":{"finalizers":["example.com/hold"],"annotations":{"note":"ending"}}}`)
			contains(t, s.raw(name), "deletionTimestamp", "ending", "priority")

			// Once the newer build has removed the field, writes work again.
			s.put(name, strings.Replace(oldValue(name, 1), "uid-", "", 1))
			server.patch(path(v1, "/"+name), `{"spec":{"replicas":2}}`)
		})
	}

	// A deletion that is complete erases the field on purpose.
	newer := strings.Replace(oldValue("newer", 1), `"size"`, `"priority":7,"size"`, 1)
	s.put("newer", newer)
	server.send(http.StatusOK, http.MethodDelete, path(v1, "/newer"), "", "")
	s.put("newer", strings.Replace(newer, `"generation"`, `"deletionTimestamp":"2026-01-02T00:00:00Z","deletionGracePeriodSeconds":0,"finalizers":["example.com/hold"],"generation"`, 1))
	server.patch(path(v1, "/newer"), `{"metadata":{"finalizers":null}}`)
	same(t, "the value after its last finalizer", s.raw("newer"), "")
}
