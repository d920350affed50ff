package server

import (
	"cmp"
	"strconv"
	"testing"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/pkg/apis/workloads/install"
	"github.com/strata/strata/pkg/generated/openapi"
	"github.com/strata/strata/pkg/registry/workerpool"
)

func poolCatalog(t testing.TB) *kind.Catalog {
	catalog, err := kind.NewCatalog("strata", install.AddToScheme, openapi.GetOpenAPIDefinitions, []kind.Declaration{workerpool.Resource()})
	if err != nil {
		t.Fatal(err)
	}
	return catalog
}

// fuzzValue checks that whatever a flag accepts is sound, and prints as text
// that it reads back to the same value.
func fuzzValue[V any, P interface {
	*V
	pflag.Value
}](f *testing.F, sound func(P) bool, seeds ...string) {
	for _, seed := range append(seeds, "", "=", ",", "\x00", "é=é") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value, again := P(new(V)), P(new(V))
		if value.Set(text) != nil {
			return
		}
		if !sound(value) {
			t.Fatalf("%q was accepted as %s", text, value)
		}
		if err := again.Set(value.String()); err != nil || again.String() != value.String() {
			t.Fatalf("%q prints as %s, which reads as %s: %v", text, value, again, err)
		}
	})
}

func FuzzStorageVersion(f *testing.F) {
	catalog := poolCatalog(f)
	fuzzValue(f,
		func(s *storageVersions) bool {
			k := catalog.Kinds[0]
			return s.resolve(catalog) != nil || len(s.chosen) == 1 && k.Version(s.of(k)) != nil
		},
		"workerpools=v1", "wp = v1beta1", "WorkerPool.workloads.strata.dev=v1alpha1", "wp=v1,wp=v1", "wp=v1,wp=v1beta1", "wp=__internal", "v1")
}

func FuzzRuntimeConfig(f *testing.F) {
	catalog := poolCatalog(f)
	fuzzValue(f,
		func(r *runtimeConfig) bool {
			if r.resolve(catalog) != nil {
				return true
			}
			for _, s := range r.settings {
				on, _ := strconv.ParseBool(cmp.Or(s.value, "true"))
				if gv, err := schema.ParseGroupVersion(s.name); err == nil && gv.Group != "api" && r.serves(catalog.Kinds[0], gv.Version) != on {
					return false
				}
			}
			return len(r.settings) > 0
		},
		"workloads.strata.dev/v1=false", "api/all=false,workloads.strata.dev/v1", "api/alpha=0, api/ga=T", "api/all=", "v1=true")
}

func FuzzByteSize(f *testing.F) {
	fuzzValue(f,
		func(b *byteSize) bool { return *b >= 0 },
		"2Gi", "1.5G", "16777216", "0", "-1", "500m", "1e999999999", "1e-999999999", "999999Ti", "999999.9Ti")
}
