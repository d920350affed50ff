package api

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
)

// mutator is a mutating webhook for each version of a kind, which edits as a test tells it to.
type mutator struct {
	// edits has a plannedEdit for each namespace.
	edits sync.Map
}

type plannedEdit struct {
	version string
	edit    func(object) object
}

func (m *mutator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	review := decode(must(io.ReadAll(r.Body)))
	response := object{"uid": review.text("request.uid"), "allowed": true}
	if planned, ok := m.edits.Load(review.text("request.namespace")); ok && planned.(plannedEdit).version == r.URL.Path[1:] {
		edited := planned.(plannedEdit).edit(review.child("request.object"))
		// It knows nothing of carriers, and drops them.
		annotations := object{}
		if note := edited.annotation("note"); note != "" {
			annotations["note"] = note
		}
		response["patchType"], response["patch"] = "JSONPatch", []byte(asJSON([]object{
			{"op": "add", "path": "/spec", "value": edited["spec"]}, {"op": "add", "path": "/metadata/annotations", "value": annotations}}))
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review.without("request").with("response", response)) // The server reports a broken answer.
}

// standInCluster answers the little that a server asks of its cluster: it lets
// everybody do everything, and has one configuration of webhooks.
func standInCluster(webhooks []object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var answer object
		switch resource := filepath.Base(r.URL.Path); {
		case r.URL.Query().Has("sendInitialEvents"):
			w.WriteHeader(http.StatusBadRequest)
			return
		case r.URL.Query().Has("watch"):
			<-r.Context().Done()
			return
		case resource == "selfsubjectaccessreviews":
			answer = parse("{apiVersion: authorization.k8s.io/v1, kind: SelfSubjectAccessReview, status: {allowed: true}}")
		case resource == "tokenreviews":
			answer = parse("{apiVersion: authentication.k8s.io/v1, kind: TokenReview, status: {authenticated: true, user: {username: admin, groups: ['system:masters']}}}")
		case resource == "namespaces":
			answer = parse("{apiVersion: v1, kind: NamespaceList, metadata: {resourceVersion: '1'}}")
		case resource == "mutatingwebhookconfigurations":
			answer = parse("{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfigurationList, metadata: {resourceVersion: '1'}}").
				with("items", []object{{"metadata": object{"name": "model"}, "webhooks": webhooks}})
		default:
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer) // The server reports a broken answer.
	}
}

// startWithMutator runs a server of a kind behind a stand-in cluster, as only a cluster brings admission.
func startWithMutator(t *testing.T, k modelKind, storage string) (client, *mutator) {
	m := &mutator{}
	hooks := httptest.NewTLSServer(m)
	t.Cleanup(hooks.Close)
	var webhooks []object
	for _, version := range k.versions {
		webhooks = append(webhooks, parse(fmt.Sprintf(`{name: %s.example.com, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Fail,
			matchPolicy: Equivalent, timeoutSeconds: 30, namespaceSelector: {}, objectSelector: {},
			rules: [{operations: [UPDATE], apiGroups: [%s], apiVersions: [%[1]s], resources: [%[3]s]}]}`, version, k.resource.Group, k.resource.Resource)).
			with("clientConfig", object{"url": hooks.URL + "/" + version, "caBundle": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hooks.Certificate().Raw})}))
	}
	cluster := httptest.NewServer(standInCluster(webhooks))
	t.Cleanup(func() { cluster.CloseClientConnections(); cluster.Close() })

	folder := t.TempDir()
	file := func(name string, content []byte) string {
		path := filepath.Join(folder, name)
		return must(path, os.WriteFile(path, content, 0o600))
	}
	cert, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	port := must(servertest.FreePort(t), err)
	server := servertest.New(t, pooltest.API())
	ended := server.Launch(append([]string{
		"--kubeconfig", file("kubeconfig", fmt.Appendf(nil, "{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c}}], current-context: c}", cluster.URL)),
		"--tls-cert-file", file("cert", cert), "--tls-private-key-file", file("key", key), "--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port),
		"--authentication-skip-lookup", "--enable-priority-and-fairness=false",
		"--disable-admission-plugins=NamespaceLifecycle,ResourceQuota,ValidatingAdmissionWebhook",
		"--storage-version=" + k.resource.Resource + "=" + storage}, k.flags...)...)
	server.Config = &rest.Config{Host: fmt.Sprint("https://127.0.0.1:", port), BearerToken: "any", TLSClientConfig: rest.TLSClientConfig{CAData: cert}}
	c := client{server: server, http: must(rest.HTTPClientFor(server.Config)), storage: storage, manager: "test", resource: k.resource}.in(t)
	servertest.Eventually(t, func() error {
		select {
		case <-ended:
			t.Fatalf("the server ended:\n%s", server.Log())
		default:
		}
		resp, err := c.http.Get(server.Config.Host + "/readyz")
		if err == nil && resp.StatusCode != http.StatusOK {
			return errors.Join(fmt.Errorf("the server is not ready:\n%s", server.Log()), resp.Body.Close())
		} else if err != nil {
			return err
		}
		return resp.Body.Close()
	})
	return c, m
}
