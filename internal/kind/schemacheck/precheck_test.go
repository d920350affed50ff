package schemacheck

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apiserver/pkg/cel/common"
	"k8s.io/apiserver/pkg/cel/openapi"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/yaml"
)

func TestThePrecheckChangesNoVerdict(t *testing.T) {
	var published apiextensionsv1.JSONSchemaProps
	if err := yaml.Unmarshal([]byte(`{type: object, required: [b], properties: {
		kind: {type: integer, maximum: 1},
		a: {type: object, required: [kind, b], maxProperties: 2, anyOf: [{required: [a]}, {properties: {b: {minimum: 1}}}], properties: {
			kind: {type: integer, default: 1}, a: {type: object, additionalProperties: {type: integer, minimum: 1}}, b: {type: integer, maximum: 1}}},
		b: {type: object, nullable: true, properties: {a: {type: integer, enum: [0]}, b: {type: object, required: [a], properties: {a: {type: integer}}}}}}}`), &published); err != nil {
		t.Fatal(err)
	}
	var props apiextensions.JSONSchemaProps
	convertErr := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&published, &props, nil)
	structural, structuralErr := structuralschema.NewStructural(&props)
	whole, schema, err := validation.NewSchemaValidator(&props)
	if err := errors.Join(convertErr, structuralErr, err); err != nil {
		t.Fatal(err)
	}
	root := newNode(structural, func() *spec.Schema { return schema }, true)
	random := rand.New(rand.NewPCG(1, 0))
	// vary keeps most of a value.
	var vary func(old any, depth int) any
	vary = func(old any, depth int) any {
		switch {
		case old != nil && depth > 0 && random.IntN(2) == 0:
			return old
		case depth == 3 || depth > 0 && random.IntN(3) == 0:
			return []any{nil, int64(0), int64(1), int64(2)}[random.IntN(4)]
		}
		before, _ := old.(map[string]any)
		fields := map[string]any{}
		for _, name := range []string{"kind", "a", "b"} {
			if random.IntN(5) > 0 {
				fields[name] = vary(before[name], depth+1)
			}
		}
		return fields
	}
	verdicts := map[bool]int{}
	for range 3000 {
		old := vary(nil, 0)
		obj := vary(old, 0)
		judge := func(validator validation.SchemaValidator) (errs []string) {
			for _, err := range validator.ValidateUpdate(obj, old, validation.WithRatcheting(common.NewCorrelatedObject(obj, old, &openapi.Schema{Schema: schema}))).Errors {
				errs = append(errs, fmt.Sprint(err))
			}
			return slices.Sorted(slices.Values(errs))
		}
		want := judge(whole)
		if got := judge(prechecked{whole, root}); !slices.Equal(got, want) {
			t.Fatalf("from %v to %v:\ngot  %q\nwant %q", old, obj, got, want)
		}
		verdicts[root.acceptsAll(obj)]++
	}
	if verdicts[true] == 0 || verdicts[false] == 0 {
		t.Fatalf("the drawn updates do not reach both verdicts: %v", verdicts)
	}
}
