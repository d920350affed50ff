package schemacheck

import (
	"errors"
	"fmt"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"
)

// CheckRules reports the CEL rules that do not compile. It is for a schema that
// has not passed the validation of a CRD.
func CheckRules(root *structuralschema.Structural) (mistakes error) {
	eachWithRules(root, func(s *structuralschema.Structural) {
		compiled, err := cel.Compile(s, model.SchemaDeclType(s, s == root), celconfig.PerCallLimit,
			environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()), cel.StoredExpressionsEnvLoader())
		mistakes = errors.Join(mistakes, err)
		for i, result := range compiled {
			if result.Error != nil {
				mistakes = errors.Join(mistakes, fmt.Errorf("the rule %q: %w", s.XValidations[i].Rule, result.Error))
			}
		}
	})
	return mistakes
}

func eachWithRules(root *structuralschema.Structural, visit func(*structuralschema.Structural)) {
	visitor := structuralschema.Visitor{Structural: func(s *structuralschema.Structural) (changed bool) {
		if len(s.XValidations) > 0 {
			visit(s)
		}
		return false
	}}
	visitor.Visit(root)
}
