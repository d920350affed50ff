// Command helper is the only other image that the nodes have. Without arguments
// it holds a pod's namespaces open. With the base name of a certificate and key,
// it is a webhook that annotates every object at /admit, and converts Widgets at /convert.
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

func main() {
	if len(os.Args) > 1 {
		http.Handle("/admit", webhook(admit))
		http.Handle("/convert", webhook(convert))
		go func() { log.Fatal(http.ListenAndServeTLS(":8443", os.Args[1]+".crt", os.Args[1]+".key", nil)) }()
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	<-stop
}

// review has the few fields of an AdmissionReview and a ConversionReview that are needed, which keeps the image small.
type review struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Request    struct {
		UID               string   `json:"uid"`
		DesiredAPIVersion string   `json:"desiredAPIVersion"`
		Objects           []widget `json:"objects"`
	} `json:"request"`
	Response struct {
		UID              string          `json:"uid"`
		Allowed          bool            `json:"allowed,omitempty"`
		PatchType        string          `json:"patchType,omitempty"`
		Patch            []byte          `json:"patch,omitempty"`
		Result           json.RawMessage `json:"result,omitempty"`
		ConvertedObjects []widget        `json:"convertedObjects,omitempty"`
	} `json:"response"`
}

type widget struct {
	APIVersion string                     `json:"apiVersion"`
	Kind       string                     `json:"kind"`
	Metadata   json.RawMessage            `json:"metadata,omitempty"`
	Spec       map[string]json.RawMessage `json:"spec,omitempty"`
	Status     json.RawMessage            `json:"status,omitempty"`
}

// webhook fills in the response of a review.
type webhook func(*review)

func (answer webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body review
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	body.Response.UID = body.Request.UID
	answer(&body)
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // The caller may have gone.
}

func admit(r *review) {
	r.Response.Allowed, r.Response.PatchType = true, "JSONPatch"
	r.Response.Patch = []byte(`[{"op": "add", "path": "/metadata/annotations", "value": {"admitted-by": "the webhook"}}]`)
}

func convert(r *review) {
	from, to := "size", "replicas"
	if strings.HasSuffix(r.Request.DesiredAPIVersion, "/v1alpha1") {
		from, to = to, from
	}
	r.Response.Result = json.RawMessage(`{"status": "Success"}`)
	for _, object := range r.Request.Objects {
		object.APIVersion = r.Request.DesiredAPIVersion
		if value, ok := object.Spec[from]; ok {
			object.Spec[to] = value
			delete(object.Spec, from)
		}
		r.Response.ConvertedObjects = append(r.Response.ConvertedObjects, object)
	}
}
