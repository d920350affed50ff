package aggregation

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission/plugin/namespace/lifecycle"
	mutatingpolicy "k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	validatingpolicy "k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/admission/plugin/resourcequota"
	mutatingwebhook "k8s.io/apiserver/pkg/admission/plugin/webhook/mutating"
	validatingwebhook "k8s.io/apiserver/pkg/admission/plugin/webhook/validating"
	"k8s.io/client-go/kubernetes"

	"github.com/strata/strata/internal/kind"
)

const (
	admissionGroup   = "admissionregistration.k8s.io"
	flowControlGroup = "flowcontrol.apiserver.k8s.io"

	// The parts of a server, other than admission plugins, that use the host.
	partAuthentication = "authentication"
	partAuthorization  = "authorization"
	partFairness       = "PriorityAndFairness"
	partRegistration   = "registration"
	// partProbes is not checked at start-up, as only a group with CRDs needs it.
	partProbes = "probes"
	// partOptional is not checked either: the server says so when it misses such a rule.
	partOptional = "optional"
)

// need is one rule that one part of a server relies on.
type need struct {
	part string
	// namespace is empty for a rule that must hold across the cluster.
	namespace string
	rule      rbacv1.PolicyRule
}

func rule(verbs, group, resources string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: strings.Fields(verbs), APIGroups: []string{group}, Resources: strings.Fields(resources), ResourceNames: names}
}

// clusterNeeds is the one source of the shipped ClusterRole and of the check at start-up.
func clusterNeeds(catalog *kind.Catalog) []need {
	var apiServices, probes, crds []string
	for _, k := range catalog.Kinds {
		crds = append(crds, k.GroupResource().String())
	}
	for _, group := range catalog.Groups() {
		probes = append(probes, apiServiceName(Probe(group)), apiServiceName(OpenAPIProbe(group)))
		for _, gv := range catalog.GroupVersions(group) {
			apiServices = append(apiServices, apiServiceName(gv))
		}
	}
	return []need{
		{part: partAuthentication, rule: rule("create", "authentication.k8s.io", "tokenreviews")},
		{part: partAuthorization, rule: rule("create", "authorization.k8s.io", "subjectaccessreviews")},
		{part: lifecycle.PluginName, rule: rule("get list watch", "", "namespaces")},
		{part: resourcequota.PluginName, rule: rule("list watch", "", "resourcequotas")},
		{part: resourcequota.PluginName, rule: rule("update", "", "resourcequotas/status")},
		{part: mutatingwebhook.PluginName, rule: rule("list watch", admissionGroup, "mutatingwebhookconfigurations")},
		{part: validatingwebhook.PluginName, rule: rule("list watch", admissionGroup, "validatingwebhookconfigurations")},
		{part: mutatingpolicy.PluginName, rule: rule("list watch", admissionGroup, "mutatingadmissionpolicies mutatingadmissionpolicybindings")},
		{part: validatingpolicy.PluginName, rule: rule("list watch", admissionGroup, "validatingadmissionpolicies validatingadmissionpolicybindings")},
		// Gatekeeper's admission policies match every kind, and have its constraints as their parameters.
		{part: partOptional, rule: rule("get list watch", "constraints.gatekeeper.sh", "*")},
		{part: partFairness, rule: rule("list watch", flowControlGroup, "flowschemas prioritylevelconfigurations")},
		{part: partFairness, rule: rule("patch", flowControlGroup, "flowschemas/status")},
		{part: partRegistration, rule: rule("list", "apiregistration.k8s.io", "apiservices")},
		// RBAC can limit "create" to some names because these are made by server-side apply.
		{part: partRegistration, rule: rule("create patch update delete", "apiregistration.k8s.io", "apiservices", apiServices...)},
		{part: partProbes, rule: rule("create patch update delete", "apiregistration.k8s.io", "apiservices", probes...)},
		{part: partProbes, rule: rule("get patch", "apiextensions.k8s.io", "customresourcedefinitions", crds...)},
	}
}

// ClusterRoleName names the shipped ClusterRole of the installation in a
// namespace. The templates of the manifests follow the same rule.
func ClusterRoleName(catalog *kind.Catalog, namespace string) string {
	if namespace == catalog.Name+"-system" {
		return catalog.Name
	}
	return catalog.Name + "." + namespace
}

// ClusterRules returns the rules of the shipped ClusterRole, but for the one that lets a server get that role.
func ClusterRules(catalog *kind.Catalog) []rbacv1.PolicyRule {
	var rules []rbacv1.PolicyRule
	for _, n := range clusterNeeds(catalog) {
		rules = append(rules, n.rule)
	}
	return rules
}

// ServingSecret names the Secret that holds a binary's CA and serving certificate.
func ServingSecret(catalog *kind.Catalog) string { return catalog.Name + "-serving-cert" }

// missingPermissions asks the host about each need, and describes those that it denies.
func missingPermissions(ctx context.Context, client kubernetes.Interface, needs []need) ([]string, error) {
	var missing []string
	for _, n := range needs {
		names := n.rule.ResourceNames
		if len(names) == 0 {
			names = []string{""}
		}
		for _, path := range n.rule.Resources {
			resource, subresource, _ := strings.Cut(path, "/")
			for _, name := range names {
				target := authorizationv1.ResourceAttributes{Namespace: n.namespace, Group: n.rule.APIGroups[0], Resource: resource, Subresource: subresource, Name: name}
				verbs, err := deniedVerbs(ctx, client, target, n.rule.Verbs)
				if err != nil {
					return nil, err
				}
				if len(verbs) > 0 {
					missing = append(missing, strings.Join(verbs, ", ")+" "+describe(target))
				}
			}
		}
	}
	return slices.Compact(missing), nil
}

func deniedVerbs(ctx context.Context, client kubernetes.Interface, target authorizationv1.ResourceAttributes, verbs []string) ([]string, error) {
	var denied []string
	for _, target.Verb = range verbs {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &target}}
		review, err := client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		if err != nil {
			return nil, err
		}
		if !review.Status.Allowed {
			denied = append(denied, target.Verb)
		}
	}
	return denied, nil
}

func describe(target authorizationv1.ResourceAttributes) string {
	text := schema.GroupResource{Group: target.Group, Resource: target.Resource}.String()
	if target.Subresource != "" {
		text += "/" + target.Subresource
	}
	if target.Name != "" {
		text += fmt.Sprintf(" %q", target.Name)
	}
	if target.Namespace != "" {
		text += " in namespace " + target.Namespace
	}
	return text
}
