package structural

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"
	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/jsontree"
)

// Only v1 has spec.extra, and only v2 has a top-level field beside the spec and the status.
const boxes = `
spec:
  group: example.com
  scope: Cluster
  names: {plural: boxes, kind: Box, listKind: BoxList}
  versions:
  - name: v1
    served: true
    storage: true
    deprecated: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.size.count, statusReplicasPath: .status.count, labelSelectorPath: .status.selector}
    additionalPrinterColumns: [{name: Count, type: integer, jsonPath: .spec.size.count}]
    selectableFields: [{jsonPath: .spec.name}, {jsonPath: .spec.size.count}]
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: &status {type: object, properties: {count: {type: integer}, selector: {type: string}}}
          spec:
            type: object
            properties:
              name: &name {type: string, maxLength: 3}
              size: &size {type: object, properties: {count: {type: integer}, unit: {type: string, default: m}}}
              extra:
                type: object
                properties:
                  maybe: {type: string, nullable: true}
                  ratio: {type: number}
                  list: {type: array, items: *size}
                  map: {type: object, additionalProperties: *size}
                  free: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {size: *size}}
                  embedded: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
  - name: v2
    served: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: *status
          note: {type: string}
          spec: {type: object, properties: {name: *name, size: *size}}
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newBoxes(t *testing.T) *kind.Kind {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	k, mistakes := NewKind(must(crd, yaml.Unmarshal([]byte(boxes), crd)), nil)
	if len(mistakes) > 0 {
		t.Fatal(mistakes)
	}
	return k
}

// toJSON takes the fields of a YAML object, without its braces.
func toJSON(fields string) []byte { return must(yaml.YAMLToJSON([]byte("{" + fields + "}"))) }

func bodyOf(view kind.Object) string { return jsontree.Text(view.(*View).Body.content) }

func TestDecodingPrunes(t *testing.T) {
	k := newBoxes(t)
	for _, c := range []struct{ version, sent, kept, ignored string }{
		{"v1", "", "", ""},
		{"v1", "spec: {name: a}, status: {}", "spec: {name: a}, status: {}", ""},
		{"v1", "spec: null, status: {count: null}", "status: {}", ""},
		{"v1", "Spec: {}, note: a, metadata: {x: 1}", "", "metadata.x Spec note"},
		{"v2", "note: a, spec: {extra: {}}", "note: a, spec: {}", "spec.extra"},
		{"v1", "spec: {size: {unit: null}, extra: {maybe: null}}", "spec: {size: {unit: null}, extra: {maybe: null}}", ""},
		{"v1", "spec: {extra: {list: [{}, {x: 1}]}}", "spec: {extra: {list: [{}, {}]}}", "spec.extra.list[1].x"},
		{"v1", "spec: {extra: {map: {a: {x: 1}}}}", "spec: {extra: {map: {a: {}}}}", "spec.extra.map.a.x"},
		{"v1", "spec: {extra: {free: {x: [{z: null}]}}}", "spec: {extra: {free: {x: [{z: null}]}}}", ""},
		{"v1", "spec: {extra: {free: {size: {x: 1}}}}", "spec: {extra: {free: {size: {}}}}", "spec.extra.free.size.x"},
		{"v1", "spec: {name: [{x: 1}]}", "spec: {name: [{}]}", "spec.name[0].x"},
		{"v1", "spec: {extra: {embedded: {metadata: {name: a, x: 1}}}}", "spec: {extra: {embedded: {metadata: {name: a}}}}", "spec.extra.embedded.metadata.x"},
	} {
		view, ignored, err := k.Decode(toJSON(c.sent), c.version)
		var paths []string
		for _, problem := range ignored {
			paths = append(paths, problem.(kjson.FieldError).FieldPath())
		}
		if got := bodyOf(must(view, err)); got != string(toJSON(c.kept)) || strings.Join(paths, " ") != c.ignored {
			t.Errorf("{%s} gave %s without %v, want {%s} without [%s]", c.sent, got, paths, c.kept, c.ignored)
		}
	}
}

func TestDecodingNamesFlaws(t *testing.T) {
	k := newBoxes(t)
	for text, want := range map[string]string{
		`{"spec": {"name": "a", "name": "b"}}`: `duplicate field "spec.name"`,
		`{"spec": {}, "spec": {}}`:             `duplicate field "spec"`,
		`{"metadata": {"name": 1}}`:            "metadata: json: cannot unmarshal number",
		`{"spec": `:                            "unexpected end",
	} {
		for _, version := range k.VersionNames() {
			if _, ignored, err := k.Decode([]byte(text), version); !strings.Contains(fmt.Sprint(ignored, err), want) {
				t.Errorf("%s at %s gave %v and %v, want %s", text, version, ignored, err, want)
			}
		}
	}
}

func TestAMergedValueKeepsItsNullsAndIsNotChanged(t *testing.T) {
	k := newBoxes(t)
	var content map[string]any
	sent := toJSON("metadata: {name: a}, spec: {name: null, size: {count: 2, x: 1}}")
	must(0, json.Unmarshal(sent, &content))
	empty := must(k.Empty("v1"))
	//nolint:staticcheck // The unknown field is wanted.
	view := must(k.FromMerged(typed.AsTypedUnvalidated(value.NewValueInterface(content), empty.Schema(), empty.TypeRef()), "v1"))
	k.Default(view)
	if got := bodyOf(view); view.GetName() != "a" || got != string(toJSON("spec: {name: null, size: {count: 2, unit: m}}")) {
		t.Errorf("the view of %q has %s", view.GetName(), got)
	}
	if count := must(k.Version("v1").Scale.Get(must(k.Hub(view)))).Desired; ptr.Deref(count, 0) != 2 {
		t.Errorf("the count, which was a float, is %v", count)
	}
	if after := must(json.Marshal(content)); string(after) != string(sent) {
		t.Errorf("the merged value became %s", after)
	}
}

func TestViewsCarryWhatTheyHide(t *testing.T) {
	k := newBoxes(t)
	const body = "spec: {name: a, extra: {ratio: 0.5}}"
	hub := must(k.Unmarshal(toJSON("metadata: {name: it}, "+body), "v1"))
	view := must(k.View(hub, "v2"))
	if got := bodyOf(view); got != string(toJSON("spec: {name: a}")) || view.GetAnnotations()[carrier.SpecKey(k.Group)] == "" {
		t.Errorf("v2 shows %s with the annotations %v", got, view.GetAnnotations())
	}
	back := must(k.Unmarshal(must(kind.Marshal(view)), "v2"))
	if got := bodyOf(must(k.View(back, "v1"))); got != string(toJSON(body)) || !k.SameContent(back, hub) {
		t.Errorf("the round trip gave %s", got)
	}
	edit, _, err := k.Decode(toJSON("metadata: {name: it}, spec: {name: b}"), "v2")
	edited := must(k.Replace(must(edit, err), "v2", k.Views(hub)))
	if got := bodyOf(must(k.View(edited, "v1"))); got != string(toJSON("spec: {name: b, extra: {ratio: 0.5}}")) || k.SameSpec(edited, hub) || !k.SameStatus(edited, hub) {
		t.Errorf("an edit without carriers gave %s", got)
	}
	if !equality.Semantic.DeepEqual(hub, back) || equality.Semantic.DeepEqual(hub, edited) {
		t.Error("equality.Semantic does not go by the content")
	}
}

func TestScaleColumnsAndSelectors(t *testing.T) {
	k := newBoxes(t)
	v1 := k.Version("v1")
	for body, want := range map[string]string{
		"":                                  "-1 0  [it <nil>] [ ]",
		"spec: {name: a, size: {count: 2}}": "2 0  [it 2] [a 2]",
		"status: {count: 1, selector: a=b}": "-1 1 a=b [it <nil>] [ ]",
	} {
		hub := must(k.Unmarshal(toJSON("metadata: {name: it}, "+body), "v1"))
		replicas := must(v1.Scale.Get(hub))
		if got := fmt.Sprintf("%d %d %s %v %v", ptr.Deref(replicas.Desired, -1), replicas.Observed, replicas.Selector, must(v1.Table.Cells(hub)), must(v1.FieldValues(hub))); got != want {
			t.Errorf("{%s} gave %q, want %q", body, got, want)
		}
		if got := bodyOf(must(k.View(must(v1.Scale.Set(hub, 7)), "v2"))); !strings.Contains(got, `"size":{"count":7,"unit":"m"}`) {
			t.Errorf("{%s} was scaled to %s", body, got)
		}
	}
	if want := "example.com/v1 Box is deprecated; use example.com/v2 Box"; v1.Deprecation != want {
		t.Errorf("the warning is %q, want %q", v1.Deprecation, want)
	}
}

func TestValidation(t *testing.T) {
	k := newBoxes(t)
	views := func(body string) *kind.Views {
		if body == "" {
			return k.Views(nil)
		}
		return k.Views(must(k.Unmarshal(toJSON("metadata: {name: it}, "+body), "v1")))
	}
	for _, c := range []struct{ old, sent, refused string }{
		{"", "spec: {name: abc}", ""},
		{"", "spec: {name: long}", "spec.name"},
		{"", "spec: {extra: {list: [{}, {count: a}]}}", "spec.extra.list[1].count"},
		{"", "spec: {extra: {map: {a: {unit: 1}}}}", "spec.extra.map.a.unit"},
		{"", "spec: {size: {count: -1}}", ".spec.size.count"},
		{"spec: {name: abc}", "spec: {name: long}", "spec.name"},
		{"spec: {name: long}", "spec: {name: long, size: {count: 1}}", ""},
	} {
		var refused []string
		for _, err := range k.Validate(t.Context(), kind.Change{Version: "v1", Old: views(c.old), New: views(c.sent), Served: func(string) bool { return true }}).Errors {
			refused = append(refused, err.Field)
		}
		if strings.Join(refused, " ") != c.refused {
			t.Errorf("from {%s} to {%s}: refused %v, want [%s]", c.old, c.sent, refused, c.refused)
		}
	}
}
