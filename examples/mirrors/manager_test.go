//go:build e2e

package main

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/strata/strata/pkg/crd"
	"github.com/strata/strata/test/cluster"
)

func TestTheManagersWebhookBesideARealCRD(t *testing.T) {
	log.SetLogger(logr.Discard())
	ctx, certificates := t.Context(), t.TempDir()
	host, err := cluster.Start(ctx, cluster.Options{Dir: t.TempDir()})
	must(t, err)
	t.Cleanup(host.Stop)
	must(t, host.CA.IssueFiles(filepath.Join(certificates, "tls"), "localhost"))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	address := listener.Addr().(*net.TCPAddr)
	must(t, listener.Close())

	m, err := newManager(ctx, host.Config, manager.Options{
		Metrics:       metrics.Options{BindAddress: "0"},
		WebhookServer: webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: address.Port, CertDir: certificates}),
	})
	must(t, err)
	stopped := make(chan error, 1)
	go func() { stopped <- m.Start(ctx) }()
	t.Cleanup(func() { must(t, <-stopped) })
	must(t, cluster.Eventually(ctx, cluster.Listens(address.String())))

	configure(t, host, admissionregistrationv1.WebhookClientConfig{URL: new("https://" + address.String()), CABundle: host.CA.PEM})
	takeTurns(t, host.Config)
}

// configure installs the CRD and the two webhook configurations, as the project's manifests would.
func configure(t *testing.T, host *cluster.Host, server admissionregistrationv1.WebhookClientConfig) {
	ctx, name, options := t.Context(), metav1.ObjectMeta{Name: "mirrors"}, metav1.CreateOptions{}
	hook, err := crd.NewWebhook(ctx, nil, api.Resources)
	must(t, err)
	c, admission := hook.Configuration(server), host.Client.AdmissionregistrationV1()
	_, err = admission.ValidatingWebhookConfigurations().Create(ctx, &admissionregistrationv1.ValidatingWebhookConfiguration{ObjectMeta: name, Webhooks: c.Validating}, options)
	must(t, err)
	_, err = admission.MutatingWebhookConfigurations().Create(ctx, &admissionregistrationv1.MutatingWebhookConfiguration{ObjectMeta: name, Webhooks: c.Mutating}, options)
	must(t, err)

	text, err := files.ReadFile("crds/mirrors.yaml")
	must(t, err)
	var definition apiextensionsv1.CustomResourceDefinition
	must(t, yaml.Unmarshal(text, &definition))
	definition.Spec.Conversion = c.Conversion
	_, err = apiextensions.NewForConfigOrDie(host.Config).CustomResourceDefinitions().Create(ctx, &definition, options)
	must(t, err)

	const forged = `{"apiVersion":"git.example.com/v1","kind":"Mirror","metadata":{"name":"probe","annotations":{"git.example.com/carried-spec":"forged"}}}`
	must(t, cluster.Eventually(ctx, func(ctx context.Context) error {
		_, err := host.Kubectl().WithStdin(forged).Run(ctx, "create", "--dry-run=server", "--validate=false", "-f", "-")
		if err == nil || !strings.Contains(err.Error(), "carried-spec cannot be read") {
			return fmt.Errorf("admission is not in force: %w", err)
		}
		return nil
	}))
}
