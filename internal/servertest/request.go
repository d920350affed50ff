package servertest

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

// Request is a plain HTTP request, for what a Kubernetes client would not send
// or would hide.
type Request struct {
	Method, Path string
	// ContentType defaults to JSON.
	ContentType, Accept string
	Body                string
}

// Do sends a request as the admin.
func (s *Server) Do(request Request) (code int, body string) {
	s.t.Helper()
	return Do(s.t, s.Config, request)
}

// Do sends a request once, and fails the test if no answer comes.
func Do(t testing.TB, config *rest.Config, request Request) (code int, body string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), WaitTimeout)
	defer cancel()
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		t.Fatal(err)
	}
	sent, err := http.NewRequestWithContext(ctx, request.Method, config.Host+request.Path, strings.NewReader(request.Body))
	if err != nil {
		t.Fatal(err)
	}
	sent.Header.Set("Content-Type", cmp.Or(request.ContentType, "application/json"))
	sent.Header.Set("Accept", cmp.Or(request.Accept, "application/json"))
	response, err := client.Do(sent)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(content)
}
