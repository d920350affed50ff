package draw

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

var celString = regexp.MustCompile(`(matches\(\s*)?(r?)(?:"""(.*?)"""|'([^']*)'|"([^"]*)")`)

// node is one level of a schema, with what checks a value at that level alone.
type node struct {
	*schema.Structural
	// name is that of the field, and path leads to it.
	name, path string
	openAPI    *spec.Schema
	validator  func() validation.SchemaValidator
	rules      *cel.Validator
	// literals and patterns are quoted in the CEL rules, which chance alone would seldom meet.
	literals, patterns []string

	fields  []*node
	element *node
}

func newNode(s *schema.Structural, openAPI *spec.Schema, rules *cel.Validator, name, path string) *node {
	n := &node{Structural: s, name: name, path: path, openAPI: openAPI}
	n.validator = sync.OnceValue(func() validation.SchemaValidator { return validation.NewSchemaValidatorFromOpenAPI(openAPI) })
	if rules == nil {
		rules = &cel.Validator{}
	} else if len(s.XValidations) > 0 || len(rules.AllOfValidators) > 0 {
		own := *rules
		own.Items, own.Properties, own.AdditionalProperties = nil, nil, nil
		n.rules = &own
		n.readRules()
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		var inner *cel.Validator
		if found, ok := rules.Properties[name]; ok {
			inner = &found
		}
		n.fields = append(n.fields, newNode(new(s.Properties[name]), new(openAPI.Properties[name]), inner, name, path+"."+name))
	}
	if s.Items != nil {
		n.element = newNode(s.Items, openAPI.Items.Schema, rules.Items, name, path+"[*]")
	} else if values := s.AdditionalProperties; values != nil && values.Structural != nil {
		n.element = newNode(values.Structural, openAPI.AdditionalProperties.Schema, rules.AdditionalProperties, name, path+"[*]")
	}
	return n
}

func (n *node) readRules() {
	for _, rule := range n.XValidations {
		for _, found := range celString.FindAllStringSubmatch(rule.Rule, -1) {
			literal := strings.Join(found[3:], "")
			if found[2] == "" {
				literal = strings.ReplaceAll(literal, `\\`, `\`)
			}
			if found[1] != "" {
				n.patterns = append(n.patterns, literal)
			} else {
				n.literals = append(n.literals, literal)
			}
		}
	}
}

func (n *node) isResource() bool { return n.path == "" || n.XEmbeddedResource }

// problems checks a value whose parts are known to be valid.
func (n *node) problems(value any) (problems field.ErrorList) {
	s := n.openAPI
	// The validator walks all that lies beneath, so it runs on an object or a list only if that has constraints of its own.
	checkSchema := n.Type != "object" && n.Type != "array" || len(s.AllOf)+len(s.AnyOf)+len(s.OneOf)+len(s.Enum) > 0 ||
		s.Not != nil || s.MinProperties != nil || s.MaxProperties != nil || s.MinItems != nil
	if !checkSchema && n.rules == nil {
		return nil
	}
	value = n.withDefaults(value)
	if checkSchema {
		problems = validation.ValidateCustomResource(nil, value, n.validator())
	}
	if len(problems) == 0 {
		problems, _ = n.rules.Validate(context.Background(), nil, n.Structural, value, nil, celconfig.RuntimeCELCostBudget)
	}
	return problems
}

func (n *node) withDefaults(value any) any {
	value = runtime.DeepCopyJSONValue(value)
	defaulting.Default(value, n.Structural)
	return value
}
