package etcdtest

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/pkg/apis/workloads/install"
	"github.com/strata/strata/pkg/generated/openapi"
	"github.com/strata/strata/pkg/registry/workerpool"
)

// The names of WorkerPools. Key is followed by the name of a pool.
const (
	Group    = "workloads.strata.dev"
	Resource = "workerpools." + Group
	Key      = "/registry/" + Group + "/workerpools/default/"
)

// Catalog returns the catalog of WorkerPools. adjust, if given, may replace their conversions.
func Catalog(t testing.TB, adjust func(*runtime.Scheme) error) *kind.Catalog {
	t.Helper()
	builder := runtime.NewSchemeBuilder(install.AddToScheme)
	if adjust != nil {
		builder.Register(adjust)
	}
	catalog, err := kind.NewCatalog("strata", builder.AddToScheme, openapi.GetOpenAPIDefinitions, []kind.Declaration{workerpool.Resource()})
	Check(t, err)
	return catalog
}

// Name returns the name of a planted pool.
func Name(i int) string { return fmt.Sprintf("pool-%04d", i) }

// Value returns the stored value of a pool at v1alpha1. Its UID is "uid-" and its name.
func Value(name string, size int) string {
	return fmt.Sprintf(`{"kind":"WorkerPool","apiVersion":"%s/v1alpha1","metadata":{"name":%q,"namespace":"default","uid":"uid-%s",`+
		`"generation":1,"creationTimestamp":"2026-01-01T00:00:00Z"},"spec":{"size":%d,"image":"worker:1"}}`, Group, name, name, size)
}

// WithMetadata returns a value with more members, given as JSON, in its metadata.
func WithMetadata(value, members string) string {
	return strings.Replace(value, `"metadata":{`, `"metadata":{`+members+",", 1)
}

// WithUnknownField returns a value of Value with spec.priority, which no version has.
func WithUnknownField(value string) string {
	return strings.Replace(value, `"size"`, `"priority":7,"size"`, 1)
}

// WithOwner returns a value that a pool owns, by a reference at v1alpha1.
func WithOwner(value, owner string) string {
	return WithMetadata(value, `"ownerReferences":[{"apiVersion":"`+Group+`/v1alpha1","kind":"WorkerPool","name":"`+owner+`","uid":"uid-`+owner+`"}]`)
}

// WithManager returns a value in which the manager "old" has applied the image at v1alpha1.
func WithManager(value string) string {
	return WithMetadata(value, `"managedFields":[{"manager":"old","operation":"Apply","apiVersion":"`+Group+`/v1alpha1",`+
		`"time":"2026-01-01T00:00:00Z","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{"f:image":{}}}}]`)
}
