package storage

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kube-openapi/pkg/common"

	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/pkg/apis/workloads"
	"github.com/strata/strata/pkg/apis/workloads/install"
	workloadsv1 "github.com/strata/strata/pkg/apis/workloads/v1"
	workloadsv1beta1 "github.com/strata/strata/pkg/apis/workloads/v1beta1"
	"github.com/strata/strata/pkg/apiserver"
	"github.com/strata/strata/pkg/generated/openapi"
	"github.com/strata/strata/pkg/registry"
)

// stricterAtV1 returns a WorkerPool whose v1 has markers that v1beta1 lacks, and whose
// conversion from v1beta1 needs the name. A pool with the label frozen cannot be changed.
func stricterAtV1() apiserver.API {
	type pool = *workloads.WorkerPool
	api := pooltest.API()
	api.Resources = []registry.Resource{registry.Kind[pool]{
		Plural: "workerpools", Versions: []registry.Version[pool]{{Name: v1}, {Name: v1beta1}},
		ValidateUpdate: func(_, old pool) field.ErrorList {
			if old.Labels["frozen"] == "" {
				return nil
			}
			return field.ErrorList{field.Forbidden(field.NewPath("spec"), "is frozen")}
		},
	}.Resource()}
	api.OpenAPI = func(ref common.ReferenceCallback) map[string]common.OpenAPIDefinition {
		models := openapi.GetOpenAPIDefinitions(ref)
		addRule := func(name, rule string) {
			model := models[name]
			model.Schema.AddExtension("x-kubernetes-validations", []any{map[string]any{"rule": rule}})
			models[name] = model
		}
		addRule(workloadsv1.WorkerPoolSpec{}.OpenAPIModelName(), "size(self.template.containers) == 1 || self.replicas < 5")
		addRule(workloadsv1.WorkerTemplate{}.OpenAPIModelName(), "self.labels == oldSelf.labels")
		env := models[workloadsv1.EnvVar{}.OpenAPIModelName()]
		env.Schema.Required = []string{"name", "value"}
		models[workloadsv1.EnvVar{}.OpenAPIModelName()] = env
		return models
	}
	api.AddToScheme = func(s *runtime.Scheme) error {
		return errors.Join(install.AddToScheme(s), s.AddConversionFunc((*workloadsv1beta1.WorkerPool)(nil), pool(nil), func(in, out any, scope conversion.Scope) error {
			hub := out.(pool)
			err := workloadsv1beta1.Convert_v1beta1_WorkerPool_To_workloads_WorkerPool(in.(*workloadsv1beta1.WorkerPool), hub, scope)
			if hub.GenerateName != "" && hub.Name == "" {
				return errors.New("the pool has no name")
			}
			return err
		}))
	}
	return api
}

func TestAGoKindsWriteIsRefusedForTheFaultsThatItAdds(t *testing.T) {
	t.Parallel()
	for _, stored := range []string{v1, v1beta1} {
		t.Run("stored at "+stored, func(t *testing.T) {
			server := newSite(t).build(stricterAtV1()).serve(storing(stored))
			edit := func(code int, version, name, spec string) string {
				t.Helper()
				return server.send(code, http.MethodPatch, path(version, "/"+name), mergePatch, `{"spec":`+spec+`}`)
			}
			env := func(items string) string {
				return fmt.Sprintf(`{"template":{"containers":[{"name":"a","image":"a","env":[%s]}]}}`, items)
			}

			// At v1 this lacks a value, and the labels that a transition rule reads.
			server.create(v1beta1, "lax", "{container: {name: a, image: a, env: [{name: A}]}}")
			contains(t, edit(invalid, v1, "lax", env(`{"name":"A"},{"name":"B"}`)), "env[1].value")
			edit(accepted, v1, "lax", env(`{"name":"B","value":"b"},{"name":"A"}`))

			server.create(v1, "sidecar", "{template: {containers: [{name: a, image: a}, {name: b, image: b}]}}")
			contains(t, edit(invalid, v1beta1, "sidecar", `{"replicas":5}`), "size(self.template.containers) == 1", "v1beta1 does not show")
			edit(accepted, v1beta1, "sidecar", `{"replicas":4}`)

			server.send(created, http.MethodPost, path(v1, ""), "application/yaml", manifest(v1, "frozen, labels: {frozen: a}", minimalSpec[v1]))
			contains(t, edit(invalid, v1, "frozen", `{"replicas":4}`), "is frozen")

			server.send(created, http.MethodPost, path(v1beta1, ""), "application/yaml", manifest(v1beta1, "'', generateName: a-", minimalSpec[v1beta1]))

			for _, name := range []string{"/lax", "/sidecar", "/frozen"} {
				server.patch(path(v1, name), `{"metadata":{"finalizers":["example.com/a"]}}`)
				for _, version := range []string{v1, v1beta1} {
					read := server.get(path(version, name))
					same(t, name+" written back at "+version, server.send(accepted, http.MethodPut, path(version, name), "", read), read)
				}
				server.send(accepted, http.MethodDelete, path(v1, name), "", "")
				server.patch(path(v1, name), `{"metadata":{"finalizers":null}}`)
				server.send(http.StatusNotFound, http.MethodGet, path(v1, name), "", "")
			}
		})
	}
}

func TestAGoKindsOldFaultExcusesOnlyItself(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := s.serve()
	// An earlier build let in a label and an image that the kind's Validate now refuses.
	s.put("a", `{"kind":"WorkerPool","apiVersion":"`+group+`/v1","metadata":{"name":"a","namespace":"default","uid":"a","finalizers":["example.com/a"]},`+
		`"spec":{"template":{"labels":{"not a key":"a"},"containers":[{"name":"a","image":" a"}]}}}`)
	for _, version := range versions {
		server.send(accepted, http.MethodPut, path(version, "/a"), "", server.get(path(version, "/a")))
	}
	server.patch(path(v1, "/a"), `{"spec":{"template":{"containers":[{"name":"b","image":"b"},{"name":"a","image":" a"}]}}}`)
	contains(t, server.send(invalid, http.MethodPatch, path(v1, "/a"), mergePatch, `{"spec":{"template":{"containers":[{"name":"b","image":" a"},{"name":"a","image":"a"}]}}}`), "containers[0].image")
	contains(t, server.send(invalid, http.MethodPatch, path(v1, "/a"), mergePatch, `{"spec":{"template":{"labels":{"nor this":"a"}}}}`), "nor this")
	server.send(http.StatusConflict, http.MethodPatch, path(v1, "/absent?fieldManager=m"), applyPatch, manifest(v1, "absent, uid: gone", minimalSpec[v1]))
	server.send(accepted, http.MethodDelete, path(v1, "/a"), "", "")
	server.patch(path(v1alpha1, "/a"), `{"metadata":{"finalizers":null}}`)
	same(t, "the value after its last finalizer", s.raw("a"), "")
}
