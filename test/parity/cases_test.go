//go:build e2e

package parity

import (
	"bytes"
	"cmp"
	"flag"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/strata/strata/internal/authoring/draw"
)

var (
	folder = flag.String("cases", "testdata/cases", "a folder with CRDs in crds/, and objects for them in cases.jsonl")
	exact  = flag.Bool("exact", false, "for -cases, compare warnings and the wording of causes too")
)

// example is a line of cases.jsonl. Update is optional.
type example struct {
	Name   string `json:"name"`
	Create object `json:"create"`
	Update object `json:"update"`
}

// TestCases takes anybody's CRDs: it sends their examples, and then random writes drawn from their schemas.
func TestCases(t *testing.T) {
	t.Parallel()
	p, how := startPair(t, readCRDs(t, filepath.Join(*folder, "crds"))), inSubstance
	if *exact {
		how = inFull
	}
	for _, kind := range slices.Sorted(maps.Keys(p.refused)) {
		t.Logf("kube-apiserver refuses the CRD of %s: %.300s", kind, p.refused[kind])
	}
	t.Run("examples", func(t *testing.T) {
		text, err := os.ReadFile(filepath.Join(*folder, "cases.jsonl"))
		check(t, err)
		var same, compared, leftOut int
		for line := range bytes.Lines(bytes.TrimSpace(text)) {
			var e example
			check(t, utiljson.Unmarshal(line, &e))
			gvk := (&unstructured.Unstructured{Object: e.Create}).GroupVersionKind()
			i := slices.IndexFunc(p.crds, func(crd *definition) bool { return crd.Spec.Group == gvk.Group && crd.Spec.Names.Kind == gvk.Kind })
			if i < 0 {
				leftOut++
				continue
			}
			if compared++; p.compareExample(t, p.crds[i], e, how) {
				same++
			}
		}
		if compared == 0 {
			t.Fatal("no case is of a kind that both servers have")
		}
		t.Logf("%d of %d cases got the same answers (%.2f%%); %d more are of kinds that are not served", same, compared, 100*float64(same)/float64(compared), leftOut)
	})
	t.Run("sequences", func(t *testing.T) {
		for _, crd := range p.crds {
			p.runSequences(t, crd, how, drawFromSchema(t, crd))
		}
	})
}

// compareExample creates the object and PUTs its status, and then does the same with its update.
func (p *pair) compareExample(t *testing.T, crd *definition, e example, how strictness) bool {
	created := &unstructured.Unstructured{Object: e.Create}
	name := cmp.Or(created.GetName(), "cluster")
	all := collection(crd, created.GroupVersionKind().Version, cmp.Or(created.GetNamespace(), "default"))
	one := all + "/" + name
	created.SetName(name)
	steps := []request{post(all, asJSON(e.Create))}
	for i, content := range []object{e.Create, e.Update} {
		if content == nil {
			continue
		}
		body := asJSON(set(set(content, "metadata.name", name), "metadata.resourceVersion", currentVersion))
		if i > 0 {
			steps = append(steps, put(one, body))
		}
		if content["status"] != nil {
			steps = append(steps, put(one+"/status", body))
		}
	}
	defer func() {
		if p.send(t, remove(one)); len(created.GetFinalizers()) > 0 || strings.Contains(asJSON(e.Update), "finalizers") {
			p.send(t, patch(one, "merge-patch+json", `{"metadata": {"finalizers": null}}`))
		}
	}()
	for _, r := range steps {
		o := p.send(t, r)
		if lines := o.differences(how); lines != "" {
			t.Errorf("%s\n%.1000v\n%s", e.Name, r, lines)
			return false
		}
		if r.method == http.MethodPost && o.kube.Code != http.StatusCreated {
			break
		}
	}
	return true
}

func drawFromSchema(t *testing.T, crd *definition) func(*rand.Rand, string) object {
	generators := map[string]*draw.Generator{}
	for _, version := range crd.Spec.Versions {
		generators[version.Name] = draw.New(structural(t, version))
	}
	return func(r *rand.Rand, version string) object {
		// Where chance finds no valid object, the refusals are compared.
		if drawn, err := generators[version].Object(r); err == nil {
			return drawn
		}
		return object{}
	}
}

func structural(t *testing.T, version apiextensionsv1.CustomResourceDefinitionVersion) *schema.Structural {
	var props apiextensions.JSONSchemaProps
	check(t, apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(version.Schema.OpenAPIV3Schema, &props, nil))
	s, err := schema.NewStructural(&props)
	check(t, err)
	return s
}
