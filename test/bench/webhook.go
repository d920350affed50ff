package main

import (
	"encoding/json"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/pkg/apis/workloads"
	"github.com/strata/strata/pkg/apis/workloads/install"
)

// webhookCommand makes this program the CRD's conversion webhook.
const webhookCommand = "webhook"

type conversionRequest struct {
	UID               string            `json:"uid"`
	DesiredAPIVersion string            `json:"desiredAPIVersion"`
	Objects           []json.RawMessage `json:"objects"`
}

type conversionResponse struct {
	UID              string           `json:"uid"`
	ConvertedObjects []runtime.Object `json:"convertedObjects"`
	Result           metav1.Status    `json:"result"`
}

type conversionReview struct {
	metav1.TypeMeta `json:",inline"`
	Request         conversionRequest  `json:"request,omitzero"`
	Response        conversionResponse `json:"response,omitzero"`
}

type converter func(raw []byte, to schema.GroupVersion) (runtime.Object, error)

// typedConverter converts pools through the hub, with Strata's own converters.
func typedConverter() (converter, error) {
	scheme := runtime.NewScheme()
	if err := install.AddToScheme(scheme); err != nil {
		return nil, err
	}
	decoder := serializer.NewCodecFactory(scheme).UniversalDeserializer()
	return func(raw []byte, to schema.GroupVersion) (runtime.Object, error) {
		view, _, err := decoder.Decode(raw, nil, nil)
		if err != nil {
			return nil, err
		}
		var hub workloads.WorkerPool
		if err := scheme.Convert(view, &hub, nil); err != nil {
			return nil, err
		}
		return scheme.UnsafeConvertToVersion(&hub, to)
	}, nil
}

// rulesConverter stands in for a project's own webhook.
func rulesConverter(api []string) (converter, error) {
	set, err := crdfiles.Read(api...)
	if err != nil {
		return nil, err
	}
	kinds, err := set.Kinds()
	return func(raw []byte, to schema.GroupVersion) (runtime.Object, error) {
		var from metav1.TypeMeta
		if err := json.Unmarshal(raw, &from); err != nil {
			return nil, err
		}
		k := kinds[slices.IndexFunc(kinds, func(k *kind.Kind) bool { return k.GroupKind() == from.GroupVersionKind().GroupKind() })]
		hub, err := k.Unmarshal(raw, from.GroupVersionKind().Version)
		if err != nil {
			return nil, err
		}
		return k.View(hub, to.Version)
	}, err
}

func serveWebhook(address, files string, api []string) error {
	convert, err := typedConverter()
	if len(api) > 0 {
		convert, err = rulesConverter(api)
	}
	if err != nil {
		return err
	}
	return http.ListenAndServeTLS(address, files+".crt", files+".key", webhookHandler(convert))
}

func webhookHandler(convert converter) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var review conversionReview
		if err := json.NewDecoder(req.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		to := schema.FromAPIVersionAndKind(review.Request.DesiredAPIVersion, "").GroupVersion()
		response := conversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
		for _, raw := range review.Request.Objects {
			converted, err := convert(raw, to)
			if err != nil {
				response.Result = metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}
				break
			}
			response.ConvertedObjects = append(response.ConvertedObjects, converted)
		}
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		_ = json.NewEncoder(w).Encode(conversionReview{TypeMeta: review.TypeMeta, Response: response}) // The caller may have gone.
	})
}
