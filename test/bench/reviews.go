package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// reviewsOf sends the conversion webhook stored objects, to convert to the clients'
// version. Nothing else runs meanwhile, so that gives the webhook's own cost.
func reviewsOf(batch int) func(*trial, context.Context) error {
	return func(t *trial, ctx context.Context) error {
		// kube-apiserver calls a Service with HTTP/1.1. The process on this port is the trial's own.
		transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
		clients := make([]client, t.clients)
		for i := range clients {
			clients[i] = client{&http.Client{Transport: transport.Clone()}, t.webhookURL}
		}
		objectsOf := func(first int) (objects []int) {
			for n := range batch {
				objects = append(objects, (first+n)%t.objects)
			}
			return objects
		}
		return t.measure(ctx, load{
			clients: clients, objects: numbers(0, t.clients+max(1, min(t.requests, 3*t.requests/batch))),
			request: func(n int) call { return t.reviewCall(objectsOf(n * batch)) },
			check:   func(n int, body []byte) error { return t.checkReview(objectsOf(n*batch), body) },
		})
	}
}

func (t *trial) reviewCall(objects []int) call {
	request := &apiextensionsv1.ConversionRequest{UID: uuid.NewUUID(), DesiredAPIVersion: t.subject.apiVersion()}
	for _, i := range objects {
		request.Objects = append(request.Objects, runtime.RawExtension{Raw: []byte(t.storedValue(i))})
	}
	return call{method: http.MethodPost, uncompressed: true, body: toJSON(apiextensionsv1.ConversionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: "ConversionReview"}, Request: request,
	})}
}

func (t *trial) checkReview(objects []int, body []byte) error {
	var review apiextensionsv1.ConversionReview
	if err := json.Unmarshal(body, &review); err != nil || review.Response == nil || len(review.Response.ConvertedObjects) != len(objects) {
		return fmt.Errorf("wrong answer to a review of %d objects: %.500s", len(objects), body)
	}
	for n, i := range objects {
		if err := t.subject.check(i, state{}, review.Response.ConvertedObjects[n].Raw); err != nil {
			return err
		}
	}
	return nil
}
