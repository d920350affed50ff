package encoding_test

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/strata/strata/internal/servertest"
)

const (
	asJSON     = "application/json"
	asTable    = asJSON + ";as=Table;v=v1;g=meta.k8s.io"
	asProtobuf = "application/vnd.kubernetes.protobuf"
)

var versions = []string{"v1", "v1beta1", "v1alpha1"}

func poolsAt(version, namespace string) string {
	if namespace != "" {
		namespace = "/namespaces/" + namespace
	}
	return "/apis/workloads.strata.dev/" + version + namespace + "/workerpools"
}

// client gives a server's answers as they are on the wire.
type client struct {
	t    *testing.T
	http *http.Client
	host string
}

func newClient(t *testing.T, config *rest.Config) client {
	t.Helper()
	c, err := rest.HTTPClientFor(config)
	if err != nil {
		t.Fatal(err)
	}
	return client{t, &http.Client{Transport: c.Transport, Timeout: servertest.WaitTimeout}, config.Host}
}

func (c client) open(method, path, accept string, body []byte) *http.Response {
	c.t.Helper()
	req, err := http.NewRequestWithContext(c.t.Context(), method, c.host+path, bytes.NewReader(body))
	if err != nil {
		c.t.Fatal(err)
	}
	req.Header.Set("Accept", accept)
	req.Header.Set("Content-Type", asJSON)
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.http.Do(req)
	if err != nil {
		c.t.Fatal(err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		text, _ := io.ReadAll(response.Body)
		c.t.Fatalf("%s %s: %s: %s", method, path, response.Status, text)
	}
	return response
}

func (c client) send(method, path, accept string, body []byte) []byte {
	c.t.Helper()
	response := c.open(method, path, accept, body)
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		c.t.Fatal(err)
	}
	return answer
}

// hits counts those of every server in this process.
func (c client) hits() int {
	c.t.Helper()
	_, rest, _ := strings.Cut(string(c.send(http.MethodGet, "/metrics", "text/plain", nil)), "\nstrata_encoding_cache_hits_total ")
	line, _, _ := strings.Cut(rest, "\n")
	count, err := strconv.Atoi(line)
	if err != nil {
		c.t.Fatal(err)
	}
	return count
}
