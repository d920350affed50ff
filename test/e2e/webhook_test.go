//go:build e2e

package e2e

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/test/cluster"
)

// TestWebhookUpkeep runs each scenario in one cluster, with the Queue of artifacts/examples in a group of its own.
func TestWebhookUpkeep(t *testing.T) {
	flux, err := cluster.Program(t.Context(), "test/flux")
	check(t, err)
	host := privateCluster(t).Host
	for name, scenario := range map[string]func(*keptCRD){
		"unconverted": (*keptCRD).startsWithoutConversion,
		"reapplied":   func(k *keptCRD) { k.isAppliedAgain(flux) },
		"replaced":    (*keptCRD).replacesAnotherWebhook,
		"repaired":    (*keptCRD).isRepairedAndReinstalled,
		"down":        (*keptCRD).hasNoReplica,
		"moved":       (*keptCRD).movesDuringARollout,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(newKeptCRD(t, host, name))
		})
	}
}

func (k *keptCRD) startsWithoutConversion() {
	k.applyCRD(k.crd)
	k.installWebhook()
	eventually(k.t, func(ctx context.Context) error {
		return failsWith(k.create(ctx, "v1alpha1", "early", `{"workers": 7}`, metav1.DryRunAll), "the CRD has no conversion yet")
	})
	// A client of the only stored version is not held up at any step. The other is refused until its writes are safe.
	stored, old := k.startWriter("v1", `{"consumers": 7}`), k.startWriter("v1alpha1", `{"workers": 7}`)
	k.startReplicas(2)
	eventually(k.t, func(ctx context.Context) error { return k.create(ctx, "v1alpha1", "late", `{"workers": 7}`) })
	check(k.t, stored())
	wantText(k.t, fmt.Sprint(old()), "could lose fields")
	for counts := range strings.FieldsSeq(k.run("get", k.at("v1"), "--output=jsonpath={.items[*].spec.consumers}")) {
		wantEqual(k.t, "the consumers of an accepted Queue", counts, "7")
	}
	k.wantHiddenFieldsKept()
}

func (k *keptCRD) isAppliedAgain(flux string) {
	k.installWebhook()
	k.startReplicas(1)
	wantFlux := func(manifests, when, action string) {
		k.t.Helper()
		out, err := cluster.Run(k.t.Context(), manifests, flux, k.Kubeconfig, k.install.Namespace)
		check(k.t, err)
		for did := range strings.FieldsSeq(out) {
			wantEqual(k.t, "what Flux does "+when, did, action)
		}
	}
	none := k.withConversion("{strategy: None}")
	eventually(k.t, func(context.Context) error {
		strategy, err := k.withStdin(none).try("create", "--filename=-", "--dry-run=server", "--output=jsonpath={.spec.conversion.strategy}")
		if err == nil && strategy != "Webhook" {
			err = errors.New("a new CRD would have the strategy " + strategy)
		}
		return err
	})

	chart := k.t.TempDir()
	check(k.t, os.Mkdir(filepath.Join(chart, "templates"), 0o700))
	check(k.t, os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: crd, version: 1.0.0}"), 0o600))
	for _, crd := range []string{none, none, k.crd} {
		check(k.t, os.WriteFile(filepath.Join(chart, "templates", "crd.yaml"), []byte(crd), 0o600))
		for _, helm := range []string{"helm4", "helm3"} {
			program, err := cluster.Tool(helm)
			check(k.t, err)
			args := []string{"upgrade", "--install", "crd", chart}
			if helm == "helm4" {
				args = append(args, "--server-side=true")
			}
			release{kubectl: k.kubectl, program: program}.helm(args...)
		}
	}
	for _, crd := range []string{none, k.crd} {
		k.withStdin(crd).run("apply", "--filename=-")
		k.withStdin(crd).run("replace", "--filename=-")
	}
	wantFlux(none, "when it adds its labels", "configured")
	wantFlux(none, "about the strategy None", "unchanged")
	wantFlux(k.crd, "about a CRD without conversion", "unchanged")
	// The spec has never changed, so kube-apiserver has never served the CRD with another conversion.
	wantEqual(k.t, "the CRD", k.field("crd", k.name, "{.metadata.generation} {.spec.conversion.strategy}"), "1 Webhook")

	_, err := cluster.Run(k.t.Context(), k.install.Manifests, flux, k.Kubeconfig, k.install.Namespace)
	check(k.t, err)
	k.wantHiddenFieldsKept()
	wantFlux(k.install.Manifests, "about the webhook's own manifests", "unchanged")

	// The webhook follows the live CRD, whose v1alpha1 now has a field that its files lack.
	wantFlux(strings.Replace(k.crd, "              workers:", "              note: {type: string}\n              workers:", 1), "about a newer CRD", "configured")
	count := 0
	eventually(k.t, func(ctx context.Context) error {
		count++
		name := fmt.Sprint("noted-", count)
		if err := k.create(ctx, "v1alpha1", name, `{"note": "kept"}`); err != nil {
			return err
		}
		if note := k.field(k.at("v1alpha1"), name, "{.spec.note}"); note != "kept" {
			return fmt.Errorf("the note is %q", note)
		}
		return nil
	})
}

func (k *keptCRD) replacesAnotherWebhook() {
	theirs := httptest.NewTLSServer(http.HandlerFunc(renameWorkers))
	k.t.Cleanup(theirs.Close)
	caBundle := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: theirs.Certificate().Raw}))
	conversion := fmt.Sprintf("{strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: %q, caBundle: %s}}}", theirs.URL, caBundle)
	withTheirs := k.withConversion(conversion)
	k.applyCRD(withTheirs)
	stop := k.startWriter("v1alpha1", `{"workers": 7}`)

	k.installWebhook()
	replicas := k.startReplicas(2)
	k.wantHiddenFieldsKept()
	// The next release of the team's chart may still have the old conversion, or no longer.
	k.applyCRD(withTheirs)
	k.applyCRD(k.crd)
	check(k.t, k.install.Connected(k.t.Context()))
	for _, replica := range replicas {
		k.startReplicas(1)
		check(k.t, replica.Drain())
	}

	k.run("annotate", "crd", k.name, "strata.dev/webhook=off")
	k.run("patch", "crd", k.name, "--type=json", "--patch=- {op: replace, path: /spec/conversion, value: "+conversion+"}")
	k.applyCRD(withTheirs)
	eventually(k.t, func(ctx context.Context) error { return failsWith(k.install.Connected(ctx), "admits nothing") })
	wantEqual(k.t, "the conversion of a released CRD", k.field("crd", k.name, "{.spec.conversion.webhook.clientConfig.url}"), theirs.URL)
	check(k.t, stop())
}

// renameWorkers is a team's own conversion webhook.
func renameWorkers(w http.ResponseWriter, r *http.Request) {
	var review apiextensionsv1.ConversionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	from, to := "consumers", "workers"
	if strings.HasSuffix(review.Request.DesiredAPIVersion, "/v1") {
		from, to = to, from
	}
	review.Response = &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	for _, sent := range review.Request.Objects {
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(sent.Raw); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		object.SetAPIVersion(review.Request.DesiredAPIVersion)
		if count, found, _ := unstructured.NestedInt64(object.Object, "spec", from); found {
			object.Object["spec"] = map[string]any{to: count}
		}
		review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, runtime.RawExtension{Object: object})
	}
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	_ = json.NewEncoder(w).Encode(review)
}

func (k *keptCRD) isRepairedAndReinstalled() {
	k.applyCRD(k.crd)
	k.installWebhook()
	replicas := k.startReplicas(2)
	k.wantHiddenFieldsKept()
	// v1 is stored, and cannot show this spelling.
	check(k.t, k.create(k.t.Context(), "v1alpha1", "spelled", `{"ttl": "90m"}`))
	configuration := "strata-webhook." + k.name

	account := kubectl{k.t, cluster.Kubectl{Kubeconfig: k.install.Kubeconfig}, k.namespace}
	for _, forbidden := range [][]string{{"get", "crds"}, {"get", "crd", "others.example.com"}, {"delete", k.name, "rich"}, {"get", "secrets"}, {"delete", "crd", k.name}} {
		_, err := account.try(forbidden...)
		check(k.t, failsWith(err, "forbidden"))
	}
	for _, widening := range []string{
		`[{"op": "replace", "path": "/webhooks/2/rules/0/resources", "value": ["*"]}]`,
		`[{"op": "remove", "path": "/webhooks/0/matchConditions"}]`,
		// A delete has no object, so the condition on its name would fail for every CRD.
		`[{"op": "replace", "path": "/webhooks/0/rules/0/operations", "value": ["DELETE"]}]`,
	} {
		eventually(k.t, func(context.Context) error {
			_, err := account.try("patch", "mutatingwebhookconfiguration", configuration, "--dry-run=server", "--type=json", "--patch="+widening)
			return failsWith(err, "only for its own CRDs")
		})
	}

	caBundle := func() string { return k.field("crd", k.name, "{.spec.conversion.webhook.clientConfig.caBundle}") }
	before := caBundle()
	k.run("delete", "mutatingwebhookconfiguration/"+configuration, "secret/strata-webhook-serving-cert", "--wait=false", "--namespace="+k.install.Namespace)
	eventually(k.t, func(ctx context.Context) error {
		if caBundle() == before {
			return errors.New("the CRD still trusts the CA that was deleted")
		}
		return k.create(ctx, "v1alpha1", "after-the-repair", `{}`)
	})
	wantEqual(k.t, "the owner of the new configuration", k.field("mutatingwebhookconfiguration", configuration, "{..ownerReferences[0].kind}"), "ClusterRole")

	// The second replica must have taken up the new certificate too.
	check(k.t, replicas[0].Drain())
	eventually(k.t, func(ctx context.Context) error { return k.create(ctx, "v1alpha1", "on-the-second", `{}`) })
	check(k.t, replicas[1].Drain())
	k.applyCRD(k.crd)
	_, err := k.withStdin(k.withConversion("{strategy: None}")).try("replace", "--filename=-")
	check(k.t, failsWith(err, "conversion.webhook.strata.dev"))

	stored := k.run("get", k.at("v1"), "--output=json")
	kubectl{k.t, k.host.Kubectl(), ""}.withStdin(k.install.Manifests).run("delete", "--selector=!strata.dev/keep", "--filename=-")
	wantEqual(k.t, "the Queues after the uninstall", k.run("get", k.at("v1"), "--output=json"), stored)
	eventually(k.t, func(context.Context) error {
		_, err := k.try("patch", k.at("v1"), "spelled", "--type=merge", `--patch={"spec": {"consumers": 3}}`)
		return err
	})
	if _, err := k.try("get", k.at("v1alpha1"), "spelled"); err == nil {
		k.t.Error("an unconverted Queue is served at v1alpha1")
	}
	wantCarriersKept := func(refusal string) {
		k.t.Helper()
		eventually(k.t, func(context.Context) error {
			_, err := k.try("patch", k.at("v1"), "spelled", "--dry-run=server", "--type=merge", `--patch={"metadata": {"annotations": null}}`)
			return failsWith(err, refusal)
		})
	}
	wantCarriersKept("no longer installed")
	k.installWebhook()
	wantCarriersKept("Try again once the Deployment")
	k.startReplicas(1)
	eventually(k.t, func(context.Context) error { _, err := k.try("get", k.at("v1alpha1"), "spelled"); return err })
	eventually(k.t, func(context.Context) error {
		_, err := k.try("patch", k.at("v1"), "spelled", "--type=merge", `--patch={"metadata": {"annotations": null}}`)
		return err
	})
	wantEqual(k.t, "the Queue after installing again", k.field(k.at("v1alpha1"), "spelled", "{.spec.ttl} {.spec.workers}"), "90m 3")
}

func (k *keptCRD) hasNoReplica() {
	k.applyCRD(k.crd)
	k.installWebhook()
	replica := k.startReplicas(1)[0]
	eventually(k.t, func(ctx context.Context) error { return k.create(ctx, "v1alpha1", "held", `{"ttl": "90m"}`) })
	k.run("patch", k.at("v1"), "held", "--type=merge", `--patch={"metadata": {"finalizers": ["example.com/hold"]}}`)
	k.run("delete", k.at("v1"), "held", "--wait=false")
	check(k.t, replica.Drain())

	for _, more := range []string{`"annotations": null}`, `"labels": {"a": "b"}}`, `"name": "held"}, "spec": {"consumers": 9}`} {
		_, err := k.try("patch", k.at("v1"), "held", "--type=merge", `--patch={"metadata": {"finalizers": null, `+more+`}`)
		check(k.t, failsWith(err, "failed calling webhook"))
	}
	k.run("patch", k.at("v1"), "held", "--type=merge", `--patch={"metadata": {"finalizers": null}}`)
	wantEqual(k.t, "the Queues", k.run("get", k.at("v1"), "--output=name"), "")

	k.run("delete", "crd", k.name)
	k.applyCRD(k.crd)
	k.startReplicas(1)
	k.wantHiddenFieldsKept()
}

// movesDuringARollout gives the CRD to a second installation, which still has a pod of an earlier release.
func (k *keptCRD) movesDuringARollout() {
	k.applyCRD(k.crd)
	k.installWebhook()
	k.startReplicas(1)
	k.wantHiddenFieldsKept()

	first := k.scenario
	k.scenario += "-again"
	k.installWebhook()
	setReplicas := func(status string) {
		k.t.Helper()
		k.run("patch", "deployment", k.install.Name, "--namespace="+k.scenario, "--subresource=status", "--type=merge", `--patch={"status": `+status+`}`)
	}
	setReplicas(`{"replicas": 2, "updatedReplicas": 1}`)
	replica, err := k.install.Launch()
	check(k.t, err)
	k.t.Cleanup(replica.Kill)
	check(k.t, replica.WaitForLog(k.t.Context(), "until the webhook's rollout is over"))
	connected := make(chan error, 1)
	go func() { connected <- replica.WaitReady(k.t.Context()) }()

	// The first installation still converts, and the second restores what its carriers hold.
	eventually(k.t, func(context.Context) error {
		_, err := k.try("patch", k.at("v1alpha1"), "rich", "--type=merge", `--patch={"metadata": {"annotations": null}, "spec": {"workers": 4}}`)
		return err
	})
	converter := func() string {
		return k.field("crd", k.name, "{.spec.conversion.webhook.clientConfig.service.namespace}")
	}
	wantEqual(k.t, "the converter during the rollout", converter(), first)
	wantEqual(k.t, "the Queue", k.field(k.at("v1"), "rich", "{.spec.consumers} {.spec.deadLetter.queue}"), "4 lost")
	setReplicas(`{"replicas": 2, "updatedReplicas": 2}`)
	check(k.t, <-connected)
	wantEqual(k.t, "the converter after the rollout", converter(), k.scenario)
}

// keptCRD is a CRD, and the webhook for it in a namespace named after the scenario.
type keptCRD struct {
	kubectl
	host                  *cluster.Host
	scenario, group, name string
	// crd is the CRD's text, and api the folder with it and its Conversion.
	crd, api string
	install  *cluster.Installation
}

func newKeptCRD(t *testing.T, host *cluster.Host, scenario string) *keptCRD {
	k := &keptCRD{kubectl: kubectl{t, host.Kubectl(), metav1.NamespaceDefault}, host: host, scenario: scenario, group: scenario + ".example.com", api: t.TempDir()}
	k.name = "queues." + k.group
	for _, file := range []string{"conversion.yaml", "queues.yaml"} {
		text := strings.ReplaceAll(readFile(t, filepath.Join(cluster.Root(), "artifacts", "examples", "crd", file)), "messaging.example.com", k.group)
		check(t, os.WriteFile(filepath.Join(k.api, file), []byte(text), 0o600))
	}
	k.crd = readFile(t, filepath.Join(k.api, "queues.yaml"))
	return k
}

func (k *keptCRD) at(version string) string { return "queues." + version + "." + k.group }

func (k *keptCRD) withConversion(conversion string) string {
	return strings.Replace(k.crd, "  scope:", "  conversion: "+conversion+"\n  scope:", 1)
}

func (k *keptCRD) applyCRD(crd string) {
	k.t.Helper()
	k.withStdin(crd).run("apply", "--server-side", "--filename=-")
	eventually(k.t, func(ctx context.Context) error { return k.request(http.MethodGet, "v1").Do(ctx).Error() })
}

func (k *keptCRD) installWebhook() {
	k.t.Helper()
	var err error
	k.install, err = k.host.Install(k.t.Context(), cluster.InstallOptions{
		Binary: strata, Webhook: true, API: []string{k.api}, Replicated: true, ManifestArgs: []string{"--namespace=" + k.scenario},
	})
	check(k.t, err)
}

// startReplicas starts them at the same moment.
func (k *keptCRD) startReplicas(count int) (replicas []*cluster.Server) {
	k.t.Helper()
	for range count {
		replica, err := k.install.Launch("--shutdown-delay-duration=1s")
		check(k.t, err)
		k.t.Cleanup(replica.Kill)
		replicas = append(replicas, replica)
	}
	for _, replica := range replicas {
		check(k.t, replica.WaitReady(k.t.Context()))
	}
	return replicas
}

// request is never repeated.
func (k *keptCRD) request(method, version string) *rest.Request {
	return k.host.Client.Discovery().RESTClient().Verb(method).AbsPath("apis", k.group, version, "namespaces", k.namespace, "queues").MaxRetries(0)
}

func (k *keptCRD) create(ctx context.Context, version, name, spec string, dryRun ...string) error {
	body := fmt.Appendf(nil, `{"apiVersion": "%s/%s", "kind": "Queue", "metadata": {"name": %q}, "spec": %s}`, k.group, version, name, spec)
	request := k.request(http.MethodPost, version).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body)
	for _, value := range dryRun {
		request.Param("dryRun", value)
	}
	return request.Do(ctx).Error()
}

// startWriter creates and patches Queues until the returned function is called, which gives the first failures.
func (k *keptCRD) startWriter(version, spec string) (stop func() error) {
	ctx, cancel := context.WithCancel(k.t.Context())
	var running wait.Group
	k.t.Cleanup(running.Wait)
	var failures []error
	count := 0
	running.Start(func() {
		wait.UntilWithContext(ctx, func(context.Context) {
			count++
			name := fmt.Sprintf("%s-%d", version, count)
			err := k.create(k.t.Context(), version, name, spec)
			if err == nil {
				err = k.request(http.MethodPatch, version).Suffix(name).SetHeader("Content-Type", string(types.MergePatchType)).
					Body([]byte(`{"metadata": {"labels": {"patched": "yes"}}}`)).Do(k.t.Context()).Error()
			}
			if err != nil && len(failures) < 5 {
				failures = append(failures, err)
			}
		}, 20*time.Millisecond)
	})
	return func() error {
		cancel()
		running.Wait()
		return errors.Join(failures...)
	}
}

// wantHiddenFieldsKept lets an old client replace a Queue without its annotations, which takes both conversion and admission.
func (k *keptCRD) wantHiddenFieldsKept() {
	k.t.Helper()
	eventually(k.t, func(ctx context.Context) error {
		return k.create(ctx, "v1", "rich", `{"deadLetter": {"queue": "lost"}}`)
	})
	k.withStdin(fmt.Sprintf("apiVersion: %s/v1alpha1\nkind: Queue\nmetadata: {name: rich}\nspec: {workers: 2}\n", k.group)).run("replace", "--filename=-")
	wantEqual(k.t, "the Queue", k.field(k.at("v1"), "rich", "{.spec.consumers} {.spec.deadLetter.queue}"), "2 lost")
}
