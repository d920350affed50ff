package crdkeeper

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/strata/strata/internal/webhook"
)

// conversion returns the spec.conversion that leads to the webhook, with every default filled in.
func (k *Keeper) conversion(caBundle []byte) *apiextensionsv1.CustomResourceConversion {
	return &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook: &apiextensionsv1.WebhookConversion{
			ConversionReviewVersions: []string{"v1"},
			ClientConfig: &apiextensionsv1.WebhookClientConfig{
				Service:  &apiextensionsv1.ServiceReference{Namespace: k.Namespace, Name: k.Service, Port: &k.Port, Path: new(webhook.ConvertPath)},
				CABundle: caBundle,
			},
		},
	}
}

// converts reports whether a CRD's conversion leads to the webhook's Service, whatever CA it trusts.
func (k *Keeper) converts(c *crd) bool {
	hook := c.Spec.Conversion.Webhook
	return hook != nil && equality.Semantic.DeepEqual(hook.ClientConfig.Service, k.conversion(nil).Webhook.ClientConfig.Service)
}

// admitsAll reports whether all objects of a CRD go through admission. A nil CRD has
// yet to arrive, and gets the conversion as it is created.
func (k *Keeper) admitsAll(c *crd) bool { return c == nil || k.converts(c) }

func isReleased(c *crd) bool { return c.Annotations[ReleaseAnnotation] == "off" }

// versionsAtRisk returns the versions at which a write could lose a field because the CRD has no conversion.
// Nothing is pruned if all versions have one schema, or if the write is at the only version that is stored.
// The shipped admission policy applies the same rule while the webhook does not run yet.
func versionsAtRisk(c *crd) (names []string) {
	if c == nil || isReleased(c) || c.Spec.Conversion.Strategy != apiextensionsv1.NoneConverter {
		return nil
	}
	versions := c.Spec.Versions
	if !slices.ContainsFunc(versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return !equality.Semantic.DeepEqual(v.Schema, versions[0].Schema)
	}) {
		return nil
	}
	for _, v := range versions {
		if !slices.Equal(c.Status.StoredVersions, []string{v.Name}) {
			names = append(names, v.Name)
		}
	}
	return names
}
