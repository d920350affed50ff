package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/servertest/ports"
	"github.com/strata/strata/test/cluster"
)

// installCRD starts a peer that is a real CRD.
func (t *trial) installCRD(ctx context.Context) error {
	p, s := t.peer, t.settings
	p.stop = func() error { p.host.APIServer.Kill(); return nil }
	p.start = p.host.StartAPIServer
	if p.server == newestCRDServer {
		if err := p.startCRDServer(ctx); err != nil {
			return err
		}
	}
	crd := s.subject.crd.DeepCopy()
	switch p.webhook {
	case strataWebhook:
		return t.installStrataWebhook(ctx)
	case noWebhook:
		crd.Spec.Versions = slices.DeleteFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name != s.subject.version })
		crd.Spec.Versions[0].Storage = true
	default:
		if err := p.startWebhook(ctx, s); err != nil {
			return err
		}
		crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
			ConversionReviewVersions: []string{"v1"}, ClientConfig: &apiextensionsv1.WebhookClientConfig{URL: &p.webhookURL, CABundle: p.host.CA.PEM},
		}}
	}
	return createCRD(ctx, p.admin, crd)
}

// listenAs returns a free port, and the base name of certificate files for it.
func (p *peer) listenAs(name string) (port int, files string, err error) {
	if port, err = ports.Free(); err != nil {
		return 0, "", err
	}
	files = filepath.Join(p.host.Dir, name)
	return port, files, p.host.CA.IssueFiles(files, name)
}

func (p *peer) startWebhook(ctx context.Context, s settings) error {
	port, files, err := p.listenAs("webhook")
	if err != nil {
		return err
	}
	address := fmt.Sprint("127.0.0.1:", port)
	p.webhookURL = "https://" + address + "/convert"
	program, err := os.Executable()
	args := []string{webhookCommand, address, files}
	if p.webhook == controllerRuntimeWebhook {
		program, err = cluster.Program(ctx, "test/bench/peers/runtimewebhook")
		args = []string{fmt.Sprint("-port=", port), "-files=" + files}
	} else if !s.measuresPools() {
		args = append(args, s.subject.file)
	}
	if err != nil {
		return err
	}
	if p.extension, err = p.host.StartProcess("webhook", program, args...); err != nil {
		return err
	}
	return p.extension.WaitFor(ctx, cluster.Listens(address))
}

// startCRDServer runs it as Strata is run at its own port: on the host's etcd, and asking the host who may do what.
func (p *peer) startCRDServer(ctx context.Context) error {
	program, err := cluster.Program(ctx, "test/bench/peers/crdserver")
	if err != nil {
		return err
	}
	port, files, err := p.listenAs("crdserver")
	if err != nil {
		return err
	}
	p.admin = rest.CopyConfig(p.host.Config)
	p.admin.Host = fmt.Sprint("https://127.0.0.1:", port)
	probes, err := newClients(p.admin, 1)
	if err != nil {
		return err
	}
	p.stop = func() error { p.crdServer.Kill(); return nil }
	p.start = func(ctx context.Context) (err error) {
		kubeconfig := p.host.Kubeconfig
		if p.crdServer, err = p.host.StartProcess("crdserver", program,
			"--etcd-servers="+p.host.Etcd.URL, "--etcd-prefix=/crdserver",
			"--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port), "--tls-cert-file="+files+".crt", "--tls-private-key-file="+files+".key",
			"--kubeconfig="+kubeconfig, "--authentication-kubeconfig="+kubeconfig, "--authorization-kubeconfig="+kubeconfig,
			// The host is too old to serve these policies.
			"--disable-admission-plugins=MutatingAdmissionPolicy",
		); err != nil {
			return err
		}
		return p.crdServer.WaitFor(ctx, func(ctx context.Context) error {
			_, err := probes[0].send(ctx, call{method: http.MethodGet, path: "/readyz"})
			return err
		})
	}
	return p.start(ctx)
}

// creatable returns a CRD as a cluster takes it, also in a group under k8s.io.
func creatable(crd *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: "CustomResourceDefinition"},
		ObjectMeta: metav1.ObjectMeta{Name: crd.Name, Annotations: map[string]string{apiextensionsv1.KubeAPIApprovedAnnotation: "unapproved"}},
		Spec:       crd.Spec,
	}
}

func createCRD(ctx context.Context, config *rest.Config, crd *apiextensionsv1.CustomResourceDefinition) error {
	client, err := crdclient.NewForConfig(config)
	if err == nil {
		_, err = client.CustomResourceDefinitions().Create(ctx, creatable(crd), metav1.CreateOptions{})
	}
	return err
}

// installDefinitions returns those that kube-apiserver takes. An older one may refuse some.
func installDefinitions(ctx context.Context, host *cluster.Host, all []crdfiles.Definition) (served []crdfiles.Definition, err error) {
	for _, d := range all {
		switch err := createCRD(ctx, host.Config, d.CRD); {
		case apierrors.IsInvalid(err):
			log.Printf("kube-apiserver refuses %s: %.200v", d.CRD.Name, err)
		case err != nil:
			return nil, err
		default:
			served = append(served, d)
		}
	}
	_, err = host.Kubectl().Run(ctx, "wait", "--for=condition=Established", "--timeout=5m", "crd", "--all")
	return served, err
}
