package aggregation

import (
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/kind"
)

var queues = &kind.Catalog{Name: "strata", Kinds: []*kind.Kind{{
	Group: "example.com", Name: "Queue", Plural: "queues",
	Versions: []kind.Version{{Name: "v1", HasStatus: true, Scale: &kind.Scale{}}, {Name: "v1alpha1"}},
}}}

func TestAConditionRulesAPolicyOutOnlyIfItIsAlwaysFalse(t *testing.T) {
	for expression, concerns := range map[string]bool{
		`request.kind.kind == 'Pod'`:                                           false,
		`request.kind.group == '' && params.spec.enabled`:                      false,
		`params.spec.enabled && request.resource.resource in ['pods', 'jobs']`: false,
		`['Pod', 'Job'].exists(k, k == request.kind.kind)`:                     false,
		`object != null && object.kind == 'Pod'`:                               false,
		`request.operation == 'CONNECT'`:                                       false,
		`request.kind.kind == 'Queue'`:                                         true,
		`request.kind.kind == 'Scale'`:                                         true,
		`request.kind.kind == 'Pod' || params.spec.all`:                        true,
		`request.kind.version == 'v2'`:                                         true,
		`request.kind.kind in params.spec.kinds`:                               true,
		`request.kind in [{'group': 'example.com'}]`:                           true,
		`has(request.subResource)`:                                             true,
		`object != null && has(object.spec.containers)`:                        true,
		`object != null && object.?spec.?replicas.orValue(0) > 3`:              true,
		`request.?namespace.orValue('') == 'prod'`:                             true,
		`object == null`:                                                       true,
		`authorizer.group('').resource('pods').check('get').allowed()`:         true,
		`not CEL (`: true,
	} {
		requests := newPolicyScope(queues).meeting([]admissionregistrationv1.MatchCondition{{Expression: "params.spec.other"}, {Expression: expression}})
		if got := len(requests) > 0; got != concerns {
			t.Errorf("%s: the policy concerns the server: %v, want %v", expression, got, concerns)
		}
	}
}

func TestRulesRuleAPolicyOut(t *testing.T) {
	const all = `{apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], operations: ["*"]`
	for match, concerns := range map[string]bool{
		`resourceRules: [` + all + `}]`:                                                                                        true,
		`resourceRules: [` + all + `, scope: Cluster}]`:                                                                        false,
		`resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], resources: [pods], operations: ["*"]}]`:                        false,
		`resourceRules: [{apiGroups: [example.com], apiVersions: [v2], resources: [queues/scale], operations: [UPDATE]}]`:      true,
		`excludeResourceRules: [{apiGroups: [example.com], apiVersions: ["*"], resources: ["*/*"], operations: ["*"]}]`:        false,
		`excludeResourceRules: [{apiGroups: [example.com], apiVersions: ["*"], resources: [queues/scale], operations: ["*"]}]`: true,
		`excludeResourceRules: [` + all + `, resourceNames: [one]}]`:                                                           true,
	} {
		var rules admissionregistrationv1.MatchResources
		if err := yaml.UnmarshalStrict([]byte(match), &rules); err != nil {
			t.Fatal(err)
		}
		if got := len(newPolicyScope(queues).within(&rules)) > 0; got != concerns {
			t.Errorf("%s: the policy concerns the server: %v, want %v", match, got, concerns)
		}
	}
}

// After an adoption the webhook may still be installed, or its configurations may be left behind.
func TestTheServerCallsEveryWebhookButItsOwn(t *testing.T) {
	for name, want := range map[string]int{"strata-webhook.queues.example.com": 0, "strata-webhook": 1, "strata-webhook.others.example.com": 1} {
		mutating := &admissionregistrationv1.MutatingWebhookConfiguration{Webhooks: make([]admissionregistrationv1.MutatingWebhook, 1)}
		validating := &admissionregistrationv1.ValidatingWebhookConfiguration{Webhooks: make([]admissionregistrationv1.ValidatingWebhook, 1)}
		mutating.Name, validating.Name = name, name
		for _, configuration := range []any{mutating, validating} {
			if _, err := trimUnrelatedAdmission(queues)(configuration); err != nil {
				t.Fatal(err)
			}
		}
		if len(mutating.Webhooks) != want || len(validating.Webhooks) != want {
			t.Errorf("%s keeps %d mutating and %d validating webhooks, want %d of each", name, len(mutating.Webhooks), len(validating.Webhooks), want)
		}
	}
}
