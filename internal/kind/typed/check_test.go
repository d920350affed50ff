package typed_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/common"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/pkg/apis/workloads"
	"github.com/strata/strata/pkg/apis/workloads/install"
	v1 "github.com/strata/strata/pkg/apis/workloads/v1"
	"github.com/strata/strata/pkg/apis/workloads/v1alpha1"
	"github.com/strata/strata/pkg/generated/openapi"
	"github.com/strata/strata/pkg/registry"
)

type pool = *workloads.WorkerPool

// bare is a hub type with nothing but metadata.
type bare struct {
	metav1.TypeMeta
	metav1.ObjectMeta
}

func (b *bare) DeepCopyObject() runtime.Object { return &bare{b.TypeMeta, *b.DeepCopy()} }

// declaration is a sound API, for each case to spoil.
type declaration struct {
	name        string
	addToScheme func(*runtime.Scheme) error
	openAPI     common.GetOpenAPIDefinitions
	pools       registry.Kind[pool]
	others      []kind.Declaration
}

func sound() *declaration {
	return &declaration{name: "pools", addToScheme: install.AddToScheme, openAPI: openapi.GetOpenAPIDefinitions, pools: registry.Kind[pool]{
		Plural:   "workerpools",
		Versions: []registry.Version[pool]{{Name: "v1"}, {Name: "v1alpha1", ReplicasPath: "spec.size"}},
		Status:   true,
		Scale:    &registry.Scale[pool]{Get: func(pool) (int32, int32) { return 0, 0 }, Set: func(pool, int32) {}},
	}}
}

func (d *declaration) catalog() (*kind.Catalog, error) {
	return kind.NewCatalog(d.name, d.addToScheme, d.openAPI, append([]kind.Declaration{d.pools.Resource()}, d.others...))
}

func (d *declaration) register(more func(*runtime.Scheme)) {
	before := d.addToScheme
	d.addToScheme = func(scheme *runtime.Scheme) error {
		defer more(scheme)
		return before(scheme)
	}
}

func (d *declaration) addVersion(name string, object, list runtime.Object) {
	gv := schema.GroupVersion{Group: workloads.GroupName, Version: name}
	d.pools.Versions = append(d.pools.Versions, registry.Version[pool]{Name: name})
	d.register(func(scheme *runtime.Scheme) {
		scheme.AddKnownTypeWithName(gv.WithKind("WorkerPool"), object)
		scheme.AddKnownTypeWithName(gv.WithKind("WorkerPoolList"), list)
	})
}

func (d *declaration) addBare(group string, k registry.Kind[*bare]) {
	d.others = append(d.others, k.Resource())
	d.register(func(scheme *runtime.Scheme) {
		scheme.AddKnownTypeWithName(schema.GroupVersionKind{Group: group, Version: runtime.APIVersionInternal, Kind: "Bare"}, &bare{})
	})
}

func (d *declaration) dropModel(name string) {
	d.openAPI = func(ref common.ReferenceCallback) map[string]common.OpenAPIDefinition {
		models := openapi.GetOpenAPIDefinitions(ref)
		delete(models, name)
		return models
	}
}

func TestASoundDeclarationGetsItsDefaults(t *testing.T) {
	catalog, err := sound().catalog()
	if err != nil {
		t.Fatal(err)
	}
	k := catalog.Kinds[0]
	if got, want := fmt.Sprint(k.GroupKind(), " ", k.Singular, " ", k.StorageVersion, " ", k.Versions[0].Scale.ReplicasPath), "WorkerPool.workloads.strata.dev workerpool v1 spec.replicas"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEachMistakeIsNamed(t *testing.T) {
	value := func(pool) any { return "" }
	for want, spoil := range map[string]func(d *declaration){
		`Name is ""`:                       func(d *declaration) { d.name = "" },
		`Name is "My Pools"`:               func(d *declaration) { d.name = "My Pools" },
		"AddToScheme is nil":               func(d *declaration) { d.addToScheme = nil },
		"AddToScheme failed: no":           func(d *declaration) { d.addToScheme = func(*runtime.Scheme) error { return errors.New("no") } },
		"OpenAPI is nil":                   func(d *declaration) { d.openAPI = nil },
		"Resources[1] is nil":              func(d *declaration) { d.others = []kind.Declaration{nil} },
		`"" cannot be a Plural`:            func(d *declaration) { d.pools.Plural = "" },
		`"WP" cannot be a Plural`:          func(d *declaration) { d.pools.ShortNames = []string{"WP"} },
		"Versions is empty":                func(d *declaration) { d.pools.Versions = nil },
		`version "v1" is declared twice`:   func(d *declaration) { d.pools.Versions[1].Name = "v1" },
		`"__internal" cannot be a version`: func(d *declaration) { d.pools.Versions[1].Name = runtime.APIVersionInternal },
		"Scale needs both Get and Set":     func(d *declaration) { d.pools.Scale.Set = nil },

		`StorageVersion "v2" is not one of its versions (v1, v1alpha1)`: func(d *declaration) { d.pools.StorageVersion = "v2" },
		`version "v2" has no type WorkerPool in the scheme`:             func(d *declaration) { d.pools.Versions[1].Name = "v2" },
		`version "v1alpha1" has no integer field at ReplicasPath "spec.replicas"`: func(d *declaration) {
			d.pools.Versions[1].ReplicasPath = ""
		},
		`has no integer field at ReplicasPath "spec.image"`: func(d *declaration) { d.pools.Versions[1].ReplicasPath = "spec.image" },

		`version "v2" has no working conversion from workloads.WorkerPool to typed_test.bare`: func(d *declaration) {
			d.addVersion("v2", &bare{}, &metav1.List{})
		},
		`version "v2" has a type WorkerPool that lacks ObjectMeta`: func(d *declaration) { d.addVersion("v2", &metav1.Status{}, &metav1.List{}) },
		`version "v2" lacks the meta types`:                        func(d *declaration) { d.addVersion("v2", &v1.WorkerPool{}, &v1.WorkerPoolList{}) },
		`it panics on an empty object`: func(d *declaration) {
			d.register(func(scheme *runtime.Scheme) {
				_ = scheme.AddConversionFunc(pool(nil), (*v1alpha1.WorkerPool)(nil), func(in, _ any, _ conversion.Scope) error {
					return errors.New(in.(pool).Spec.Template.Containers[0].Image)
				})
			})
		},

		"the OpenAPI model dev.strata.workloads.v1alpha1.WorkerPool is missing": func(d *declaration) { d.dropModel(v1alpha1.WorkerPool{}.OpenAPIModelName()) },
		"the OpenAPI model dev.strata.workloads.v1.EnvVar is missing":           func(d *declaration) { d.dropModel(v1.EnvVar{}.OpenAPIModelName()) },
		"the OpenAPI model io.k8s.api.autoscaling.v1.Scale is missing":          func(d *declaration) { d.dropModel("io.k8s.api.autoscaling.v1.Scale") },

		"a column without a Name or a Value": func(d *declaration) { d.pools.Versions[0].Columns = []registry.Column[pool]{{Name: "A"}} },
		`a column of Type "int"`: func(d *declaration) {
			d.pools.Versions[0].Columns = []registry.Column[pool]{{Name: "A", Type: "int", Value: value}}
		},
		`no function for the field selector "spec.a"`: func(d *declaration) { d.pools.Versions[0].Fields = map[string]func(pool) string{"spec.a": nil} },
		`"metadata.name", which every kind has`: func(d *declaration) {
			d.pools.Versions[0].Fields = map[string]func(pool) string{"metadata.name": pool.GetName}
		},

		"WorkerPool: the type is not registered as a hub": func(d *declaration) {
			d.others = append(d.others, registry.Kind[*v1.WorkerPool]{Plural: "views"}.Resource())
		},
		"WorkerPool.workloads.strata.dev is declared twice": func(d *declaration) {
			again := d.pools
			again.Plural = "others"
			d.others = append(d.others, again.Resource())
		},
		`the name "workerpools" also stands for WorkerPool`: func(d *declaration) { d.addBare(workloads.GroupName, registry.Kind[*bare]{Plural: "workerpools"}) },
		`"apps" cannot be a group`:                          func(d *declaration) { d.addBare("apps", registry.Kind[*bare]{Plural: "bares"}) },
		"the hub type BareList is not in the scheme":        func(d *declaration) { d.addBare("a.example", registry.Kind[*bare]{Plural: "bares"}) },
		"the hub type has no Status field":                  func(d *declaration) { d.addBare("a.example", registry.Kind[*bare]{Plural: "bares", Status: true}) },
	} {
		d := sound()
		spoil(d)
		if _, err := d.catalog(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("want %q in: %v", want, err)
		}
	}
}

func TestMistakesAreListedTogether(t *testing.T) {
	d := sound()
	d.pools.StorageVersion = "v2"
	d.pools.Versions[1].ReplicasPath = "spec.count"
	d.dropModel(v1.EnvVar{}.OpenAPIModelName())
	const want = `the API is declared wrongly:
  - WorkerPool: StorageVersion "v2" is not one of its versions (v1, v1alpha1)
  - WorkerPool: version "v1alpha1" has no integer field at ReplicasPath "spec.count"
  - WorkerPool: the OpenAPI model dev.strata.workloads.v1.EnvVar is missing: run the generators again`
	if _, err := d.catalog(); fmt.Sprint(err) != want {
		t.Errorf("got %v\nwant %s", err, want)
	}
}
