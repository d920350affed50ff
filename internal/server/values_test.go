package server

import (
	"testing"

	"github.com/spf13/pflag"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/pkg/apis/workloads/install"
	"github.com/strata/strata/pkg/generated/openapi"
	"github.com/strata/strata/pkg/registry/workerpool"
)

// fuzzValue checks that whatever a flag accepts is sound, and prints as text
// that it reads back to the same value.
func fuzzValue[V pflag.Value](f *testing.F, empty func(*kind.Catalog) V, sound func(V) bool, seeds ...string) {
	catalog, err := kind.NewCatalog("strata", install.AddToScheme, openapi.GetOpenAPIDefinitions, []kind.Declaration{workerpool.Resource()})
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range append(seeds, "", "=", ",", "\x00", "é=é") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value, again := empty(catalog), empty(catalog)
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
	fuzzValue(f,
		func(catalog *kind.Catalog) *storageVersions { return &storageVersions{catalog: catalog} },
		func(s *storageVersions) bool {
			k := s.catalog.Kinds[0]
			return len(s.chosen) == 1 && k.Version(s.of(k)) != nil
		},
		"workerpools=v1", "wp = v1beta1", "WorkerPool.workloads.strata.dev=v1alpha1", "wp=v1,wp=v1", "wp=v1,wp=v1beta1", "wp=__internal", "v1")
}

func FuzzRuntimeConfig(f *testing.F) {
	fuzzValue(f,
		func(catalog *kind.Catalog) *runtimeConfig { return &runtimeConfig{catalog: catalog} },
		func(r *runtimeConfig) bool {
			for _, gv := range r.all() {
				if on, ok := r.switches[gv.String()]; ok && r.serves(gv) != on {
					return false
				}
			}
			return len(r.switches) > 0
		},
		"workloads.strata.dev/v1=false", "api/all=false,workloads.strata.dev/v1", "api/alpha=0, api/ga=T", "api/all=", "v1=true")
}

func FuzzByteSize(f *testing.F) {
	fuzzValue(f,
		func(*kind.Catalog) *byteSize { return new(byteSize) },
		func(b *byteSize) bool { return *b >= 0 },
		"2Gi", "1.5G", "16777216", "0", "-1", "500m", "1e999999999", "1e-999999999", "999999Ti", "999999.9Ti")
}
