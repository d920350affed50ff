package webhook

import (
	"fmt"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/kind"
)

const admissionTimeoutSeconds = 10

// Address says how kube-apiserver reaches one of the Handler's paths.
type Address = func(path string) admissionregistrationv1.WebhookClientConfig

// Mutating returns the mutating webhook that a kind needs, with every default spelled out.
func Mutating(k *kind.Kind, at Address) admissionregistrationv1.MutatingWebhook {
	return admissionregistrationv1.MutatingWebhook{
		Name:                    "restore." + k.GroupResource().String(),
		ClientConfig:            at(MutatePath),
		Rules:                   []admissionregistrationv1.RuleWithOperations{writesTo(k, kind.StatusSubresource)},
		FailurePolicy:           new(admissionregistrationv1.Fail),
		MatchPolicy:             new(admissionregistrationv1.Equivalent),
		NamespaceSelector:       &metav1.LabelSelector{},
		ObjectSelector:          &metav1.LabelSelector{},
		SideEffects:             new(admissionregistrationv1.SideEffectClassNone),
		TimeoutSeconds:          new(int32(admissionTimeoutSeconds)),
		AdmissionReviewVersions: []string{"v1"},
		ReinvocationPolicy:      new(admissionregistrationv1.IfNeededReinvocationPolicy),
	}
}

// Validating returns the validating webhook that a kind needs, with every default spelled out.
// It is called only for the writes that may have hidden fields to lose.
func Validating(k *kind.Kind, at Address) admissionregistrationv1.ValidatingWebhook {
	rule := writesTo(k, kind.StatusSubresource, kind.ScaleSubresource)
	rule.Operations = append(rule.Operations, admissionregistrationv1.Delete)
	marks := append(carrier.Keys(k.Group), IncompleteKey(k.Group))
	condition := fmt.Sprintf("request.operation == 'DELETE' ? (%s) : (request.?subResource.orValue('') == 'scale' || %s || %s)",
		hasAnnotation("oldObject", []string{IncompleteKey(k.Group)}), hasAnnotation("object", marks), hasAnnotation("oldObject", marks))
	return admissionregistrationv1.ValidatingWebhook{
		Name:                    "check." + k.GroupResource().String(),
		ClientConfig:            at(ValidatePath),
		Rules:                   []admissionregistrationv1.RuleWithOperations{rule},
		FailurePolicy:           new(admissionregistrationv1.Fail),
		MatchPolicy:             new(admissionregistrationv1.Equivalent),
		NamespaceSelector:       &metav1.LabelSelector{},
		ObjectSelector:          &metav1.LabelSelector{},
		SideEffects:             new(admissionregistrationv1.SideEffectClassNone),
		TimeoutSeconds:          new(int32(admissionTimeoutSeconds)),
		AdmissionReviewVersions: []string{"v1"},
		MatchConditions:         []admissionregistrationv1.MatchCondition{{Name: "has-hidden-fields", Expression: condition}},
	}
}

// writesTo names every version, and subresources that the files may lack, as the CRD may be newer than they are.
func writesTo(k *kind.Kind, subresources ...string) admissionregistrationv1.RuleWithOperations {
	resources := []string{k.Plural}
	for _, name := range subresources {
		resources = append(resources, k.Plural+"/"+name)
	}
	return admissionregistrationv1.RuleWithOperations{
		Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create, admissionregistrationv1.Update},
		Rule:       admissionregistrationv1.Rule{APIGroups: []string{k.Group}, APIVersions: []string{"*"}, Resources: resources, Scope: new(admissionregistrationv1.AllScopes)},
	}
}

// hasAnnotation returns the CEL for whether an object, which may be null, has any of some annotations.
func hasAnnotation(object string, keys []string) string {
	var tests []string
	for _, key := range keys {
		tests = append(tests, fmt.Sprintf("'%s' in %s.metadata.annotations", key, object))
	}
	return fmt.Sprintf("%s != null && has(%[1]s.metadata.annotations) && (%s)", object, strings.Join(tests, " || "))
}
