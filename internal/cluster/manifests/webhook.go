package manifests

import (
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/cluster/certsecret"
	"github.com/strata/strata/internal/cluster/crdkeeper"
	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/kind"
)

// webhookPlan is the part of a plan that only the webhook has.
type webhookPlan struct {
	CRDs []keptCRD
	// ConfigurationPrefix, followed by the name of a CRD, names that CRD's webhook configurations and policy.
	ConfigurationPrefix           string
	ReleaseAnnotation, RawVersion string
}

type keptCRD struct {
	Name, Group, Plural, StartupPolicy string
	// Carriers are the keys of the annotations that hold hidden fields.
	Carriers []string
}

// DefaultWebhookNamespace differs from the server's, so that each can be uninstalled without the other.
func DefaultWebhookNamespace(program string) string { return crdkeeper.Name(program) + "-system" }

// forWebhook turns the part of a plan that both have into the webhook's.
func (p plan) forWebhook(catalog *kind.Catalog) plan {
	p.Command, p.Component = "webhook", "webhook"
	p.ServingSecret = crdkeeper.ServingSecret(catalog.Name)
	p.ServingRules = []rbacv1.PolicyRule{certsecret.Rule(p.ServingSecret), crdkeeper.RolloutRule(catalog.Name)}
	p.ClusterRules = crdkeeper.ClusterRules(catalog)
	p.Webhook = &webhookPlan{
		ConfigurationPrefix: crdkeeper.ConfigurationName(catalog.Name, ""),
		ReleaseAnnotation:   crdkeeper.ReleaseAnnotation,
		RawVersion:          oldcrds.RawVersion,
	}
	for _, k := range catalog.Kinds {
		name := k.GroupResource().String()
		p.Webhook.CRDs = append(p.Webhook.CRDs, keptCRD{
			Name: name, Group: k.Group, Plural: k.Plural, StartupPolicy: crdkeeper.StartupPolicyName(catalog.Name, name), Carriers: carrier.Keys(k.Group),
		})
	}
	return p
}
