package server_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/strata/strata/internal/servertest"
)

const group = "workloads.strata.dev"

var versions = []string{"v1", "v1beta1", "v1alpha1"}

func pools(version string) string {
	return "/apis/" + group + "/" + version + "/namespaces/default/workerpools"
}

func get(path string) servertest.Request {
	return servertest.Request{Method: http.MethodGet, Path: path}
}

func create(name, image string) servertest.Request {
	return servertest.Request{Method: http.MethodPost, Path: pools("v1"), Body: fmt.Sprintf(
		`{"metadata":{"name":%q},"spec":{"template":{"containers":[{"name":"main","image":%q},{"name":"logs","image":"logs"}]}}}`, name, image)}
}

// expect sends a request, and checks the answer's code and that it has each of the phrases.
func expect(t *testing.T, s *servertest.Server, request servertest.Request, wantCode int, phrases ...string) string {
	t.Helper()
	code, body := servertest.Do(t, s.Config, request)
	if code != wantCode {
		t.Fatalf("%s %s: got %d, want %d: %.500s", request.Method, request.Path, code, wantCode, body)
	}
	mentions(t, body, phrases...)
	return body
}

func mentions(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in: %.500s", phrase, text)
		}
	}
}

func await(t *testing.T, s *servertest.Server, request servertest.Request, wantCode int) {
	t.Helper()
	servertest.Eventually(t, func() error {
		if code, body := servertest.Do(t, s.Config, request); code != wantCode {
			return fmt.Errorf("%s %s: got %d, want %d: %.500s", request.Method, request.Path, code, wantCode, body)
		}
		return nil
	})
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	check(t, json.Unmarshal([]byte(text), &value))
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
