//go:build e2e

package webhook

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/webhook"
	"github.com/strata/strata/test/cluster"
)

var (
	host    *cluster.Host
	crds    apiextensionsclient.CustomResourceDefinitionInterface
	objects dynamic.Interface
	// webhooks serves each installation's handler under a path of its own.
	webhooks *httptest.Server
	routes   = http.NewServeMux()
	serial   atomic.Int64
)

func TestMain(m *testing.M) {
	flag.Parse()
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	dir, err := os.MkdirTemp("", "strata-webhook-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if host, err = cluster.Start(context.Background(), cluster.Options{Dir: dir}); err != nil {
		return err
	}
	defer host.Stop()
	host.Config.WarningHandler = rest.NoWarnings{}
	crds, objects = apiextensionsclient.NewForConfigOrDie(host.Config).CustomResourceDefinitions(), dynamic.NewForConfigOrDie(host.Config)
	webhooks = httptest.NewTLSServer(routes)
	defer webhooks.Close()
	if m.Run() != 0 {
		return errors.New("some tests failed")
	}
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func kindOf(t testing.TB, files string) *kind.Kind {
	t.Helper()
	set, err := crdfiles.ReadFS(fstest.MapFS{"api.yaml": {Data: []byte(files)}})
	must(t, err)
	kinds, err := set.Kinds()
	must(t, err)
	return kinds[0]
}

// installation is a CRD in the cluster, and the webhook beside it.
type installation struct {
	t      *testing.T
	kind   *kind.Kind
	prefix string

	live    atomic.Pointer[apiextensionsv1.CustomResourceDefinition]
	handler atomic.Pointer[webhook.Handler]
}

// install creates a kind's CRD with conversion and admission, and waits until all three are in force.
func install(t *testing.T, k *kind.Kind) *installation {
	t.Helper()
	i := installConversion(t, k)
	i.addAdmission()
	return i
}

func installConversion(t *testing.T, k *kind.Kind) *installation {
	t.Helper()
	i := &installation{t: t, kind: k, prefix: fmt.Sprintf("/%d", serial.Add(1))}
	i.serveFiles(k)
	routes.Handle(i.prefix+"/", http.StripPrefix(i.prefix, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { i.handler.Load().ServeHTTP(w, r) })))
	crd, at := k.CRD.DeepCopy(), i.address(webhook.ConvertPath)
	crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
		ConversionReviewVersions: []string{"v1"}, ClientConfig: &apiextensionsv1.WebhookClientConfig{URL: at.URL, CABundle: at.CABundle},
	}}
	crd, err := crds.Create(t.Context(), crd, metav1.CreateOptions{})
	must(t, err)
	t.Cleanup(func() { must(t, crds.Delete(context.Background(), crd.Name, metav1.DeleteOptions{})) })
	i.live.Store(crd)
	must(t, cluster.Eventually(t.Context(), func(ctx context.Context) error {
		for _, v := range k.Versions {
			if v.Unserved {
				continue
			}
			list, err := host.Client.Discovery().ServerResourcesForGroupVersion(k.GroupVersion(v.Name).String())
			if err != nil || !strings.Contains(fmt.Sprint(list.APIResources), k.Plural) {
				return fmt.Errorf("%s is not in discovery at %s: %w", k.Plural, v.Name, err)
			}
		}
		return nil
	}))
	return i
}

// serveFiles gives the webhook other files, as a new release of it has.
func (i *installation) serveFiles(k *kind.Kind) {
	handler, err := webhook.New([]*kind.Kind{k}, webhook.Options{
		LiveCRD: func(string) *apiextensionsv1.CustomResourceDefinition { return i.live.Load() }, Objects: objects,
	})
	must(i.t, err)
	i.handler.Store(handler)
}

// changeCRD edits the cluster's CRD. The caller waits for the effect that it needs.
func (i *installation) changeCRD(edit func(*apiextensionsv1.CustomResourceDefinition)) {
	must(i.t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		crd, err := crds.Get(i.t.Context(), i.kind.CRD.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		edit(crd)
		if crd, err = crds.Update(i.t.Context(), crd, metav1.UpdateOptions{}); err == nil {
			i.live.Store(crd)
		}
		return err
	}))
}

func (i *installation) address(path string) admissionregistrationv1.WebhookClientConfig {
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhooks.Certificate().Raw})
	return admissionregistrationv1.WebhookClientConfig{URL: new(webhooks.URL + i.prefix + path), CABundle: authority}
}

func (i *installation) addAdmission() {
	i.addMutating("m", webhook.Mutating(i.kind, i.address))
	hook, name := webhook.Validating(i.kind, i.address), "v-"+i.kind.CRD.Name
	probe := hook
	probe.Name, probe.MatchConditions = "probe.example.com", nil
	probe.Rules, probe.ObjectSelector, probe.ClientConfig = i.probe(name)
	client := host.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	_, err := client.Create(i.t.Context(), &admissionregistrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Webhooks: []admissionregistrationv1.ValidatingWebhook{hook, probe},
	}, metav1.CreateOptions{})
	must(i.t, err)
	i.t.Cleanup(func() { must(i.t, client.Delete(context.Background(), name, metav1.DeleteOptions{})) })
	i.waitForProbe(name)
}

// addMutating adds a configuration. They run in the order of their prefixes.
func (i *installation) addMutating(prefix string, hook admissionregistrationv1.MutatingWebhook) {
	name, probe := prefix+"-"+i.kind.CRD.Name, hook
	probe.Name = "probe.example.com"
	probe.Rules, probe.ObjectSelector, probe.ClientConfig = i.probe(name)
	client := host.Client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	_, err := client.Create(i.t.Context(), &admissionregistrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Webhooks: []admissionregistrationv1.MutatingWebhook{hook, probe},
	}, metav1.CreateOptions{})
	must(i.t, err)
	i.t.Cleanup(func() { must(i.t, client.Delete(context.Background(), name, metav1.DeleteOptions{})) })
	i.waitForProbe(name)
}

// probe returns the parts of a webhook that refuses a ConfigMap with a label. That shows when its configuration is in force.
func (i *installation) probe(name string) ([]admissionregistrationv1.RuleWithOperations, *metav1.LabelSelector, admissionregistrationv1.WebhookClientConfig) {
	return []admissionregistrationv1.RuleWithOperations{{
		Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create},
		Rule:       admissionregistrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
	}}, &metav1.LabelSelector{MatchLabels: map[string]string{name + "/probe": ""}}, i.address(webhook.ValidatePath)
}

func (i *installation) waitForProbe(name string) {
	must(i.t, cluster.Eventually(i.t.Context(), func(ctx context.Context) error {
		labelled := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: map[string]string{name + "/probe": ""}}}
		_, err := host.Client.CoreV1().ConfigMaps("default").Create(ctx, labelled, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil || !strings.Contains(err.Error(), "probe.example.com") {
			return fmt.Errorf("the configuration %s is not in force: %w", name, err)
		}
		return nil
	}))
}

// request is one request about an object in the namespace "default".
type request struct {
	// method is an HTTP verb, or for a patch "merge", "json", "apply" or "force".
	method, version, path, manager, body string
}

var patchTypes = map[string]string{
	"merge": "application/merge-patch+json", "json": "application/json-patch+json",
	"apply": "application/apply-patch+yaml", "force": "application/apply-patch+yaml",
}

type warningList struct {
	sync.Mutex
	texts []string
}

func (w *warningList) HandleWarningHeader(_ int, _, text string) {
	w.Lock()
	defer w.Unlock()
	w.texts = append(w.texts, text)
}

func (i *installation) do(r request) (body []byte, warnings []string, err error) {
	method, contentType := r.method, "application/json"
	if patchType, isPatch := patchTypes[r.method]; isPatch {
		method, contentType = http.MethodPatch, patchType
	}
	var warned warningList
	call := host.Client.Discovery().RESTClient().Verb(method).WarningHandler(&warned).SetHeader("Content-Type", contentType).
		AbsPath("/apis", i.kind.Group, r.version, "namespaces/default", i.kind.Plural, r.path)
	if r.body != "" {
		call.Body([]byte(r.body))
	}
	if r.manager != "" {
		call.Param("fieldManager", r.manager)
	}
	if r.method == "force" {
		call.Param("force", "true")
	}
	result := call.Do(i.t.Context())
	body, _ = result.Raw()
	return body, warned.texts, result.Error()
}

func toJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
