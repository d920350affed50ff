package storage

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/pkg/apis/workloads"
	"github.com/strata/strata/pkg/apis/workloads/install"
	workloadsv1alpha1 "github.com/strata/strata/pkg/apis/workloads/v1alpha1"
)

func TestDroppingUnknownFieldsOfAGoKind(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.plant(1)
	s.put("plain", strings.Replace(oldValue("plain", 4), `"size"`, `"priority":7,"size"`, 1))
	s.put("carried", strings.Replace(oldValue("carried", 1), `"generation"`,
		`"annotations":{"`+group+`/carried-spec":"{\"format\":1,\"fields\":{\"spec.weight\":7,\"spec.template.labels\":{\"known\":\"label\"}}}"},"generation"`, 1))
	server := s.serve()
	s.run("migrate").exits(1, "--drop-unknown-fields")

	leave := s.record("later", v1, func(r *liveservers.Resource) { r.Fields = "more" })
	s.run("migrate", "--drop-unknown-fields").exits(1, "the live server later may know fields")
	leave()

	revisions := s.revisions()
	s.run("migrate", "--drop-unknown-fields", "--dry-run").exits(0, "would drop spec.priority from 1 object", "would drop spec.weight")
	same(t, "revisions after a dry run", s.revisions(), revisions)
	s.run("migrate", "--drop-unknown-fields").exits(0, "migrated 2 of 3", "dropped spec.priority from 1 object", "dropped spec.weight")
	contains(t, server.get(path(v1, "/plain")), `"replicas":4`)
	contains(t, server.get(path(v1, "/carried")), `"known":"label"`)
	server.patch(path(v1, "/plain"), `{"spec":{"replicas":2}}`)
	same(t, "unknown fields", len(s.count().UnknownFields), 0)
}

func TestAConverterThatFailsDamagesNoValue(t *testing.T) {
	t.Parallel()
	faulty := pooltest.API()
	faulty.AddToScheme = func(scheme *runtime.Scheme) error {
		return errors.Join(install.AddToScheme(scheme), scheme.AddConversionFunc(&workloadsv1alpha1.WorkerPool{}, &workloads.WorkerPool{},
			func(in, out any, scope conversion.Scope) error {
				pool := in.(*workloadsv1alpha1.WorkerPool)
				if pool.Name == poolName(0) {
					return errors.New("a fault of this build")
				}
				return workloadsv1alpha1.Convert_v1alpha1_WorkerPool_To_workloads_WorkerPool(pool, out.(*workloads.WorkerPool), scope)
			}))
	}
	s := newSite(t).build(faulty)
	s.plant(2)
	count := s.count()
	same(t, "unreadable, unconvertible and stored at v1alpha1", []int{len(count.Unreadable), len(count.Unconvertible), count.StoredVersions[v1alpha1]}, []int{0, 1, 2})
	s.run("status").exits(1, "a fault of this build", "The values are intact").lacks("quarantine KEY")
	s.run("quarantine", keyOf+poolName(0)).exits(1, "is intact", "--force")
	intact := s.raw(poolName(0))
	s.put(poolName(0), strings.NewReplacer(v1alpha1, v1, `"size"`, `"replicas"`, `,"image":"worker:1"`, "").Replace(intact))
	from := s.backUp()
	s.put(poolName(0), intact)
	s.run("recover", from).exits(1, "it is intact", "replaced 0")
	server := s.serve("--watch-cache=false")
	contains(t, server.send(http.StatusInternalServerError, http.MethodGet, path(v1, "/"+poolName(0)), "", ""), "stored intact", "a fault of this build")
}

func TestAnotherSecretUnderAKeysOldName(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, key := range []string{"aesgcm:main", "aescbc:main"} {
		s.clear()
		s.plant(3)
		s.with(keyFile(t, key, "identity")).run("migrate", "--to", v1).exits(0)
		s.with(keyFile(t, key+"=another secret")).refusesToServe(nil, "3 objects", key, "put that name and its secret back")
		s.with(keyFile(t, "secretbox:next", key)).serve().Stop()
		server := s.with(keyFile(t, "secretbox:next", key+"=another secret")).serve("--watch-cache=false")
		contains(t, server.Log(), "The encryption key "+key+" opens none of the values", "Put that secret back")
		server.Stop()
	}
}
