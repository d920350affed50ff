package aggregation

import (
	"slices"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/strata/strata/internal/kind"
)

// policyScope has one request for each kind, version, subresource and operation that a server admits.
// It tells which admission policies can never concern that server. In any doubt, a policy does.
type policyScope []admission.Attributes

func newPolicyScope(catalog *kind.Catalog) (scope policyScope) {
	for _, k := range catalog.Kinds {
		namespace := "any"
		if k.ClusterScoped {
			namespace = ""
		}
		for _, v := range k.Versions {
			gv := k.GroupVersion(v.Name)
			add := func(sent schema.GroupVersionKind, subresource string, operations ...admission.Operation) {
				for _, operation := range operations {
					scope = append(scope, admission.NewAttributesRecord(nil, nil, sent, namespace, "", gv.WithResource(k.Plural), subresource, operation, nil, false, nil))
				}
			}
			add(gv.WithKind(k.Name), "", admission.Create, admission.Update, admission.Delete)
			if v.HasStatus {
				add(gv.WithKind(k.Name), "status", admission.Update)
			}
			if v.Scale != nil {
				add(schema.GroupVersionKind{Group: "autoscaling", Version: "v1", Kind: "Scale"}, "scale", admission.Update)
			}
		}
	}
	return scope
}

// within returns the requests that a policy's or a binding's rules may select.
func (s policyScope) within(match *admissionregistrationv1.MatchResources) policyScope {
	if match == nil {
		return s
	}
	return slices.DeleteFunc(slices.Clone(s), func(request admission.Attributes) bool {
		// A rule for one version also selects requests at the others, once they are converted.
		selects := func(r admissionregistrationv1.NamedRuleWithOperations) bool {
			r.APIVersions = []string{"*"}
			return (&rules.Matcher{Rule: r.RuleWithOperations, Attr: request}).Matches()
		}
		excludes := func(r admissionregistrationv1.NamedRuleWithOperations) bool {
			return len(r.ResourceNames) == 0 && (&rules.Matcher{Rule: r.RuleWithOperations, Attr: request}).Matches()
		}
		return len(match.ResourceRules) > 0 && !slices.ContainsFunc(match.ResourceRules, selects) || slices.ContainsFunc(match.ExcludeResourceRules, excludes)
	})
}

// meeting returns the requests for which no match condition is sure to be false.
func (s policyScope) meeting(conditions []admissionregistrationv1.MatchCondition) policyScope {
	for _, condition := range conditions {
		if len(s) == 0 {
			break
		}
		program, err := compileCondition(condition.Expression)
		if err != nil {
			continue
		}
		s = slices.DeleteFunc(slices.Clone(s), func(request admission.Attributes) bool {
			result, _, _ := program.Eval(variablesOf(request))
			return result == types.False
		})
	}
	return s
}

var conditionEnv = sync.OnceValue(func() *cel.Env {
	return environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).StoredExpressionsEnv()
})

// compileCondition checks no types, so that a variable which is not given is an error only where it is read.
func compileCondition(expression string) (cel.Program, error) {
	syntax, issues := conditionEnv().Parse(expression)
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	return conditionEnv().Program(syntax, cel.CostLimit(celconfig.PerCallLimit))
}

// variablesOf gives, by their dotted names, the values that all requests like this one have. Reading anything
// else is an error, and CEL makes an expression with an error false only if it is false whatever that value is.
func variablesOf(request admission.Attributes) map[string]any {
	sent, resource := request.GetKind(), request.GetResource()
	variables := map[string]any{
		"request.operation":  string(request.GetOperation()),
		"request.kind.group": sent.Group, "request.requestKind.group": sent.Group,
		"request.kind.kind": sent.Kind, "request.requestKind.kind": sent.Kind,
		"request.resource.group": resource.Group, "request.requestResource.group": resource.Group,
		"request.resource.resource": resource.Resource, "request.requestResource.resource": resource.Resource,
	}
	for name, absentAt := range map[string]admission.Operation{"object": admission.Delete, "oldObject": admission.Create} {
		if request.GetOperation() == absentAt {
			variables[name] = types.NullValue
		} else {
			variables[name+".kind"] = sent.Kind
		}
	}
	return variables
}
