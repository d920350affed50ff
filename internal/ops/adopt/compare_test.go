package adopt

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/strata/strata/internal/cluster/crdobjects"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
)

func widgetKind(t *testing.T) *kind.Kind {
	t.Helper()
	set, err := crdfiles.Read("../../../test/adopt/testdata/api")
	if err != nil {
		t.Fatal(err)
	}
	kinds, err := set.Kinds()
	if err != nil {
		t.Fatal(err)
	}
	for _, k := range kinds {
		if k.Name == "Widget" {
			return k
		}
	}
	t.Fatal("the files have no Widget")
	return nil
}

func widget(t *testing.T, version, spec string) (o crdobjects.Object) {
	t.Helper()
	text := `{"apiVersion": "parts.example.com/` + version + `", "kind": "Widget", "metadata": {"namespace": "ns", "name": "w", "resourceVersion": "7"}, "spec": ` + spec + `}`
	if err := json.Unmarshal([]byte(text), &o); err != nil {
		t.Fatal(err)
	}
	return o
}

func TestADifferenceIsWhatTheClusterShowsAndStrataWouldNot(t *testing.T) {
	k := widgetKind(t)
	hub, err := asStored(widget(t, "v1", `{"replicas": 9007199254740993, "colour": "red", "tags": ["a", "b"]}`), k)
	if err != nil {
		t.Fatal(err)
	}
	for answer, want := range map[string][]string{
		`{"size": 9007199254740993, "colour": "red", "tags": ["a", "b"]}`: nil,
		`{"legacy": null}`:           nil,
		`{"size": 9007199254740992}`: {".spec.size"},
		`{"legacy": ""}`:             {".spec.legacy"},
		`{"tags": ["a"]}`:            {".spec.tags[1]"},
		`{"tags": ["b", "b", "c"]}`:  {".spec.tags[0]", ".spec.tags[2]"},
	} {
		found, err := widget(t, "v1alpha1", answer).DifferencesFrom(k, hub)
		var got []string
		for _, d := range found {
			got = append(got, d.Path)
		}
		if err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s differs at %v (%v), want %v", answer, got, err, want)
		}
	}
}

func TestAReportGroupsByPathAndKeepsNamesText(t *testing.T) {
	report := &Report{Next: "Do this.", Resources: []*Resource{{Resource: "widgets.x", Objects: 3, Differences: []crdobjects.Difference{
		{Object: "ns/a\x1b", Version: "v1", Path: ".spec.tags[0]", Example: "first"},
		{Object: "ns/a\x1b", Version: "v1", Path: ".spec.tags[1]", Example: "second"},
		{Object: "ns/b", Version: "v1", Path: ".spec.tags[4]", Example: "third"},
		{Object: "ns/b", Version: "v2", Path: ".spec.tags[4]", Example: "fourth"},
	}}}}
	want := `widgets.x: 3 objects
  .spec.tags[*] at v1 differs in 2 objects, such as "ns/a\x1b": first
  .spec.tags[*] at v2 differs in 1 object, such as ns/b: fourth
Do this.
`
	if diff := cmp.Diff(want, report.String()); diff != "" {
		t.Error(diff)
	}
}

func TestDefinitionsThatCannotBeAdopted(t *testing.T) {
	k := widgetKind(t)
	for want, edit := range map[string]func(*crd){
		"":                        func(c *crd) { c.Spec.Versions[0].Schema.OpenAPIV3Schema.Description = "Reworded." },
		"which the files lack":    func(c *crd) { c.Spec.Names.Plural = "gadgets" },
		"another kind or scope":   func(c *crd) { c.Spec.Scope = "Cluster" },
		"has the version v2":      func(c *crd) { c.Spec.Versions[0].Name = "v2" },
		"differs between":         func(c *crd) { c.Spec.Versions[0].Subresources = nil },
		"serves no version":       func(c *crd) { c.Spec.Versions[0].Served, c.Spec.Versions[1].Served = false, false },
		"was killed while it did": func(c *crd) { c.Spec.Versions[0].Name = "zz-strata-raw" },
		"properties.description": func(c *crd) {
			c.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["description"] = *schemaless("", true, true).Schema.OpenAPIV3Schema
		},
	} {
		m := &move{Options: Options{Catalog: &kind.Catalog{Name: "strata"}}, kinds: []*kind.Kind{k}, report: &Report{}}
		theirs := k.CRD.DeepCopy()
		edit(theirs)
		m.checkCRDs([]*crd{theirs})
		if got := strings.Join(m.report.Problems, "\n"); !strings.Contains(got, want) || (want == "") != (got == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
