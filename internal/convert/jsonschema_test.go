package convert

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

func TestThePublishedSchemaAgreesWithTheParser(t *testing.T) {
	var document spec.Schema
	if err := json.Unmarshal(must(os.ReadFile("../../artifacts/schemas/conversion.schema.json")), &document); err != nil {
		t.Fatal(err)
	}
	step := document.Properties["spec"].Properties["steps"].Items.Schema
	rule := step.Properties["rules"].Items.Schema
	for _, level := range []struct {
		schema spec.Schema
		keys   []string
	}{{document, documentKeys}, {document.Properties["metadata"], metadataKeys}, {document.Properties["spec"], specKeys}, {*step, stepKeys}, {*rule, ruleKeys}} {
		if got := slices.Sorted(maps.Keys(level.schema.Properties)); !slices.Equal(got, slices.Sorted(slices.Values(level.keys))) || level.schema.AdditionalProperties.Allows {
			t.Errorf("the schema has the keys %v, and the parser %v and no others", got, level.keys)
		}
	}
	if got := rule.Properties["convert"].Enum; jsonOf(got) != jsonOf(builtinNames) {
		t.Errorf("the schema has the conversions %v, and the parser %v", got, builtinNames)
	}

	validator := validate.NewSchemaValidator(&document, nil, "", strfmt.Default)
	var rules [][]string
	for _, convert := range []string{durationToSeconds, mapToList} {
		rules = append(rules, []string{"from: .a", "to: .b", "default: 1", "values: {a: 1}", "convert: " + convert, "key: k", "value: v", "forward: self", "backward: self", "keys: [k]"})
	}
	sides := []string{".a", "[.a, .b]", "{a: .a, b: .b}", "[]", "{a-b: .a}"}
	for _, from := range sides {
		for _, to := range sides {
			rules = append(rules, []string{"from: " + from, "to: " + to, "values: {a: 1}", "forward: self, backward: self", "keys: [k]"})
		}
	}
	for _, parts := range rules {
		for chosen := range 1 << len(parts) {
			var keys []string
			for i, part := range parts {
				if chosen&(1<<i) != 0 {
					keys = append(keys, part)
				}
			}
			text := stepOf(strings.Join(keys, ", "))
			_, mistakes := parseText(text)
			if result := validator.Validate(parseYAML(text)); result.IsValid() != (len(mistakes) == 0) {
				t.Fatalf("of %v, the schema says %v and the parser %v", keys, result.Errors, mistakes)
			}
		}
	}
}
