package arbitrary

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/strata/strata/internal/support/jsontree"
)

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func models(t *testing.T) Models {
	return Models{
		"Port": common.OpenAPIDefinition{Schema: decode[spec.Schema](t, `{"properties": {"name": {"type": "string"}, "number": {"type": "integer"}}}`)},
		"Tree": common.OpenAPIDefinition{Schema: decode[spec.Schema](t, `{"properties": {"child": {"$ref": "Tree"}}}`)},
	}
}

func TestValuesFollowTheirSchema(t *testing.T) {
	for name, c := range map[string]struct {
		schema string
		holds  func(any) bool
	}{
		"a required field": {`{"required": ["a"], "properties": {"a": {"enum": ["x"]}}}`, func(v any) bool { return v.(map[string]any)["a"] == "x" }},
		"the bounds of a list": {`{"type": "array", "minItems": 2, "maxItems": 3, "items": {"type": "boolean"}}`,
			func(v any) bool { return len(v.([]any)) == 2 || len(v.([]any)) == 3 }},
		"a set": {`{"type": "array", "minItems": 4, "x-kubernetes-list-type": "set", "items": {"enum": ["x"]}}`, func(v any) bool { return len(v.([]any)) == 1 }},
		"a keyed list": {`{"type": "array", "minItems": 4, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["k"],
			"items": {"required": ["k", "v"], "properties": {"k": {"enum": ["x"]}, "v": {"type": "string"}}}}`, func(v any) bool { return len(v.([]any)) == 1 }},
		"a recursive type": {`{"$ref": "Tree"}`, func(v any) bool { return len(jsontree.Text(v)) <= maxDepth*len(`{"child":}`)+len("{}") }},
		"a type of Kubernetes": {`{"$ref": "io.k8s.apimachinery.pkg.apis.meta.v1.Condition"}`,
			func(v any) bool {
				return slices.Contains([]any{"True", "False", "Unknown"}, v.(map[string]any)["status"])
			}},
	} {
		for seed := range uint64(20) {
			d := drawer{Rand: rand.New(rand.NewPCG(seed, 0)), models: models(t), density: float64(seed % 2)}
			if value := d.value(decode[spec.Schema](t, c.schema), 0); !c.holds(value) {
				t.Errorf("%s: seed %d gives %s", name, seed, jsontree.Text(value))
			}
		}
	}
}

func TestARedrawTakesTheChoicesThatAnErrorLists(t *testing.T) {
	schema := decode[spec.Schema](t, `{"required": ["mode", "limits"], "properties": {"mode": {"type": "string"},
		"limits": {"additionalProperties": {"type": "integer"}}}}`)
	for path, want := range map[string]string{"mode": `{"limits":{"old":1},"mode":"new"}`, "limits": `{"limits":{"new":1},"mode":"old"}`} {
		d := drawer{Rand: rand.New(rand.NewPCG(0, 0))}
		value := decode[any](t, `{"mode": "old", "limits": {"old": 1}}`)
		if got := jsontree.Text(d.redraw(schema, value, path, field.NotSupported(field.NewPath(path), "old", []string{"new"}))); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestCoverageNamesTheOutermostUnsetFields(t *testing.T) {
	root := decode[spec.Schema](t, `{"properties": {"size": {"type": "integer"}, "ports": {"items": {"$ref": "Port"}}, "probe": {"$ref": "Port"}}}`)
	for object, want := range map[string][]string{
		`{}`:                                    {"ports", "probe", "size"},
		`{"size": 0, "ports": []}`:              {"ports", "probe", "size"},
		`{"size": 1, "ports": [{"name": "a"}]}`: {"ports.number", "probe"},
		`{"size": 1, "ports": [{"name": "a"}], "probe": {"number": 1}}`: nil,
	} {
		c := &Coverage{models: models(t), root: root, unset: map[[2]string]string{}}
		c.add(root, "", "")
		c.Record(decode[map[string]any](t, object))
		if got := c.Unset(); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", object, got, want)
		}
	}
}
