//go:build e2e

package webhook

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/strata/strata/internal/authoring/arbitrary"
	"github.com/strata/strata/internal/authoring/check"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/test/cluster"
	"github.com/strata/strata/test/model"
)

var (
	apiPaths    = flag.String("api", filepath.Join(cluster.Root(), "artifacts/examples/crd"), "the CRDs and Conversions to check, as paths with spaces between them")
	checkedAPIs = flag.Uint64("checked-apis", 1, "how many drawn APIs to check")
)

func TestCheckPassesForFiles(t *testing.T) {
	t.Parallel()
	set, err := crdfiles.Read(strings.Fields(*apiPaths)...)
	must(t, err)
	for _, d := range set.Definitions {
		t.Run(d.CRD.Name, func(t *testing.T) {
			t.Parallel()
			// A CRD that comes with no rules converts by name.
			d.Webhook = false
			k, err := d.Kind()
			must(t, err)
			runCheck(install(t, k))
		})
	}
}

func TestCheckPassesForDrawnAPIs(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*checkedAPIs; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			runCheck(installDrawn(t, model.Draw(seed).Files()).installation)
		})
	}
}

// runCheck runs "strata check" with a drawn sample at each served version.
func runCheck(i *installation) {
	var samples []*unstructured.Unstructured
	for _, v := range i.kind.Versions {
		if !v.Unserved {
			samples = append(samples, drawSample(i.t, i.kind, v.Name))
		}
	}
	report, err := check.Run(i.t.Context(), host.Config, samples, check.Options{Namespace: "default", ClusterScoped: true, Notices: io.Discard})
	if err != nil || report.Count(check.Fail) > 0 || report.Count(check.Pass) == 0 {
		i.t.Errorf("%v\n%s", err, report)
	}
	i.t.Logf("%d checks passed, and %d did not apply", report.Count(check.Pass), report.Count(check.Skip))
}

// drawSample returns the largest of a few valid objects.
func drawSample(t *testing.T, k *kind.Kind, version string) *unstructured.Unstructured {
	const wanted, mostDraws = 5, 500
	source := arbitrary.NewCRDSource(k)
	random := rand.New(rand.NewPCG(*firstSeed, 0))
	var largest []byte
	for draws, valid := 0, 0; draws < mostDraws && valid < wanted; draws++ {
		drawn, err := source.Draw(random, version, func(obj kind.Object) { obj.SetName("sample") })
		must(t, err)
		text, err := kind.Marshal(drawn.View)
		if must(t, err); len(drawn.Problems) == 0 {
			if valid++; len(text) > len(largest) {
				largest = text
			}
		}
	}
	if largest == nil {
		t.Fatalf("none of %d drawn objects is valid at %s", mostDraws, version)
	}
	sample := &unstructured.Unstructured{}
	must(t, sample.UnmarshalJSON(largest))
	return sample
}
