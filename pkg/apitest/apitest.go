// Package apitest tests an API that is built on Strata.
//
// [Lossless] is the one test that every such API needs:
//
//	func TestLossless(t *testing.T) {
//		apitest.Lossless(t, api, apitest.Options{})
//	}
//
// It makes random valid objects from the API's schemas and validation, and shows
// that no version loses any part of them. [Serve] runs the real server for the
// tests of a controller or a client.
//
// [Check] and [Start] do the same where there is no test to fail, as in TestMain.
package apitest

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/strata/strata/internal/authoring/arbitrary"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/typed"
	"github.com/strata/strata/pkg/apiserver"
	"github.com/strata/strata/pkg/registry"
)

const defaultObjects = 100

// Options adjusts [Lossless] and [Check]. The zero value suits most APIs.
type Options struct {
	// Seed chooses the objects. One seed gives the same ones each time.
	Seed uint64
	// Objects is how many are drawn at each version of each kind. It defaults to 100.
	Objects int
	// Fill helps with the kinds whose validation wants values that chance does not find.
	Fill []Filler
	// NeverSet lists the fields that no valid object has, such as "spec.legacy".
	// Any other field that stays empty in every object is a failure, as nothing
	// would be known about it. That is not asked of a CRD's kind, whose carriers
	// Strata derives.
	NeverSet []string
}

// Filler is what [Fill] returns.
type Filler struct {
	hubType reflect.Type
	fill    func(kind.Object, *rand.Rand)
}

// Fill makes a Filler for the kind whose hub type is T. The function gets each
// random object, which may not be valid yet, and sets what it likes, up to the
// whole spec and status. It must take all its randomness from r.
//
// For the kinds of CRDs, T is *unstructured.Unstructured. The function gets the
// objects of them all, each at the version at which it was drawn.
func Fill[T registry.Object](fill func(obj T, r *rand.Rand)) Filler {
	return Filler{reflect.TypeFor[T]().Elem(), func(obj kind.Object, r *rand.Rand) { fill(obj.(T), r) }}
}

func (f Filler) isFor(k *kind.Kind) bool {
	if declared := typed.DeclarationOf(k); declared != nil {
		return f.hubType == declared.HubType
	}
	return f.hubType == reflect.TypeFor[unstructured.Unstructured]()
}

// Lossless fails the test with the error of [Check].
func Lossless(t testing.TB, api apiserver.API, options Options) {
	t.Helper()
	if err := Check(t.Context(), api, options); err != nil {
		t.Error(err)
	}
}

// Check returns an error unless all of these hold, for every kind and version:
//
//   - The declaration is sound, and each schema has exactly its type's fields.
//   - An object comes back equal from hub → version → hub: as JSON, as protobuf,
//     in a list, and as an update that has lost its annotations.
//   - An object comes back equal from version → hub → version.
//   - A conversion leaves its input unchanged, and gives the same output each time.
//   - On a real server, under each storage version, a write-back and writes to
//     /status and /scale at each version change only what they should.
//   - For a CRD's kind, the steps do not fail for every object of a version.
//
// The error names each field path, the versions and the seed. The servers run
// only once all else holds.
func Check(ctx context.Context, api apiserver.API, options Options) error {
	declarations := make([]kind.Declaration, len(api.Resources))
	for i, resource := range api.Resources {
		declarations[i] = resource
	}
	catalog, err := kind.NewCatalog(api.Name, api.AddToScheme, api.OpenAPI, declarations)
	if err != nil {
		return err
	}
	options.Objects = cmp.Or(options.Objects, defaultObjects)
	found := &findings{seed: options.Seed}
	for _, filler := range options.Fill {
		if !slices.ContainsFunc(catalog.Kinds, func(k *kind.Kind) bool { return filler.isFor(k) }) {
			found.add("Options.Fill", "", "", "has a function for a type that is not the hub type of any kind: "+fmt.Sprint(filler.hubType))
		}
	}
	models := arbitrary.Models(catalog.OpenAPI(spec.MustCreateRef))
	var proofs []*proof
	for _, k := range catalog.Kinds {
		p := &proof{Source: arbitrary.Source{Kind: k, Models: models}, catalog: catalog, options: options, found: found}
		if typed.DeclarationOf(k) == nil {
			p.crd = arbitrary.NewCRDSource(k)
		}
		if p.crd != nil || p.checkSchemas() {
			p.checkConversions()
		}
		proofs = append(proofs, p)
	}
	if err := found.err(); err != nil {
		return err
	}
	if err := checkServed(ctx, api, proofs); err != nil {
		return err
	}
	return found.err()
}

// proof holds the checks of one kind, and the objects that were drawn for them.
type proof struct {
	arbitrary.Source
	// crd takes the place of Source for a kind without Go types.
	crd     *arbitrary.CRDSource
	catalog *kind.Catalog
	options Options
	found   *findings
	// valid holds the objects that were tested.
	valid []sample
}

// sample is a hub object, and a version at which it can be created.
type sample struct {
	hub     kind.Object
	version string
}

func (p *proof) fail(where, path, problem string) { p.found.add(p.Kind.Name, where, path, problem) }

// same reports whether two objects are equal, and records each difference as a finding.
func (p *proof) same(where string, want, got kind.Object) bool {
	differences := p.compare(want, got)
	for _, d := range differences {
		p.fail(where, d.path, d.problem)
	}
	return len(differences) == 0
}
