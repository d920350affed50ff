package crdkeeper

import (
	"fmt"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/webhook"
)

const holdWebhook = "hold.webhook.strata.dev"

// removesFinalizer matches a write that takes a finalizer from a terminating object, and leaves its content and carriers
// as they are. That needs no admission, so objects and their namespaces can finish terminating while no replica runs.
const removesFinalizer = "request.operation == 'UPDATE' && has(oldObject.metadata.deletionTimestamp) && " +
	"size(object.metadata.?finalizers.orValue([])) < size(oldObject.metadata.?finalizers.orValue([])) && " +
	"object.metadata.?annotations == oldObject.metadata.?annotations && object.metadata.?labels == oldObject.metadata.?labels && " +
	"size(object) == size(oldObject) && object.all(key, key == 'metadata' || key in oldObject && object[key] == oldObject[key])"

type (
	rule      = admissionregistrationv1.RuleWithOperations
	condition = admissionregistrationv1.MatchCondition
)

func (r *resource) configurationName() string { return ConfigurationName(r.Catalog.Name, r.name) }

// webhooks returns the entries of the two configurations of a CRD, which is nil if the cluster lacks it.
// An entry that is switched off has no rules.
func (r *resource) webhooks(caBundle []byte, live *crd) ([]admissionregistrationv1.MutatingWebhook, []admissionregistrationv1.ValidatingWebhook) {
	at := func(path string) admissionregistrationv1.WebhookClientConfig {
		service := &admissionregistrationv1.ServiceReference{Namespace: r.Namespace, Name: r.Service, Port: &r.Port, Path: &path}
		return admissionregistrationv1.WebhookClientConfig{Service: service, CABundle: caBundle}
	}
	own := func(name, path string, conditions ...condition) admissionregistrationv1.MutatingWebhook {
		return admissionregistrationv1.MutatingWebhook{
			Name: name, ClientConfig: at(path), MatchConditions: conditions,
			AdmissionReviewVersions: []string{"v1"},
			SideEffects:             new(admissionregistrationv1.SideEffectClassNone),
			MatchPolicy:             new(admissionregistrationv1.Exact),
			// Another webhook may undo what this one did.
			ReinvocationPolicy: new(admissionregistrationv1.IfNeededReinvocationPolicy),
		}
	}
	keep := own("conversion.webhook.strata.dev", CRDPath, r.conversionChanges()...)
	keep.Rules = writesTo(apiextensionsv1.GroupName, []string{"v1"}, crdResource)
	keep.Rules[0].Operations = []admissionregistrationv1.OperationType{admissionregistrationv1.Update}
	// A new CRD has no objects to lose, so it may arrive while no replica runs. It may be part of the release that brings them back.
	create := own("creation.webhook.strata.dev", CRDPath, r.conversionChanges()...)
	create.Rules, create.FailurePolicy = writesTo(apiextensionsv1.GroupName, []string{"v1"}, crdResource), new(admissionregistrationv1.Ignore)
	create.Rules[0].Operations = []admissionregistrationv1.OperationType{admissionregistrationv1.Create}
	hold := own(holdWebhook, HoldPath)
	if held := versionsAtRisk(live); len(held) > 0 {
		hold.Rules = writesTo(r.kind.Group, held, r.kind.Plural, r.kind.Plural+"/status", r.kind.Plural+"/scale")
	}

	mutate, validate := webhook.Mutating(r.kind, at), webhook.Validating(r.kind, at)
	conditions := []condition{
		{Name: "not-a-finalizer-removal", Expression: "!(" + removesFinalizer + ")"},
		{Name: "not-an-adoption", Expression: fmt.Sprintf("request.requestResource.version != '%s'", oldcrds.RawVersion)},
	}
	switch {
	case r.admitsAll(live):
	case isReleased(live):
		mutate.Rules, validate.Rules = nil, nil
	default:
		// Carriers appear at the moment when the conversion switches, and must be protected from then on.
		conditions = append(conditions, condition{Name: "has-carriers", Expression: fmt.Sprintf(
			"oldObject != null && ['%s'].exists(key, oldObject.metadata.?annotations[?key].hasValue())", strings.Join(carrier.Keys(r.kind.Group), "', '"))})
	}
	mutate.MatchConditions, validate.MatchConditions = append(mutate.MatchConditions, conditions...), append(validate.MatchConditions, conditions...)
	return []admissionregistrationv1.MutatingWebhook{keep, hold, mutate, create}, []admissionregistrationv1.ValidatingWebhook{validate}
}

// conversionChanges selects the writes to the CRD that need a review. All others pass while the webhook is
// down, so a release that applies the CRD again can also be the one that repairs the webhook.
func (r *resource) conversionChanges() []condition {
	return []condition{
		// The shipped policy that confines these configurations looks for this very text.
		{Name: "own-crd", Expression: fmt.Sprintf("object.metadata.name == '%s'", r.name)},
		{Name: "not-released", Expression: fmt.Sprintf("object.metadata.?annotations[?'%s'].orValue('') != 'off'", ReleaseAnnotation)},
		{Name: "not-an-adoption", Expression: fmt.Sprintf("!object.spec.versions.exists(v, v.name == '%s')", oldcrds.RawVersion)},
		{Name: "sets-the-conversion", Expression: fmt.Sprintf(
			"oldObject == null || object.spec.conversion != oldObject.spec.conversion || request.?options.?fieldManager.orValue('') == '%s'", Name(r.Catalog.Name))},
	}
}

func writesTo(group string, versions []string, resources ...string) []rule {
	return []rule{{
		Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create, admissionregistrationv1.Update},
		Rule:       admissionregistrationv1.Rule{APIGroups: []string{group}, APIVersions: versions, Resources: resources},
	}}
}

func isHolding(w admissionregistrationv1.MutatingWebhook) bool {
	return w.Name == holdWebhook && len(w.Rules) > 0
}
