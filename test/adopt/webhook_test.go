//go:build e2e

package adopt

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// webhook is the team's own: it converts Widgets, and can hold a write in admission.
type webhook struct {
	server *httptest.Server
	off    atomic.Bool
	// held receives a channel for each write in admission, which goes on when that is closed.
	held chan chan struct{}
}

func startWebhook(t testing.TB) *webhook {
	h := &webhook{held: make(chan chan struct{})}
	mux := http.NewServeMux()
	mux.HandleFunc("/convert", h.convert)
	mux.HandleFunc("/hold", h.hold)
	h.server = httptest.NewUnstartedServer(mux)
	h.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	h.server.StartTLS()
	t.Cleanup(h.server.Close)
	return h
}

func (h *webhook) clientConfig(path string) string {
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: h.server.Certificate().Raw})
	return fmt.Sprintf("{url: %q, caBundle: %s}", h.server.URL+path, base64.StdEncoding.EncodeToString(ca))
}

func (h *webhook) convert(w http.ResponseWriter, r *http.Request) {
	var review apiextensionsv1.ConversionReview
	if h.off.Load() || json.NewDecoder(r.Body).Decode(&review) != nil {
		panic(http.ErrAbortHandler)
	}
	from, to := "size", "replicas"
	if strings.HasSuffix(review.Request.DesiredAPIVersion, "/v1alpha1") {
		from, to = to, from
	}
	review.Response = &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	for _, raw := range review.Request.Objects {
		widget := &unstructured.Unstructured{}
		if widget.UnmarshalJSON(raw.Raw) != nil {
			panic(http.ErrAbortHandler)
		}
		widget.SetAPIVersion(review.Request.DesiredAPIVersion)
		if spec, _ := widget.Object["spec"].(map[string]any); spec[from] != nil {
			spec[to] = spec[from]
			delete(spec, from)
		}
		review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, runtime.RawExtension{Object: widget})
	}
	review.Request = nil
	reply(w, review)
}

func (h *webhook) hold(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if json.NewDecoder(r.Body).Decode(&review) != nil {
		panic(http.ErrAbortHandler)
	}
	if *review.Request.DryRun {
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Result: &metav1.Status{Message: "the holding webhook is on"}}
		reply(w, review)
		return
	}
	release := make(chan struct{})
	select {
	case h.held <- release:
		select {
		case <-release:
		case <-r.Context().Done():
		}
	case <-r.Context().Done():
	}
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	reply(w, review)
}

func reply(w http.ResponseWriter, review any) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	_ = json.NewEncoder(w).Encode(review) // The caller may have gone.
}
