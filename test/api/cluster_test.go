package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
)

// admissionRules are objects of admissionregistration.k8s.io/v1, by kind.
type admissionRules map[string][]object

var ruleKinds = map[string]string{
	"mutatingwebhookconfigurations":   "MutatingWebhookConfiguration",
	"mutatingadmissionpolicies":       "MutatingAdmissionPolicy",
	"mutatingadmissionpolicybindings": "MutatingAdmissionPolicyBinding",
}

// standInCluster answers the little that a server asks of its cluster. It lets
// everybody do everything, has every namespace, and takes OpenAPI from the server.
// Unlike the kube-apiserver of make e2e, it has MutatingAdmissionPolicy at v1.
func standInCluster(rules admissionRules, server http.Handler) http.HandlerFunc {
	const admissionV1 = "admissionregistration.k8s.io/v1"
	return func(w http.ResponseWriter, r *http.Request) {
		var answer object
		switch last := path.Base(r.URL.Path); {
		case r.URL.Query().Has("sendInitialEvents"):
			w.WriteHeader(http.StatusBadRequest)
			return
		case r.URL.Query().Has("watch"):
			<-r.Context().Done()
			return
		case strings.HasPrefix(r.URL.Path, "/openapi/"):
			server.ServeHTTP(w, r)
			return
		case last == "selfsubjectaccessreviews":
			answer = parse("{apiVersion: authorization.k8s.io/v1, kind: SelfSubjectAccessReview, status: {allowed: true}}")
		case last == "tokenreviews":
			answer = parse("{apiVersion: authentication.k8s.io/v1, kind: TokenReview, status: {authenticated: true, user: {username: admin, groups: ['system:masters']}}}")
		case last == "namespaces":
			answer = parse("{apiVersion: v1, kind: NamespaceList, metadata: {resourceVersion: '1'}}")
		case path.Dir(r.URL.Path) == "/api/v1/namespaces":
			answer = parse("{apiVersion: v1, kind: Namespace}").with("metadata.name", last)
		case r.URL.Path == "/apis/"+admissionV1:
			answer = parse("{apiVersion: v1, kind: APIResourceList, resources: [{name: mutatingadmissionpolicies}]}")
		case ruleKinds[last] != "":
			answer = object{"apiVersion": admissionV1, "kind": ruleKinds[last] + "List", "metadata": object{"resourceVersion": "1"}, "items": rules[ruleKinds[last]]}
		default:
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer) // The server reports a broken answer.
	}
}

// startBehindCluster runs a server of a kind behind a stand-in cluster, as only a cluster brings admission.
func startBehindCluster(t *testing.T, k modelKind, storage string, rules admissionRules) client {
	cert, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	port := must(servertest.FreePort(t), err)
	server := servertest.New(t, pooltest.API())
	config := &rest.Config{Host: fmt.Sprint("https://127.0.0.1:", port), BearerToken: "any", TLSClientConfig: rest.TLSClientConfig{CAData: cert}}
	toServer := httputil.NewSingleHostReverseProxy(must(url.Parse(config.Host)))
	toServer.Transport = must(rest.TransportFor(config))
	cluster := httptest.NewServer(standInCluster(rules, toServer))
	t.Cleanup(func() { cluster.CloseClientConnections(); cluster.Close() })

	folder := t.TempDir()
	file := func(name string, content []byte) string {
		name = filepath.Join(folder, name)
		return must(name, os.WriteFile(name, content, 0o600))
	}
	ended := server.Launch(append([]string{
		"--kubeconfig", file("kubeconfig", fmt.Appendf(nil, "{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c}}], current-context: c}", cluster.URL)),
		"--tls-cert-file", file("cert", cert), "--tls-private-key-file", file("key", key), "--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port),
		"--authentication-skip-lookup", "--enable-priority-and-fairness=false",
		"--disable-admission-plugins=NamespaceLifecycle,ResourceQuota,ValidatingAdmissionWebhook",
		"--storage-version=" + k.resource.Resource + "=" + storage}, k.flags...)...)
	// Cleanups run last first: the server must go before its cluster, or it opens new watches there.
	t.Cleanup(server.Stop)
	server.Config = config
	c := client{server: server, http: must(rest.HTTPClientFor(config)), storage: storage, manager: "test", resource: k.resource, version: v1}.in(t)
	servertest.Eventually(t, func() error {
		select {
		case <-ended:
			t.Fatalf("the server ended:\n%s", server.Log())
		default:
		}
		resp, err := c.http.Get(config.Host + "/readyz")
		if err != nil {
			return err
		}
		if resp.StatusCode != http.StatusOK {
			err = fmt.Errorf("the server is not ready:\n%s", server.Log())
		}
		return errors.Join(err, resp.Body.Close())
	})
	return c
}
