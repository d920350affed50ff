package api

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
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
			{"op": "add", "path": "/spec", "value": edited["spec"]}, {"op": "add", "path": "/metadata", "value": edited.with("metadata.annotations", annotations)["metadata"]}}))
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review.without("request").with("response", response)) // The server reports a broken answer.
}

// startWithMutator runs a server of a kind with a mutating webhook for each version.
func startWithMutator(t *testing.T, k modelKind, storage string) (client, *mutator) {
	m := &mutator{}
	hooks := httptest.NewTLSServer(m)
	t.Cleanup(hooks.Close)
	var webhooks []object
	for _, version := range k.versions {
		webhooks = append(webhooks, parse(fmt.Sprintf(`{name: %s.example.com, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Fail,
			matchPolicy: Equivalent, timeoutSeconds: 30, namespaceSelector: {}, objectSelector: {},
			rules: [{operations: [CREATE, UPDATE], apiGroups: [%s], apiVersions: [%[1]s], resources: [%[3]s]}]}`, version, k.resource.Group, k.resource.Resource)).
			with("clientConfig", object{"url": hooks.URL + "/" + version, "caBundle": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hooks.Certificate().Raw})}))
	}
	return startBehindCluster(t, k, storage, admissionRules{"MutatingWebhookConfiguration": {{"metadata": object{"name": "hooks"}, "webhooks": webhooks}}}), m
}
