package references

import (
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/ops/retire"
	"github.com/strata/strata/internal/support/printable"
)

const admissionGroup = admissionv1.GroupName

// eachAs visits a resource's objects as a type that has only the fields of
// interest, and so fits every version of several kinds.
func eachAs[T any](ctx context.Context, s *search, resource schema.GroupVersionResource, options metav1.ListOptions, visit func(metav1.Object, T)) error {
	return each(ctx, s.dynamic.Resource(resource).List, options, func(object *unstructured.Unstructured) error {
		var fields T
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &fields); err != nil {
			return err
		}
		visit(object, fields)
		return nil
	})
}

// admission is a webhook configuration, a policy or a policy's binding.
type admission struct {
	Webhooks []struct {
		Name  string             `json:"name"`
		Rules []admissionv1.Rule `json:"rules"`
	} `json:"webhooks"`
	Spec struct {
		ParamKind        pointer `json:"paramKind"`
		MatchConstraints match   `json:"matchConstraints"`
		MatchResources   match   `json:"matchResources"`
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

type definition struct {
	Spec struct {
		Versions []struct {
			Name   string `json:"name"`
			Served bool   `json:"served"`
		} `json:"versions"`
	} `json:"spec"`
}

// findOldCRD finds the CRD from which the kind was adopted. Once the version's
// APIService is gone, it would answer there with the objects of that day, unless it has been hidden.
func (s *search) findOldCRD(ctx context.Context, resource schema.GroupVersionResource) error {
	return eachAs(ctx, s, resource, metav1.ListOptions{FieldSelector: "metadata.name=" + s.kind.GroupResource().String()}, func(object metav1.Object, d definition) {
		for _, version := range d.Spec.Versions {
			if version.Name == s.gvk.Version && version.Served {
				s.found = append(s.found, retire.Reference{What: describe(resource, object) + " would serve its old objects at " + version.Name, Remedy: "set served: false on that version of it"})
			}
		}
	})
}

type autoscaler struct {
	Spec struct {
		ScaleTargetRef pointer `json:"scaleTargetRef"`
		TargetRef      pointer `json:"targetRef"`
		Metrics        []struct {
			Object struct {
				DescribedObject pointer `json:"describedObject"`
			} `json:"object"`
		} `json:"metrics"`
	} `json:"spec"`
}

func (s *search) findAutoscalers(ctx context.Context, resource schema.GroupVersionResource) error {
	return eachAs(ctx, s, resource, metav1.ListOptions{}, func(object metav1.Object, a autoscaler) {
		follow := func(verb, path string, p pointer) {
			s.follow(ctx, resource, object, describe(resource, object)+verb+printable.String(p.Kind+" "+p.Name), path, p)
		}
		follow(" scales ", "/spec/scaleTargetRef", a.Spec.ScaleTargetRef)
		follow(" scales ", "/spec/targetRef", a.Spec.TargetRef)
		for i, metric := range a.Spec.Metrics {
			follow(" measures ", fmt.Sprintf("/spec/metrics/%d/object/describedObject", i), metric.Object.DescribedObject)
		}
	})
}
