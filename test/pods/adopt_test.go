//go:build pods

package pods

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// startWebhook runs the helper's webhook behind a Service, and returns the clientConfig for one of its paths.
func (u user) startWebhook() (clientConfig func(path string) string) {
	u.check(host.CA.IssueFiles(filepath.Join(u.dir, "webhook"), "webhook.default.svc"))
	u.run(`kubectl create secret tls webhook --cert webhook.crt --key webhook.key
		kubectl create -f test/pods/testdata/webhook.yaml
		kubectl wait pod/webhook --for=condition=Ready --timeout=3m`)
	u.Cleanup(func() { u.run(`kubectl delete secret/webhook service/webhook pod/webhook`) })
	return func(path string) string {
		return fmt.Sprintf("{service: {namespace: default, name: webhook, path: %s}, caBundle: %s}", path, base64.StdEncoding.EncodeToString(host.CA.PEM))
	}
}

// TestAdoptionWithWebhooksBehindAService follows docs/guides/adopt.md there and back.
func TestAdoptionWithWebhooksBehindAService(t *testing.T) {
	u := newUser(t, "strata-system", widgets)
	clientConfig := u.startWebhook()
	u.Cleanup(func() {
		u.run(`kubectl delete mutatingwebhookconfiguration/annotate crd/{widgets,bins}.parts.example.com --ignore-not-found --wait=false`)
	})
	applyCRDs := `sed 's|{url: "https://webhook.invalid"}|` + clientConfig("/convert") + `|' test/adopt/testdata/api/crds.yaml | kubectl apply -f -`
	u.run(applyCRDs)
	u.run(`sed 's|CLIENT_CONFIG|` + clientConfig("/admit") + `|' test/pods/testdata/admission.yaml | kubectl apply -f -`)
	command := func(text string) string {
		return strings.Replace(u.quoted("guides/adopt.md", text), "adopt example.com", "adopt parts.example.com", 1)
	}
	w := u.startWriter()
	u.apply(image, "--api test/adopt/testdata/api --adopt")
	w.wantUndisturbed("Installing beside the CRDs")

	u.run(command("kubectl -n strata-system exec deploy/strata -- strata adopt example.com"))
	w.report("The adoption")
	u.wantEqual("the Service of the group", u.run("kubectl get apiservice v1.parts.example.com -o jsonpath={.spec.service.name}"), "strata")
	u.wantEqual("what the admission webhook added", u.run(`kubectl create --dry-run=server -o jsonpath={.metadata.annotations.admitted-by} -f - \
		<<<'{"apiVersion": "parts.example.com/v1", "kind": "Widget", "metadata": {"name": "admitted", "labels": {"annotate": "me"}}}'`), "the webhook")
	u.run(applyCRDs)
	u.wantEqual("what the CRD serves once it is applied again", u.run("kubectl get crd widgets.parts.example.com -o jsonpath={.spec.versions[*].served}"), "false false")
	w.wantUndisturbed("Applying the CRDs again")
	w.finish()

	// The Widgets that were created since the adoption get new UIDs, which takes --force.
	names := `kubectl get widgets.v1alpha1.parts.example.com -o jsonpath='{range .items[*]}{.metadata.name}={.spec.size} {end}'`
	before := u.run(names)
	u.run(command("kubectl -n strata-system exec deploy/strata -- strata adopt example.com --undo") + " --force")
	u.wantEqual("the Widgets after the undo", u.run(names), before)
}
