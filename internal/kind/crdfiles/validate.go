package crdfiles

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// matchesFunction finds matches(text, pattern), but not text.matches(pattern).
var matchesFunction = regexp.MustCompile(`(^|[^.\w\s])\s*matches\(`)

// validate is kube-apiserver's validation, but for one estimate. Kubernetes 1.34
// counts nothing for matches(text, pattern), and later libraries take text of
// unknown length to be endless. Clusters hold CRDs with such rules, so those
// are limited only as they run.
func validate(crd *apiextensions.CustomResourceDefinition) field.ErrorList {
	errs := validation.ValidateCustomResourceDefinition(context.Background(), crd)
	if !slices.ContainsFunc(errs, isEstimate) {
		return errs
	}
	crd = crd.DeepCopy()
	schemas := []*apiextensions.CustomResourceValidation{crd.Spec.Validation}
	for _, version := range crd.Spec.Versions {
		schemas = append(schemas, version.Schema)
	}
	for _, schema := range schemas {
		if schema != nil {
			validation.SchemaHas(schema.OpenAPIV3Schema, func(s *apiextensions.JSONSchemaProps) bool {
				for i, rule := range s.XValidations {
					if matchesFunction.MatchString(rule.Rule) {
						s.XValidations[i].Rule = "true"
					}
				}
				return false
			})
		}
	}
	errs = slices.DeleteFunc(errs, isEstimate)
	for _, err := range validation.ValidateCustomResourceDefinition(context.Background(), crd) {
		if isEstimate(err) {
			errs = append(errs, err)
		}
	}
	return errs
}

func isEstimate(err *field.Error) bool {
	return err.Type == field.ErrorTypeForbidden && strings.Contains(err.Detail, "estimated rule cost")
}
