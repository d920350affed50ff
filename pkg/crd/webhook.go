package crd

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/webhook"
	"github.com/strata/strata/pkg/registry"
)

// WebhookPath is where a [Webhook] must be mounted. It serves paths beneath it.
const WebhookPath = "/strata/"

// Webhook is the conversion and admission of CRDs that stay in a cluster. It is what
// "strata webhook" serves, for an operator that has a webhook server and a certificate already.
//
//	hook, err := crd.NewWebhook(ctx, manager.GetConfig(), crd.Resources(files, step))
//	manager.GetWebhookServer().Register(crd.WebhookPath, hook)
type Webhook struct {
	handler *webhook.Handler
	kinds   []*kind.Kind
}

// NewWebhook returns the webhook for what [Resources] returns, or the mistakes in its files.
//
// It follows the cluster's CRDs until ctx ends, which takes the rights to get, list and watch
// them by name, and it gets the objects of a kind that has /scale. config may be nil, in a test
// or to print the configuration. The files are then taken to be the CRDs, and /scale is not checked.
func NewWebhook(ctx context.Context, config *rest.Config, resources []registry.Resource) (*Webhook, error) {
	declarations := make([]kind.Declaration, len(resources))
	for i, resource := range resources {
		declarations[i] = resource
	}
	catalog, err := kind.NewCatalog("strata", nil, nil, declarations)
	if err != nil {
		return nil, err
	}
	var options webhook.Options
	if config != nil {
		if options, err = connect(ctx, config, catalog); err != nil {
			return nil, err
		}
	}
	handler, err := webhook.New(catalog.Kinds, options)
	if err != nil {
		return nil, err
	}
	return &Webhook{handler: handler, kinds: catalog.Kinds}, nil
}

func connect(ctx context.Context, config *rest.Config, catalog *kind.Catalog) (webhook.Options, error) {
	// Each read answers a write that kube-apiserver has admitted, so a limit here would only time that write out.
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter = -1, nil
	clock := &webhook.ClusterClock{}
	config.Wrap(clock.Follow)
	crds, crdsErr := apiextensionsclient.NewForConfig(config)
	objects, objectsErr := dynamic.NewForConfig(config)
	if err := cmp.Or(crdsErr, objectsErr); err != nil {
		return webhook.Options{}, err
	}
	live, err := webhook.WatchCRDs(ctx, crds, catalog)
	return webhook.Options{LiveCRD: live.Get, Objects: objects, Clock: clock}, err
}

// ServeHTTP answers ConversionReviews and AdmissionReviews.
func (w *Webhook) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	w.handler.ServeHTTP(response, request)
}

// WebhookConfiguration is what makes a cluster call a [Webhook]. It needs all three parts.
type WebhookConfiguration struct {
	// Conversion is the spec.conversion of each CRD.
	Conversion *apiextensionsv1.CustomResourceConversion
	// Mutating and Validating are the webhooks of one configuration each.
	Mutating   []admissionregistrationv1.MutatingWebhook
	Validating []admissionregistrationv1.ValidatingWebhook
}

// Configuration returns it for the server at a Service or a URL, given without a path.
func (w *Webhook) Configuration(server admissionregistrationv1.WebhookClientConfig) WebhookConfiguration {
	at := func(path string) admissionregistrationv1.WebhookClientConfig {
		address := *server.DeepCopy()
		if address.Service != nil {
			address.Service.Path = &path
		}
		if address.URL != nil {
			address.URL = new(strings.TrimSuffix(*address.URL, "/") + path)
		}
		return address
	}
	converter := at(webhook.ConvertPath)
	c := WebhookConfiguration{Conversion: &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook: &apiextensionsv1.WebhookConversion{
			ConversionReviewVersions: []string{"v1"},
			ClientConfig: &apiextensionsv1.WebhookClientConfig{
				URL: converter.URL, Service: (*apiextensionsv1.ServiceReference)(converter.Service), CABundle: converter.CABundle,
			},
		},
	}}
	for _, k := range w.kinds {
		c.Mutating, c.Validating = append(c.Mutating, webhook.Mutating(k, at)), append(c.Validating, webhook.Validating(k, at))
	}
	return c
}
