package crdkeeper

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/strata/strata/internal/kind"
)

func TestVersionsAtRisk(t *testing.T) {
	version := func(name, field string) apiextensionsv1.CustomResourceDefinitionVersion {
		schema := &apiextensionsv1.JSONSchemaProps{Properties: map[string]apiextensionsv1.JSONSchemaProps{field: {Type: "string"}}}
		return apiextensionsv1.CustomResourceDefinitionVersion{Name: name, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: schema}}
	}
	for name, test := range map[string]struct {
		edit func(*crd)
		want []string
	}{
		"one stored version":  {func(*crd) {}, []string{"v2"}},
		"two stored versions": {func(c *crd) { c.Status.StoredVersions = []string{"v1", "v2"} }, []string{"v1", "v2"}},
		"one schema":          {func(c *crd) { c.Spec.Versions[1] = version("v2", "size") }, nil},
		"another webhook":     {func(c *crd) { c.Spec.Conversion.Strategy = apiextensionsv1.WebhookConverter }, nil},
		"released":            {func(c *crd) { c.Annotations = map[string]string{ReleaseAnnotation: "off"} }, nil},
	} {
		c := &crd{}
		c.Spec.Versions = append(c.Spec.Versions, version("v1", "size"), version("v2", "replicas"))
		c.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.NoneConverter}
		c.Status.StoredVersions = []string{"v1"}
		test.edit(c)
		if got := versionsAtRisk(c); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func post(path, body string) *httptest.ResponseRecorder {
	k := &Keeper{
		Catalog: &kind.Catalog{Name: "strata"}, Namespace: "ops", Service: "hook", Port: 443,
		CABundle:  func() ([]byte, error) { return []byte("ca"), nil },
		resources: map[string]*resource{"queues.example.com": {}},
	}
	mux, answer := http.NewServeMux(), httptest.NewRecorder()
	k.Install(mux)
	mux.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)))
	return answer
}

func review(t *testing.T, path, metadata string) *admissionv1.AdmissionResponse {
	t.Helper()
	var answer admissionv1.AdmissionReview
	body := post(path, `{"request": {"uid": "7", "resource": {"resource": "customresourcedefinitions"}, "object": {"metadata": `+metadata+`}}}`).Body
	if err := json.Unmarshal(body.Bytes(), &answer); err != nil || answer.Response.UID != "7" {
		t.Fatalf("got %s (%v)", body, err)
	}
	return answer.Response
}

func TestAReviewSetsTheConversionAndLeavesItUnowned(t *testing.T) {
	response := review(t, CRDPath, `{"name": "queues.example.com", "managedFields": [
		{"manager": "helm", "fieldsV1": {"f:spec": {"f:conversion": {"f:strategy": {}}, "f:group": {}}}},
		{"manager": "cainjector", "fieldsV1": {"f:spec": {"f:conversion": {"f:webhook": {"f:clientConfig": {"f:caBundle": {}}}}}}}]}`)
	const want = `[{"op":"add","path":"/spec/conversion","value":{"strategy":"Webhook","webhook":{"clientConfig":{"service":` +
		`{"namespace":"ops","name":"hook","path":"/strata/convert","port":443},"caBundle":"Y2E="},"conversionReviewVersions":["v1"]}}},` +
		`{"op":"add","path":"/metadata/managedFields","value":[{"manager":"helm","fieldsV1":{"f:spec":{"f:group":{}}}}]}]`
	if !response.Allowed || string(response.Patch) != want {
		t.Errorf("got %v with the patch\n%s\nwant\n%s", response.Result, response.Patch, want)
	}
}

func TestRefusals(t *testing.T) {
	if response := review(t, CRDPath, `{"name": "others.example.com"}`); response.Allowed || !strings.Contains(response.Result.Message, "has no files for the CRD") {
		t.Errorf("another CRD gets %v", response)
	}
	created := post(CRDPath, `{"request": {"operation": "CREATE", "resource": {"resource": "customresourcedefinitions"}, "object": {"metadata": {"name": "others.example.com"}}}}`).Body.String()
	if !strings.Contains(created, `"allowed": true`) || strings.Contains(created, "patch") {
		t.Errorf("a new CRD that only newer replicas have files for gets %s", created)
	}
	if response := review(t, HoldPath, `{}`); response.Allowed || response.Result.Code != http.StatusTooManyRequests || response.Result.Details.RetryAfterSeconds == 0 {
		t.Errorf("a held write gets %v, which client-go would not repeat", response)
	}
	for _, body := range []string{"", "{}", "[", strings.Repeat(" ", maxReviewBytes) + `{"request": {}}`} {
		if code := post(CRDPath, body).Code; code != http.StatusBadRequest {
			t.Errorf("a body of %d bytes gets %d", len(body), code)
		}
	}
}
