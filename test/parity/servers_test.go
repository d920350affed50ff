//go:build e2e

package parity

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/test/cluster"
)

// host is the kube-apiserver that all tests share. Each uses groups of its own.
var host *cluster.Host

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	dir, err := os.MkdirTemp("", "strata-parity-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	// A standalone Strata takes any namespace.
	options := cluster.Options{Dir: dir, APIServerArgs: []string{"--disable-admission-plugins=NamespaceLifecycle"}, EtcdArgs: []string{"--unsafe-no-fsync"}}
	if host, err = cluster.Start(context.Background(), options); err != nil {
		return err
	}
	defer host.Stop()
	if m.Run() != 0 {
		return errors.New("some tests failed")
	}
	return nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// server is one of the two that are compared.
type server struct {
	url     string
	client  *http.Client
	kubectl cluster.Kubectl
}

func connect(t *testing.T, config *rest.Config, kubeconfig string) server {
	client, err := rest.HTTPClientFor(config)
	check(t, err)
	return server{config.Host, client, cluster.Kubectl{Kubeconfig: kubeconfig}}
}

type definition = apiextensionsv1.CustomResourceDefinition

// pair is kube-apiserver and Strata with the same CRDs.
type pair struct {
	kube, strata server
	crds         []*definition
	// refused has the reason for each kind whose CRD kube-apiserver does not take.
	refused map[string]string

	process *servertest.Process
}

func readCRDs(t *testing.T, path string) (crds []*definition) {
	set, err := crdfiles.Read(path)
	check(t, err)
	for _, d := range set.Definitions {
		crds = append(crds, d.CRD)
	}
	return crds
}

func startPair(t *testing.T, crds []*definition) *pair {
	p := &pair{kube: connect(t, host.Config, host.Kubeconfig), process: servertest.NewProcess(t, servertest.Binary(t))}
	p.define(t, crds)
	return p
}

// define gives both servers the CRDs that kube-apiserver takes, and keeps their objects.
func (p *pair) define(t *testing.T, crds []*definition) {
	dir := t.TempDir()
	p.crds, p.refused = nil, map[string]string{}
	for _, crd := range crds {
		manifest, err := json.Marshal(map[string]any{
			"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": map[string]any{"name": crd.Name}, "spec": crd.Spec,
		})
		check(t, err)
		// A protected group needs this, whatever else its file says.
		approved := strings.Replace(string(manifest), `"metadata":{"name":`, `"metadata":{"annotations":{"api-approved.kubernetes.io":"unapproved"},"name":`, 1)
		got := p.kube.send(t, apply("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/"+crd.Name, "test", approved))
		if got.Code >= http.StatusMultipleChoices {
			p.refused[crd.Spec.Group+"/"+crd.Spec.Names.Kind] = fmt.Sprint(got.Body["message"])
			continue
		}
		p.crds = append(p.crds, crd)
		check(t, os.WriteFile(filepath.Join(dir, crd.Name+".json"), []byte(approved), 0o600))
	}
	p.process.Restart("--api", dir)
	p.strata = connect(t, p.process.Config, p.process.Kubeconfig)
	for _, crd := range p.crds {
		for _, version := range crd.Spec.Versions {
			if version.Served {
				p.kube.await(t, get(collection(crd, version.Name, "")), http.StatusOK)
			}
		}
	}
}

// await repeats a request until it gets a code.
func (s server) await(t *testing.T, r request, code int) {
	t.Helper()
	check(t, cluster.Eventually(t.Context(), func(context.Context) error {
		if got := s.send(t, r); got.Code != code {
			return fmt.Errorf("%v: got %d, want %d: %v", r, got.Code, code, got.Body)
		}
		return nil
	}))
}

// collection returns the path of a kind's objects. A cluster-scoped kind ignores the namespace.
func collection(crd *definition, version, namespace string) string {
	path := "/apis/" + crd.Spec.Group + "/" + version + "/"
	if crd.Spec.Scope == apiextensionsv1.NamespaceScoped && namespace != "" {
		path += "namespaces/" + namespace + "/"
	}
	return path + crd.Spec.Names.Plural
}
