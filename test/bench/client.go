package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// client has an HTTP/2 connection of its own, as a separate program would.
type client struct {
	*http.Client
	host string
}

func newClients(config *rest.Config, count int) ([]client, error) {
	clients := make([]client, count)
	for i := range clients {
		security, err := rest.TLSConfigFor(config)
		if err != nil {
			return nil, err
		}
		clients[i] = client{&http.Client{Transport: &http.Transport{TLSClientConfig: security, ForceAttemptHTTP2: true}}, config.Host}
	}
	return clients, nil
}

// call is one request. Like client-go, it accepts gzip unless told otherwise.
type call struct {
	method, path        string
	contentType, accept string
	body                []byte
	uncompressed        bool
	// buffer, if set, is room for the answer.
	buffer []byte
}

func mergePatch(path, patch string) call {
	return call{method: http.MethodPatch, path: path, contentType: string(types.MergePatchType), body: []byte(patch)}
}

// toJSON is for values that the benchmark has made itself.
func toJSON(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

func (c client) open(ctx context.Context, call call) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, call.method, c.host+call.path, bytes.NewReader(call.body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", cmp.Or(call.accept, "application/json"))
	req.Header.Set("Content-Type", cmp.Or(call.contentType, "application/json"))
	req.Header.Set("User-Agent", "bench")
	if call.uncompressed {
		req.Header.Set("Accept-Encoding", "identity")
	}
	response, err := c.Do(req)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	body, _ := readAll(response, nil)
	return nil, fmt.Errorf("%s %s: %s: %.500s", req.Method, call.path, response.Status, body)
}

func (c client) send(ctx context.Context, call call) ([]byte, error) {
	response, err := c.open(ctx, call)
	if err != nil {
		return nil, err
	}
	return readAll(response, call.buffer)
}

func readAll(response *http.Response, buffer []byte) ([]byte, error) {
	defer func() { _ = response.Body.Close() }()
	body := bytes.NewBuffer(buffer[:0])
	_, err := body.ReadFrom(response.Body)
	return body.Bytes(), err
}
