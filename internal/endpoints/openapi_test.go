package endpoints

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	openapiv2 "github.com/google/gnostic-models/openapiv2"
	"google.golang.org/protobuf/proto"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/mux"
	"k8s.io/kube-openapi/pkg/handler"
	"k8s.io/kube-openapi/pkg/handler3"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
)

// catalogOf returns CRDs of two versions and 40 fields each, ten to a group.
func catalogOf(t testing.TB, crds int) *kind.Catalog {
	var fields, files []string
	for i := range 40 {
		fields = append(fields, fmt.Sprintf("field%d: {type: string, default: a, description: Says what the thing is to do.}", i))
	}
	version := "served: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {" + strings.Join(fields, ", ") + "}}}}}"
	for i := range crds {
		files = append(files, fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things%[1]d.g%[2]d.example.com},
 spec: {group: g%[2]d.example.com, scope: Namespaced, names: {plural: things%[1]d, kind: Thing%[1]d}, versions: [{name: v1, storage: true, %[3]s}, {name: v2, storage: false, %[3]s}]}}`, i, i/10, version))
	}
	path := filepath.Join(t.TempDir(), "crds.yaml")
	if err := os.WriteFile(path, []byte("# Things.\n"+strings.Join(files, "\n---\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	set, err := crdfiles.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	kinds, err := set.Kinds()
	if err != nil {
		t.Fatal(err)
	}
	return kind.Collect("test", kinds)
}

const protobufV2 = "application/com.github.proto-openapi.spec.v2@v1.0+protobuf"

// publish returns a generic server, with a path of its own, that also documents a catalog.
func publish(catalog *kind.Catalog) *genericapiserver.GenericAPIServer {
	s := &genericapiserver.GenericAPIServer{Handler: &genericapiserver.APIServerHandler{NonGoRestfulMux: mux.NewPathRecorderMux("test")}}
	s.StaticOpenAPISpec = &spec.Swagger{SwaggerProps: spec.SwaggerProps{
		Swagger: "2.0", Info: &spec.Info{InfoProps: spec.InfoProps{Title: "test", Version: "1"}},
		Paths: &spec.Paths{Paths: map[string]spec.PathItem{"/version/": {}}}, Security: []map[string][]string{{"BearerToken": {}}},
	}}
	s.OpenAPIV3VersionedService = handler3.NewOpenAPIService()
	s.OpenAPIV3VersionedService.UpdateGroupVersion("version", &spec3.OpenAPI{})
	PublishDocuments(s, Config{Catalog: catalog, Served: func(*kind.Kind, string) bool { return true }})
	return s
}

// fetch takes the names and values of headers in turn.
func fetch(t testing.TB, s *genericapiserver.GenericAPIServer, path string, code int, headers ...string) *httptest.ResponseRecorder {
	t.Helper()
	request, answer := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	if s.Handler.NonGoRestfulMux.ServeHTTP(answer, request); answer.Code != code {
		t.Fatalf("%s with %q gave %d, want %d: %.200s", path, headers, answer.Code, code, answer.Body)
	}
	return answer
}

func TestDocumentsAreThoseThatKubernetesWouldMerge(t *testing.T) {
	catalog := catalogOf(t, 2)
	s := publish(catalog)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var v2 []*spec.Swagger
	var v3 []*spec3.OpenAPI
	for _, k := range catalog.Kinds {
		for _, version := range k.VersionNames() {
			part, err := k.Documents().V2(version)
			check(err)
			part.Definitions = handler.PruneDefaults(part.Definitions)
			v2 = append(v2, part)
		}
		part, err := k.Documents().V3("v1")
		check(err)
		v3 = append(v3, part)
	}
	serves := func(path string, merged any) []byte {
		got := fetch(t, s, path, http.StatusOK).Body.Bytes()
		if want, err := json.Marshal(merged); err != nil || !jsonpatch.Equal(got, want) {
			t.Errorf("%s is not the merged document (%v)", path, err)
		}
		return got
	}

	mergedV2, err := builder.MergeSpecs(s.StaticOpenAPISpec, v2...)
	check(err)
	want, err := openapiv2.ParseDocument(serves("/openapi/v2", mergedV2))
	check(err)
	var got openapiv2.Document
	check(proto.Unmarshal(fetch(t, s, "/openapi/v2", http.StatusOK, "Accept", protobufV2).Body.Bytes(), &got))
	if !proto.Equal(&got, want) {
		t.Error("the protobuf is not that of the whole document")
	}
	if encoding := fetch(t, s, "/openapi/v2", http.StatusOK, "Accept-Encoding", "gzip").Header().Get("Content-Encoding"); encoding != "gzip" {
		t.Errorf("the encoding is %q", encoding)
	}

	var index handler3.OpenAPIV3Discovery
	check(json.Unmarshal(fetch(t, s, "/openapi/v3", http.StatusOK).Body.Bytes(), &index))
	if paths := fmt.Sprint(slices.Sorted(maps.Keys(index.Paths))); paths != "[apis/g0.example.com/v1 apis/g0.example.com/v2 version]" {
		t.Fatalf("the index has %s", paths)
	}
	url := index.Paths["apis/g0.example.com/v1"].ServerRelativeURL
	mergedV3, err := builder.MergeSpecsV3(v3...)
	check(err)
	serves(url, mergedV3)
	header := fetch(t, s, url, http.StatusOK).Header()
	if moved := fetch(t, s, url+"0", http.StatusMovedPermanently).Header().Get("Location"); moved != url || header.Get("Cache-Control") != "public, immutable" {
		t.Errorf("a stale hash leads to %s, and the present one has the headers %v", moved, header)
	}
	fetch(t, s, url, http.StatusNotModified, "If-None-Match", header.Get("Etag"))
	fetch(t, s, url, http.StatusOK, "Accept", "application/com.github.proto-openapi.spec.v3.v1.0+protobuf")
	fetch(t, s, url, http.StatusNotAcceptable, "Accept", "text/html")
}

// BenchmarkOpenAPI fetches both documents for the first time, as kubectl does. Ten times the CRDs must take about ten times as much.
func BenchmarkOpenAPI(b *testing.B) {
	for _, crds := range []int{50, 500} {
		b.Run(fmt.Sprint(crds, " CRDs"), func(b *testing.B) {
			catalog := catalogOf(b, crds)
			var before, after runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&before)
			var s *genericapiserver.GenericAPIServer
			for b.Loop() {
				s = publish(catalog)
				fetch(b, s, "/openapi/v2", http.StatusOK, "Accept", protobufV2)
				fetch(b, s, "/openapi/v3", http.StatusOK)
			}
			// The second collection empties the pools of buffers.
			runtime.GC()
			runtime.GC()
			runtime.ReadMemStats(&after)
			runtime.KeepAlive(s)
			b.ReportMetric(float64(after.HeapAlloc-before.HeapAlloc)/(1<<20), "kept-MiB")
			b.ReportMetric(float64(after.HeapSys)/(1<<20), "peak-heap-MiB")
		})
	}
}
