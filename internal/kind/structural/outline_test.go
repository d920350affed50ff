package structural

import (
	"reflect"
	"testing"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

func TestAValueIsSettledOnlyIfKubernetesWouldLeaveIt(t *testing.T) {
	type properties = map[string]structuralschema.Structural
	item := structuralschema.Structural{Properties: properties{"a": {}, "d": {Generic: structuralschema.Generic{Default: structuralschema.JSON{Object: "x"}}}}}
	s := &structuralschema.Structural{Properties: properties{
		"object": item,
		"list":   {Items: &item},
		"map":    {AdditionalProperties: &structuralschema.StructuralOrBool{Bool: true, Structural: &item}},
		"any":    {AdditionalProperties: &structuralschema.StructuralOrBool{Bool: true}},
		"open":   {Properties: properties{"object": item}, Extensions: structuralschema.Extensions{XPreserveUnknownFields: true}},
	}}
	for _, text := range []string{
		"{object: {a: 1, d: z}, list: [{d: z}], map: {k: {d: z}}, open: {u: {v: null}, object: {d: z}}}", "{}",
		"u: 1", "object: {}", "object: {d: null}", "object: {d: z, u: 1}", "object: {d: z, a: {u: 1}}", "object: {d: z, a: [{u: 1}]}",
		"list: [{d: z}, {}]", "list: [{d: z, u: 1}]", "map: {k: {}}", "map: {k: {d: z, u: 1}}", "any: {k: {u: 1}}",
		"open: {object: {}}", "open: {object: {d: z, u: 1}}",
	} {
		var content map[string]any
		if err := yaml.Unmarshal([]byte(text), &content); err != nil {
			t.Fatal(err)
		}
		settled := runtime.DeepCopyJSON(content)
		pruning.Prune(settled, s, true)
		defaulting.Default(settled, s)
		if got := newOutline(s).isSettled(content); got != reflect.DeepEqual(content, settled) {
			t.Errorf("isSettled(%s) is %t, and Kubernetes makes it %v", text, got, settled)
		}
	}
}
