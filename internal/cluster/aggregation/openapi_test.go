package aggregation

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
)

func TestOnlyTheHostGetsADocumentWithoutItsDefinitions(t *testing.T) {
	const whole = `{"paths": {}, "definitions": {
		"com.example.v1.Queue": {"x-kubernetes-group-version-kind": [{"kind": "Queue"}], "properties": {
			"metadata": {"$ref": "#/definitions/io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"}, "pod": {"$ref": "#/definitions/io.k8s.api.core.v1.Pod"}}},
		"io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta": {"type": "object"},
		"io.k8s.api.core.v1.Pod": {"type": "object", "x-kubernetes-group-version-kind": [{"kind": "Pod"}]}}}`
	const adapted = `{"paths": {}, "definitions": {
		"com.example.v1.Queue": {"x-kubernetes-group-version-kind": [{"kind": "Queue"}], "properties": {
			"metadata": {"$ref": "#/definitions/io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"}, "pod": {"$ref": "#/definitions/example.com.io.k8s.api.core.v1.Pod"}}},
		"example.com.io.k8s.api.core.v1.Pod": {"type": "object"}}}`
	handler := WithOpenAPIForHost(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, whole) }), queues)
	get := func(caller, etag string) *httptest.ResponseRecorder {
		answer := httptest.NewRecorder()
		r := httptest.NewRequestWithContext(request.WithUser(t.Context(), &user.DefaultInfo{Name: caller}), http.MethodGet, "/openapi/v2", nil)
		r.Header.Set("If-None-Match", etag)
		handler.ServeHTTP(answer, r)
		return answer
	}
	decoded := func(text string) (document any) {
		if err := json.Unmarshal([]byte(text), &document); err != nil {
			t.Fatalf("%v: %s", err, text)
		}
		return document
	}
	for caller, want := range map[string]string{"admin": whole, aggregatorUser: adapted} {
		if diff := cmp.Diff(decoded(want), decoded(get(caller, "").Body.String())); diff != "" {
			t.Errorf("the document for %s (-want +got):\n%s", caller, diff)
		}
	}
	if again := get(aggregatorUser, get(aggregatorUser, "").Header().Get("Etag")); again.Code != http.StatusNotModified {
		t.Errorf("asking again gives %d", again.Code)
	}
}
