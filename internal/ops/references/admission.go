package references

import (
	"context"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/ops/retire"
	"github.com/strata/strata/internal/support/printable"
)

const admissionGroup = admissionv1.GroupName

// admission is a webhook configuration, a policy or a policy's binding.
type admission struct {
	Webhooks []struct {
		Name  string             `json:"name"`
		Rules []admissionv1.Rule `json:"rules"`
	} `json:"webhooks"`
	Spec struct {
		ParamKind        objectReference `json:"paramKind"`
		MatchConstraints match           `json:"matchConstraints"`
		MatchResources   match           `json:"matchResources"`
	} `json:"spec"`
}

type match struct {
	ResourceRules        []admissionv1.Rule `json:"resourceRules"`
	ExcludeResourceRules []admissionv1.Rule `json:"excludeResourceRules"`
}

func (s *search) findAdmission(ctx context.Context, resource schema.GroupVersionResource) error {
	return eachAs(ctx, s, resource, metav1.ListOptions{}, func(object metav1.Object, a admission) {
		report := func(how string) {
			s.found = append(s.found, retire.Reference{What: describe(resource, object) + how, Remedy: "make it name and understand another version"})
		}
		for _, webhook := range a.Webhooks {
			if slices.ContainsFunc(webhook.Rules, s.isNamedByRule) {
				report(" matches " + s.gvk.Version + " in the webhook " + printable.String(webhook.Name))
			}
		}
		constraints, resources := a.Spec.MatchConstraints, a.Spec.MatchResources
		if slices.ContainsFunc(slices.Concat(constraints.ResourceRules, constraints.ExcludeResourceRules, resources.ResourceRules, resources.ExcludeResourceRules), s.isNamedByRule) {
			report(" matches " + s.gvk.Version)
		}
		if s.isNamedBy(a.Spec.ParamKind) {
			report(" takes its parameters at " + s.gvk.Version)
		}
	})
}

// isNamedByRule is false for a rule that takes every version.
func (s *search) isNamedByRule(rule admissionv1.Rule) bool {
	return slices.Contains(rule.APIVersions, s.gvk.Version) &&
		(slices.Contains(rule.APIGroups, s.gvk.Group) || slices.Contains(rule.APIGroups, "*")) &&
		slices.ContainsFunc(rule.Resources, func(path string) bool {
			resource, _, _ := strings.Cut(path, "/")
			return resource == s.kind.Plural || resource == "*"
		})
}
