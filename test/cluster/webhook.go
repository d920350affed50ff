package cluster

import (
	"context"
	"fmt"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Connected returns nil once the host calls an installed webhook to convert and admit the objects of each of its CRDs that exists.
func (in *Installation) Connected(ctx context.Context) error {
	crds, err := apiextensions.NewForConfig(in.host.Config)
	if err != nil {
		return err
	}
	configurations, err := in.host.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().List(ctx, metav1.ListOptions{LabelSelector: "strata.dev/installation=" + in.Namespace})
	if err != nil {
		return err
	}
	for _, configuration := range configurations.Items {
		if !slices.ContainsFunc(configuration.Webhooks, func(w admissionregistrationv1.ValidatingWebhook) bool { return len(w.Rules) > 0 }) {
			return fmt.Errorf("%s admits nothing yet", configuration.Name)
		}
		if slices.ContainsFunc(configuration.Webhooks[0].MatchConditions, func(c admissionregistrationv1.MatchCondition) bool { return c.Name == "has-carriers" }) {
			return fmt.Errorf("%s admits only objects with carriers yet", configuration.Name)
		}
		crd, err := crds.CustomResourceDefinitions().Get(ctx, configuration.Name[len(in.Name+"."):], metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return err
		}
		if hook := crd.Spec.Conversion.Webhook; hook == nil || !slices.Equal(hook.ClientConfig.CABundle, configuration.Webhooks[0].ClientConfig.CABundle) {
			return fmt.Errorf("%s does not have the webhook's conversion yet", crd.Name)
		}
	}
	return nil
}

// Drain takes a replica out of the Service and stops it, as the deletion of its pod does.
func (s *Server) Drain() error {
	s.installation.balancer.remove(s.Address)
	return s.Stop()
}
