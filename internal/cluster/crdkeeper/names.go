package crdkeeper

import (
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/strata/strata/internal/kind"
)

const (
	// ReleaseAnnotation, with the value "off", leaves a CRD's conversion to its user.
	ReleaseAnnotation = "strata.dev/webhook"

	nameLabel         = "app.kubernetes.io/name"
	installationLabel = "strata.dev/installation"
)

// Name names the objects of a program's webhook, which differ from those of its server so that both
// can run during an adoption. It is also the webhook's field manager.
func Name(program string) string { return program + "-webhook" }

// ServingSecret names the Secret with the webhook's CA and serving certificate.
func ServingSecret(program string) string { return Name(program) + "-serving-cert" }

// ConfigurationName names the two webhook configurations and the admission policy of one CRD. Each CRD
// has its own, so that replicas with different sets of kinds can run side by side during a rollout.
func ConfigurationName(program, crd string) string { return Name(program) + "." + crd }

// StartupPolicyName names the admission policy that protects one CRD's carriers until the webhook has written its configurations.
func StartupPolicyName(program, crd string) string { return Name(program) + "-startup." + crd }

// clusterRoleName follows the rule of the manifests' templates.
func clusterRoleName(program, namespace string) string {
	if namespace == Name(program)+"-system" {
		return Name(program)
	}
	return Name(program) + "." + namespace
}

// CRDNames returns the names of the CRDs of a catalog's kinds.
func CRDNames(catalog *kind.Catalog) (names []string) {
	for _, k := range catalog.Kinds {
		names = append(names, k.GroupResource().String())
	}
	return names
}

// ClusterRules returns the rules of the shipped ClusterRole, but for the one that lets the webhook get that role.
func ClusterRules(catalog *kind.Catalog) []rbacv1.PolicyRule {
	var configurations []string
	for _, crd := range CRDNames(catalog) {
		configurations = append(configurations, ConfigurationName(catalog.Name, crd))
	}
	rules := []rbacv1.PolicyRule{{
		Verbs:         []string{"get", "list", "watch", "patch"},
		APIGroups:     []string{apiextensionsv1.GroupName},
		Resources:     []string{crdResource},
		ResourceNames: CRDNames(catalog),
	}, {
		// RBAC can limit "create" to some names because these are made by server-side apply.
		Verbs:         []string{"get", "list", "watch", "create", "patch"},
		APIGroups:     []string{admissionregistrationv1.GroupName},
		Resources:     []string{mutatingResource, validatingResource},
		ResourceNames: configurations,
	}}
	for _, k := range catalog.Kinds {
		// The review of a write to /scale does not have the object, so the webhook reads it.
		if slices.Contains(k.Subresources(), kind.ScaleSubresource) {
			rules = append(rules, rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{k.Group}, Resources: []string{k.Plural}})
		}
	}
	return rules
}
