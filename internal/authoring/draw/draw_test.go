package draw

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"
)

func structural(t *testing.T, v1 *apiextensionsv1.JSONSchemaProps) *schema.Structural {
	t.Helper()
	s, err := Structural(&apiextensionsv1.CustomResourceDefinitionVersion{Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: v1}})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// withSpec returns the schema of an object that needs a spec.
func withSpec(t *testing.T, spec string) *schema.Structural {
	t.Helper()
	var props apiextensionsv1.JSONSchemaProps
	if err := yaml.UnmarshalStrict([]byte(`{type: object, required: [spec], properties: {spec: `+spec+`}}`), &props); err != nil {
		t.Fatal(err)
	}
	return structural(t, &props)
}

// judge returns what kube-apiserver would do to a whole object.
func judge(t *testing.T, s *schema.Structural) func(map[string]any) error {
	validator, rules := validation.NewSchemaValidatorFromOpenAPI(s.ToKubeOpenAPI()), cel.NewValidator(s, true, celconfig.PerCallLimit)
	return func(object map[string]any) error {
		object = runtime.DeepCopyJSON(object)
		object["apiVersion"], object["kind"] = "example.com/v1", "Example"
		if pruned := pruning.PruneWithOptions(object, s, true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}); len(pruned) > 0 {
			return fmt.Errorf("unknown fields %v", pruned)
		}
		defaulting.Default(object, s)
		problems, _ := rules.Validate(t.Context(), nil, s, object, nil, celconfig.RuntimeCELCostBudget)
		problems = append(problems, validation.ValidateCustomResource(nil, object, validator)...)
		problems = append(problems, listtype.ValidateListSetsAndMaps(nil, s, object)...)
		return append(problems, objectmeta.Validate(t.Context(), nil, object, s, false)...).ToAggregate()
	}
}

func TestObjectsAreValidAndVaried(t *testing.T) {
	cases := map[string]struct {
		spec string
		// Each of these is in the JSON of some object.
		shows []string
	}{
		"bounds":        {`{type: integer, minimum: 10, maximum: 20, exclusiveMaximum: true, multipleOf: 5}`, []string{":10", ":15"}},
		"fraction":      {`{type: number, minimum: 0, maximum: 1, exclusiveMinimum: true, exclusiveMaximum: true}`, []string{"0.25"}},
		"pattern":       {`{type: string, pattern: '^v[0-9]+(alpha|beta)$', minLength: 7, maxLength: 8}`, []string{"alpha", "beta"}},
		"int or string": {`{x-kubernetes-int-or-string: true}`, []string{`%"`, `:1}`}},
		"nullable":      {`{type: string, nullable: true}`, []string{"null"}},
		"set":           {`{type: array, minItems: 2, x-kubernetes-list-type: set, items: {type: string, enum: [a, b]}}`, []string{`["b","a"]`}},
		"defaulted key": {`{type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [k],
			items: {type: object, properties: {k: {type: string, enum: [a, b], default: a}}}}`, []string{"{}", `"b"`}},
		"map":       {`{type: object, minProperties: 1, additionalProperties: {type: boolean}}`, []string{"example.com/", "false"}},
		"preserved": {`{type: object, x-kubernetes-preserve-unknown-fields: true}`, []string{`{"x`}},
		"embedded":  {`{type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}`, []string{`"kind"`}},
		"duration":  {`{type: object, properties: {timeout: {type: string}}}`, []string{`0ms"`}},
		"one of":    {`{type: object, properties: {a: {type: string}, b: {type: string}}, oneOf: [{required: [a]}, {required: [b]}]}`, []string{`"a"`, `"b"`}},
		"union": {`{type: object, required: [type], properties: {type: {type: string}, a: {type: integer}, b: {type: integer}},
			x-kubernetes-validations: [{rule: "self.type in ['A', 'B']"}, {rule: "has(self.a) == (self.type == 'A')"}, {rule: "has(self.b) == (self.type == 'B')"}]}`,
			[]string{`"a"`, `"b"`}},
		"pattern in CEL": {`{type: string, x-kubernetes-validations: [{rule: "self.matches('^id-[0-9]{3}$')"}]}`, []string{"id-"}},
		"impossible and optional": {`{type: object, properties: {never: {type: string, x-kubernetes-validations: [{rule: "false"}]}, other: {type: string}}}`,
			[]string{"other"}},
	}
	for format := range strings.FieldsSeq(`bsonobjectid uri email hostname ipv4 ipv6 cidr mac uuid uuid3 uuid4 uuid5 isbn isbn10 isbn13
		creditcard ssn hexcolor rgbcolor byte password date duration date-time k8s-short-name k8s-long-name`) {
		c := cases[format+" format"]
		c.spec = `{type: string, format: ` + format + `}`
		cases[format+" format"] = c
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			s := withSpec(t, strings.ReplaceAll(c.spec, "\t", " "))
			g, check, r := New(s), judge(t, s), rand.New(rand.NewPCG(1, 1))
			var all []byte
			for range 100 {
				object, err := g.Object(r)
				if err == nil {
					err = check(object)
				}
				if err != nil {
					t.Fatalf("%v: %v", object, err)
				}
				text, _ := json.Marshal(object)
				all = append(all, text...)
			}
			for _, want := range c.shows {
				if !strings.Contains(string(all), want) {
					t.Errorf("no object has %s", want)
				}
			}
		})
	}
}

func TestOneSeedGivesOneObject(t *testing.T) {
	s := withSpec(t, `{type: object, properties: {a: {type: string}, b: {type: object, additionalProperties: {type: string}}, c: {type: integer}}}`)
	for seed := range uint64(20) {
		a, _ := New(s).Object(rand.New(rand.NewPCG(seed, 0)))
		b, _ := New(s).Object(rand.New(rand.NewPCG(seed, 0)))
		if a == nil || !reflect.DeepEqual(a, b) {
			t.Fatalf("seed %d gives %v and %v", seed, a, b)
		}
	}
}

func TestImpossibleFieldIsNamed(t *testing.T) {
	s := withSpec(t, `{type: object, required: [a], properties: {a: {type: string, x-kubernetes-validations: [{rule: "false", message: never}]}}}`)
	if _, err := New(s).Object(rand.New(rand.NewPCG(1, 1))); err == nil || !strings.Contains(err.Error(), ".spec.a") || !strings.Contains(err.Error(), "never") {
		t.Fatalf("got %v", err)
	}
}
