package server_test

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/kube-openapi/pkg/handler3"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
)

func TestVersionLifeCycle(t *testing.T) {
	t.Parallel()
	s := servertest.New(t, pooltest.API())
	var names []string
	for _, step := range []struct {
		stored, runtimeConfig string
		served                []string
	}{
		{"v1alpha1", "api/all=true", versions},
		{"v1beta1", group + "/v1alpha1=false", []string{"v1", "v1beta1"}},
		{"v1", "api/all=false,api/alpha=true," + group + "/v1beta1", []string{"v1beta1", "v1alpha1"}},
		{"v1", group + "/v1=true", versions},
	} {
		before := s.Config
		s.Restart("--storage-version", "workerpools="+step.stored, "--runtime-config", step.runtimeConfig)
		if before != nil {
			// The credentials of the first run must outlast every restart.
			s.Config = before
		}
		checkDiscovery(t, s, step.served)
		checkOpenAPI(t, s, step.served)

		name := "pool" + strings.Repeat("x", len(names))
		names = append(names, name)
		request := create(name, "image")
		if step.served[0] != "v1" {
			request.Path, request.Body = pools("v1beta1"), `{"metadata":{"name":"`+name+`"},"spec":{"container":{"name":"main","image":"image"}}}`
		}
		expect(t, s, request, http.StatusCreated)
		stored, err := s.Etcd().Get(t.Context(), "/registry/"+group+"/workerpools/default/"+name)
		check(t, err)
		if got := decode[metav1.TypeMeta](t, string(stored.Kvs[0].Value)).APIVersion; got != group+"/"+step.stored {
			t.Errorf("etcd holds %s, want %s", got, step.stored)
		}

		for _, version := range versions {
			for _, name := range names {
				if request := get(pools(version) + "/" + name); slices.Contains(step.served, version) {
					expect(t, s, request, http.StatusOK, `"apiVersion":"`+group+"/"+version+`"`, `"image":"image"`)
				} else {
					expect(t, s, request, http.StatusNotFound)
				}
			}
		}
	}
}

func checkDiscovery(t *testing.T, s *servertest.Server, served []string) {
	t.Helper()
	listed := decode[metav1.APIGroupList](t, expect(t, s, get("/apis"), http.StatusOK)).Groups
	if len(listed) != 1 {
		t.Fatalf("/apis lists %v", listed)
	}
	for _, listing := range []metav1.APIGroup{listed[0], decode[metav1.APIGroup](t, expect(t, s, get("/apis/"+group), http.StatusOK))} {
		var got []string
		for _, version := range listing.Versions {
			got = append(got, version.Version)
			expect(t, s, get("/apis/"+version.GroupVersion), http.StatusOK, `"workerpools"`, `"workerpools/scale"`, `"workerpools/status"`)
		}
		if !slices.Equal(got, served) || listing.PreferredVersion.Version != served[0] {
			t.Errorf("legacy discovery lists %v and prefers %s, want %v", got, listing.PreferredVersion.Version, served)
		}
	}

	request := get("/apis")
	request.Accept = discovery.AcceptV2
	var got []string
	for _, version := range decode[apidiscoveryv2.APIGroupDiscoveryList](t, expect(t, s, request, http.StatusOK)).Items[0].Versions {
		got = append(got, version.Version)
		if len(version.Resources) != 1 || len(version.Resources[0].Subresources) != 2 {
			t.Errorf("aggregated discovery of %s lists %v", version.Version, version.Resources)
		}
	}
	if !slices.Equal(got, served) {
		t.Errorf("aggregated discovery lists %v, want %v", got, served)
	}
}

var reference = regexp.MustCompile(`"\$ref":"#/(?:definitions|components/schemas)/([^"]+)"`)

func checkOpenAPI(t *testing.T, s *servertest.Server, served []string) {
	t.Helper()
	v2Text := expect(t, s, get("/openapi/v2"), http.StatusOK)
	v2 := decode[spec.Swagger](t, v2Text)
	v2Models := slices.Collect(maps.Keys(v2.Definitions))
	checkReferences(t, v2Text, v2Models)
	v3Index := decode[handler3.OpenAPIV3Discovery](t, expect(t, s, get("/openapi/v3"), http.StatusOK))

	for _, version := range versions {
		want := slices.Contains(served, version)
		object := "/apis/" + group + "/" + version + "/namespaces/{namespace}/workerpools/{name}"
		isPool := func(model string) bool { return strings.HasSuffix(model, "."+version+".WorkerPool") }
		_, hasScale := v2.Paths.Paths[object+"/scale"]
		_, hasStatus := v2.Paths.Paths[object+"/status"]
		document, indexed := v3Index.Paths["apis/"+group+"/"+version]
		if hasModel := slices.ContainsFunc(v2Models, isPool); hasScale != want || hasStatus != want || hasModel != want || indexed != want {
			t.Fatalf("%s: served %v, but v2 has scale %v, status %v, model %v, and v3 has it %v", version, want, hasScale, hasStatus, hasModel, indexed)
		}
		if want {
			text := expect(t, s, get(document.ServerRelativeURL), http.StatusOK, object+"/scale", object+"/status")
			models := slices.Collect(maps.Keys(decode[spec3.OpenAPI](t, text).Components.Schemas))
			checkReferences(t, text, models)
			if !slices.ContainsFunc(models, isPool) {
				t.Errorf("v3 of %s has only %v", version, models)
			}
		}
	}
}

func checkReferences(t *testing.T, document string, models []string) {
	t.Helper()
	references := reference.FindAllStringSubmatch(document, -1)
	if len(references) == 0 {
		t.Error("the document refers to no model")
	}
	for _, match := range references {
		if !slices.Contains(models, match[1]) {
			t.Errorf("the reference to %s dangles", match[1])
		}
	}
}
