package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic/fake"
	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/kind/crdfiles"
)

// test/webhook has the tests that need a kube-apiserver.

const (
	wide, narrow = "messaging.example.com/v1", "messaging.example.com/v1alpha1"
	// secret stands in each object, and must stand in no refusal.
	secret = "s3cr3t"
	queue  = `{"apiVersion":"` + wide + `","kind":"Queue","metadata":{"name":"orders","namespace":"default","uid":"1","labels":{"team":"blue"},
		"managedFields":[{"apiVersion":"` + wide + `","fieldsType":"FieldsV1","manager":"kubectl","operation":"Update",
		"fieldsV1":{"f:spec":{".":{},"f:consumers":{},"f:deadLetter":{".":{},"f:afterAttempts":{},"f:queue":{}},"f:delivery":{},"f:retention":{".":{},"f:seconds":{}}}}}]},
		"spec":{"consumers":3,"deadLetter":{"afterAttempts":5,"queue":"` + secret + `"},"delivery":"AtLeastOnce","retention":{"seconds":5400}}}`
)

func newHandler(t testing.TB, edit func(live *apiextensionsv1.CustomResourceDefinition)) *Handler {
	return handlerOf(t, "../../artifacts/examples/crd", edit)
}

func handlerOf(t testing.TB, files string, edit func(live *apiextensionsv1.CustomResourceDefinition)) *Handler {
	set, err := crdfiles.Read(files)
	if err != nil {
		t.Fatal(err)
	}
	kinds, err := set.Kinds()
	if err != nil {
		t.Fatal(err)
	}
	live := kinds[0].CRD.DeepCopy()
	live.Spec.Conversion, live.Status.StoredVersions = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter}, []string{"v1"}
	if edit != nil {
		edit(live)
	}
	h, err := New(kinds, Options{LiveCRD: func(string) *apiextensionsv1.CustomResourceDefinition { return live }})
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func post(h *Handler, path, body string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	h.ServeHTTP(response, httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)))
	return response
}

func conversionOf(desired string, objects ...string) string {
	return `{"kind":"ConversionReview","apiVersion":"apiextensions.k8s.io/v1","request":{"uid":"7","desiredAPIVersion":"` + desired + `","objects":[` + strings.Join(objects, ",") + `]}}`
}

func admissionOf(operation, resource, object, old string) string {
	return `{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":{"uid":"7","operation":"` + operation + `",
		"resource":{"group":"messaging.example.com","version":"v1","resource":"` + resource + `"},"object":` + object + `,"oldObject":` + old + `}}`
}

func answerTo(t *testing.T, h *Handler, review string) *apiextensionsv1.ConversionResponse {
	t.Helper()
	var answer apiextensionsv1.ConversionReview
	if body := post(h, ConvertPath, review).Body; json.Unmarshal(body.Bytes(), &answer) != nil || answer.Response == nil || answer.Response.UID != "7" {
		t.Fatalf("the answer is %s", body)
	}
	return answer.Response
}

func converted(t *testing.T, h *Handler, desired, object string) (obj unstructured.Unstructured, text string) {
	t.Helper()
	response := answerTo(t, h, conversionOf(desired, object))
	if len(response.ConvertedObjects) != 1 || obj.UnmarshalJSON(response.ConvertedObjects[0].Raw) != nil {
		t.Fatalf("the response is %+v", response)
	}
	return obj, string(response.ConvertedObjects[0].Raw)
}

func TestAnObjectComesBackFromAnotherVersion(t *testing.T) {
	h := newHandler(t, nil)
	there, text := converted(t, h, narrow, queue)
	if want := map[string]any{"workers": int64(3), "mode": "retry", "ttl": "1h30m0s"}; !reflect.DeepEqual(there.Object["spec"], want) {
		t.Errorf("the narrow spec is %v, want %v", there.Object["spec"], want)
	}
	var want unstructured.Unstructured
	if err := want.UnmarshalJSON([]byte(queue)); err != nil {
		t.Fatal(err)
	}
	want.SetManagedFields(nil)
	if back, _ := converted(t, h, wide, text); !reflect.DeepEqual(back, want) {
		t.Errorf("got %v, want %v", back, want)
	}
}

func TestTheContentCountsAgainstAStaleCarrier(t *testing.T) {
	h := newHandler(t, nil)
	_, text := converted(t, h, wide, `{"apiVersion":"`+narrow+`","kind":"Queue","metadata":{},"spec":{"ttl":"90m"}}`)
	for seconds, want := range map[string]any{`{"seconds":5400}`: "90m", `{"seconds":60}`: "1m0s", `{}`: nil} {
		back, _ := converted(t, h, narrow, strings.Replace(text, `{"seconds":5400}`, seconds, 1))
		if ttl := back.Object["spec"].(map[string]any)["ttl"]; ttl != want {
			t.Errorf("with the retention %s, the ttl is %v, want %v", seconds, ttl, want)
		}
	}
}

func TestTheObjectsMayPrecedeTheirVersion(t *testing.T) {
	review := `{"request":{"objects":[` + queue + "," + queue + `],"desiredAPIVersion":"` + narrow + `","uid":"7"},"kind":"ConversionReview","apiVersion":"apiextensions.k8s.io/v1"}`
	if response := answerTo(t, newHandler(t, nil), review); len(response.ConvertedObjects) != 2 || response.Result.Status != "Success" {
		t.Errorf("the response is %+v", response)
	}
}

func TestRulesThatDoNotFitTheCRDConvertNothing(t *testing.T) {
	h := newHandler(t, func(live *apiextensionsv1.CustomResourceDefinition) {
		live.Spec.Versions[1].Schema.OpenAPIV3Schema.Properties["spec"].Properties["ttl"] = apiextensionsv1.JSONSchemaProps{Type: "boolean"}
	})
	if result := answerTo(t, h, conversionOf(narrow, queue)).Result; !strings.Contains(result.Message, "give both the same files") {
		t.Errorf("the result is %+v", result)
	}
}

func TestAFieldOfANewerCRDIsNeverDropped(t *testing.T) {
	h := newHandler(t, nil)
	unowned := strings.Replace(queue, `"consumers":3`, `"consumers":3,"color":"red"`, 1)
	owned := strings.Replace(unowned, `"f:consumers":{}`, `"f:consumers":{},"f:color":{}`, 1)
	if body := post(h, MutatePath, admissionOf("CREATE", "queues", owned, "null")).Body.String(); !strings.Contains(body, `"code":429`) {
		t.Errorf("a client's field gets %s", body)
	}
	if body := post(h, MutatePath, admissionOf("CREATE", "queues", unowned, "null")).Body.String(); !strings.Contains(body, `"allowed":true`) {
		t.Errorf("a field that other admission added, and that kube-apiserver will prune, gets %s", body)
	}
	if result := answerTo(t, h, conversionOf(narrow, unowned)).Result; !strings.Contains(result.Message, "spec.color") {
		t.Errorf("a stored field gets %+v", result)
	}
	h.resources[0].liveCRD = nil
	view, text := converted(t, h, narrow, unowned)
	if result := answerTo(t, h, conversionOf(wide, text)).Result; view.GetAnnotations()[IncompleteKey("messaging.example.com")] != "v1" || result.Status != "Failure" {
		t.Errorf("with no cluster, a stored field gives the view %s, and storing that gives %+v", text, result)
	}
}

func TestAScaleReviewTellsNothingOfAnObjectThatItsSenderHasNotRead(t *testing.T) {
	h, stored := newHandler(t, nil), &unstructured.Unstructured{}
	if err := stored.UnmarshalJSON([]byte(queue)); err != nil {
		t.Fatal(err)
	}
	stored.SetResourceVersion("5")
	stored.SetAnnotations(map[string]string{IncompleteKey("messaging.example.com"): "v1alpha1"})
	h.options.Objects = fake.NewSimpleDynamicClient(runtime.NewScheme(), stored)
	answer := func(name, uid string) string {
		scale := `{"apiVersion":"autoscaling/v1","kind":"Scale","metadata":{"uid":"` + uid + `","resourceVersion":"5"},"spec":{"replicas":1}}`
		review := strings.Replace(admissionOf("UPDATE", "queues", scale, scale), `"uid":"7"`, `"uid":"7","subResource":"scale","namespace":"default","name":"`+name+`"`, 1)
		return post(h, ValidatePath, review).Body.String()
	}
	if missing, guessed, known := answer("other", "2"), answer("orders", "2"), answer("orders", "1"); guessed != missing || !strings.Contains(known, "use v1alpha1") {
		t.Errorf("a missing object gets %s, a wrong uid %s, and the right one %s", missing, guessed, known)
	}
}

func TestAWriteThatAdmissionMissedIsNotStoredIncomplete(t *testing.T) {
	h := newHandler(t, func(live *apiextensionsv1.CustomResourceDefinition) {
		live.Spec.Versions[0].Storage, live.Spec.Versions[1].Storage, live.Status.StoredVersions = false, true, []string{"v1alpha1"}
	})
	large := strings.Replace(queue, secret, strings.Repeat("x", 300<<10), 1)
	if result := answerTo(t, h, conversionOf(narrow, large)).Result; !strings.Contains(result.Message, "cannot carry") {
		t.Errorf("the result is %+v", result)
	}
}

// withMetadata adds members, given as JSON, to the metadata of the queue or a copy of it.
func withMetadata(object, members string) string {
	return strings.Replace(object, `"uid":"1"`, `"uid":"1",`+members, 1)
}

// kube-apiserver compares resourceVersions as numbers, so it stores a write with 05 over 5.
func TestOnlyAStaleWriteIsLeftToKubeAPIServer(t *testing.T) {
	h, old := newHandler(t, nil), withMetadata(queue, `"resourceVersion":"5"`)
	for revision, wantsPatch := range map[string]bool{"5": true, "05": true, "4": false, "50": false, "": false} {
		forged := withMetadata(queue, `"resourceVersion":"`+revision+`","annotations":{"messaging.example.com/carried-spec":"forged"}`)
		if body := post(h, MutatePath, admissionOf("UPDATE", "queues", forged, old)).Body.String(); strings.Contains(body, `"patch"`) != wantsPatch {
			t.Errorf("a forged carrier with the resourceVersion %q gets %s", revision, body)
		}
	}
}

const incompleteMark = `"annotations":{"messaging.example.com/whole-at":"v1alpha1"}`

// An export of an incomplete view can be created while no admission runs.
func TestAStoredMarkFailsNoList(t *testing.T) {
	view, text := converted(t, newHandler(t, nil), narrow, withMetadata(queue, incompleteMark))
	if _, isMarked := view.GetAnnotations()[IncompleteKey("messaging.example.com")]; isMarked || !strings.Contains(text, secret) {
		t.Errorf("the version that the mark names shows %s", text)
	}
	// While objects are stored at that version, the view may be one that an apply passes through.
	h := newHandler(t, func(live *apiextensionsv1.CustomResourceDefinition) {
		live.Status.StoredVersions = []string{"v1alpha1", "v1"}
	})
	if result := answerTo(t, h, conversionOf(narrow, withMetadata(queue, incompleteMark))).Result; !strings.Contains(result.Message, "would lose them") {
		t.Errorf("a view that may be incomplete gets %+v", result)
	}
}

// kube-apiserver writes the object back for every delete that must wait, and not only for the first.
func TestNoDeleteStoresAnIncompleteView(t *testing.T) {
	const finalizer, terminating = `,"finalizers":["example.com/hold"]`, `,"deletionTimestamp":"2020-01-01T00:00:00Z"`
	h := newHandler(t, nil)
	for members, isRefused := range map[string]bool{"": false, finalizer: true, finalizer + terminating: true} {
		body := post(h, ValidatePath, admissionOf("DELETE", "queues", "null", withMetadata(queue, incompleteMark+members))).Body.String()
		if strings.Contains(body, "use v1alpha1") != isRefused {
			t.Errorf("a delete of an incomplete view with %q gets %s", members, body)
		}
	}
}

func TestBadReviewsAreRefusedWithoutTheirContent(t *testing.T) {
	h, good := newHandler(t, nil), conversionOf(narrow, queue)
	otherKind, otherVersion := strings.Replace(queue, "Queue", "Topic", 1), strings.Replace(queue, "/v1", "/v9", 1)
	for name, c := range map[string]struct {
		path, body string
		code       int
		want       string
	}{
		"another path":           {"/convert", good, 404, ConvertPath},
		"no body":                {ConvertPath, "", 400, "valid JSON"},
		"cut short":              {ConvertPath, good[:strings.Index(good, secret)+len(secret)], 400, "valid JSON"},
		"trailing text":          {ConvertPath, good + secret, 400, "valid JSON"},
		"a list":                 {MutatePath, "[" + queue + "]", 400, "valid JSON"},
		"nested without end":     {ConvertPath, conversionOf(narrow, `{"spec":`+strings.Repeat("[", 1<<20)), 400, "valid JSON"},
		"too many values":        {ConvertPath, conversionOf(narrow, `{"spec":[`+strings.Repeat("0,", maxValues)+`0]}`), 400, "limit of 1048576 values"},
		"a number out of range":  {ConvertPath, conversionOf(narrow, `{"spec":1e999}`), 400, "valid JSON"},
		"a number as annotation": {ConvertPath, conversionOf(narrow, `{"metadata":{"annotations":{"`+secret+`":1}}}`), 400, "valid JSON"},
		"no request":             {ConvertPath, `{"kind":"ConversionReview","apiVersion":"apiextensions.k8s.io/v1"}`, 400, "desiredAPIVersion"},
		"the other review":       {ValidatePath, good, 400, "must be an AdmissionReview"},
		"oversized":              {MutatePath, strings.Repeat(" ", maxAdmissionBytes+1), 413, "12 MiB"},
		"a null object":          {ConvertPath, conversionOf(narrow, queue, "null", queue), 200, "is null"},
		"another kind":           {ConvertPath, conversionOf(narrow, queue, otherKind), 200, "no CRD for"},
		"from another version":   {ConvertPath, conversionOf(narrow, otherVersion), 200, "no version"},
		"to another version":     {ConvertPath, conversionOf("messaging.example.com/v9", queue), 200, "no version"},
		"to another group":       {ConvertPath, conversionOf("example.com/v1", queue), 200, "no version of its group"},
		"another resource":       {MutatePath, admissionOf("CREATE", "topics", queue, "null"), 200, "no CRD for"},
		"a misplaced object":     {MutatePath, admissionOf("CREATE", "queues", otherKind, "null"), 200, "another kind"},
		"no old object":          {ValidatePath, admissionOf("UPDATE", "queues", queue, "null"), 200, "lacks one of its objects"},
		"another operation":      {MutatePath, admissionOf("CONNECT", "queues", queue, queue), 200, "no create, update or delete"},
		"malformed metadata":     {MutatePath, admissionOf("CREATE", "queues", strings.Replace(queue, `"1"`, `["`+secret+`"]`, 1), "null"), 200, "malformed metadata"},
	} {
		response := post(h, c.path, c.body)
		if body := response.Body.String(); response.Code != c.code || !strings.Contains(body, c.want) || strings.Contains(body, secret) ||
			c.code == http.StatusOK && (!json.Valid([]byte(body)) || !strings.Contains(body, `"Failure"`)) {
			t.Errorf("%s: got %d %.300s; want %d and %q", name, response.Code, body, c.code, c.want)
		}
	}
	if response := answerTo(t, h, good); len(response.ConvertedObjects) != 1 {
		t.Errorf("after the bad reviews, a good one gets %+v", response)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestABodyWithNoEndIsCutOff(t *testing.T) {
	response := httptest.NewRecorder()
	newHandler(t, nil).ServeHTTP(response, httptest.NewRequest(http.MethodPost, ValidatePath, endless{}))
	if response.Code != http.StatusRequestEntityTooLarge {
		t.Errorf("got %d %s", response.Code, response.Body)
	}
}

func TestLargeReviewsShareOneBound(t *testing.T) {
	h := newHandler(t, nil)
	if !h.largeReviews.TryAcquire(maxLargeBytes) {
		t.Fatal("an idle handler has no room")
	}
	givenUp, cancel := context.WithCancel(t.Context())
	cancel()
	code := func(ctx context.Context, padding int) int {
		response := httptest.NewRecorder()
		h.ServeHTTP(response, httptest.NewRequestWithContext(ctx, http.MethodPost, ConvertPath, strings.NewReader(strings.Repeat(" ", padding)+conversionOf(narrow, queue))))
		return response.Code
	}
	if small, large := code(givenUp, 0), code(givenUp, maxPooledBytes); small != http.StatusOK || large != http.StatusTooManyRequests {
		t.Errorf("with no room, a small review gets %d and a large one %d", small, large)
	}
	h.largeReviews.Release(maxLargeBytes)
	if large := code(t.Context(), maxPooledBytes); large != http.StatusOK || !h.largeReviews.TryAcquire(maxLargeBytes) {
		t.Errorf("with room, a large review gets %d, or keeps that room", large)
	}
}

func TestAWriteThatNeedsNoChangeGetsNoPatch(t *testing.T) {
	var review admissionv1.AdmissionReview
	body := post(newHandler(t, nil), MutatePath, admissionOf("UPDATE", "queues", strings.Replace(queue, `"consumers":3`, `"consumers":4`, 1), queue)).Body
	if json.Unmarshal(body.Bytes(), &review) != nil || !review.Response.Allowed || review.Response.Patch != nil {
		t.Errorf("the answer is %s", body)
	}
}

// What Kubernetes reads as JSON is read the same here, and written so that it reads the same again.
func FuzzJSONIsReadAsKubernetesDoes(f *testing.F) {
	for _, seed := range []string{queue, `{"a":[1,1.5,1e3,-0,9223372036854775807,9223372036854775808,null,true,[],{}],"":"{","é\n":"\ud83d\ude00<\u0000["}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var content map[string]any
		if kjson.UnmarshalCaseSensitivePreserveInts([]byte(text), &content) != nil {
			return
		}
		// kube-apiserver sends what it has encoded itself.
		sent, err := json.Marshal(content)
		var want, again any
		if err != nil || kjson.UnmarshalCaseSensitivePreserveInts(sent, &want) != nil {
			t.Fatalf("%q does not encode: %v", text, err)
		}
		got, out := new(reader).reset(sent).readValue(), &writer{}
		out.writeValue(got)
		if err := kjson.UnmarshalCaseSensitivePreserveInts(out.data, &again); err != nil || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(again, want) {
			t.Errorf("%s is read as %#v, and written as %s (%v)", sent, got, out.data, err)
		}
	})
}

func BenchmarkReviews(b *testing.B) {
	h := newHandler(b, nil)
	update := admissionOf("UPDATE", "queues", strings.Replace(queue, `"consumers":3`, `"consumers":4`, 1), queue)
	for path, review := range map[string]string{ConvertPath: conversionOf(narrow, queue), MutatePath: update, ValidatePath: update} {
		b.Run(strings.TrimPrefix(path, "/strata/"), func(b *testing.B) {
			b.ReportAllocs()
			request, body := httptest.NewRequest(http.MethodPost, path, nil), []byte(review)
			for b.Loop() {
				request.Body = io.NopCloser(bytes.NewReader(body))
				h.ServeHTTP(&httptest.ResponseRecorder{}, request)
			}
		})
	}
}
