package crd_test

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/strata/strata/pkg/crd"
)

func TestAWebhookIsConfiguredBeneathItsPath(t *testing.T) {
	hook, err := crd.NewWebhook(t.Context(), nil, crd.Resources(os.DirFS("../../artifacts/examples/crd")))
	if err != nil {
		t.Fatal(err)
	}
	service := &admissionregistrationv1.ServiceReference{Namespace: "system", Name: "operator"}
	c := hook.Configuration(admissionregistrationv1.WebhookClientConfig{Service: service})
	paths := map[string]bool{}
	for _, path := range []*string{c.Conversion.Webhook.ClientConfig.Service.Path, c.Mutating[0].ClientConfig.Service.Path, c.Validating[0].ClientConfig.Service.Path} {
		paths[*path] = true
		if !strings.HasPrefix(*path, crd.WebhookPath) {
			t.Errorf("%s is not beneath %s", *path, crd.WebhookPath)
		}
	}
	if len(paths) != 3 || service.Path != nil {
		t.Errorf("the paths are %v, and the caller's Service has the path %v", paths, service.Path)
	}
}

func TestAWebhookReportsTheMistakesOfItsFiles(t *testing.T) {
	files := fstest.MapFS{"crd.yaml": {Data: []byte("apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: bad}\n")}}
	if _, err := crd.NewWebhook(t.Context(), nil, crd.Resources(files)); err == nil || !strings.Contains(err.Error(), "crd.yaml") {
		t.Errorf("got %v, want an error that names the file", err)
	}
}
