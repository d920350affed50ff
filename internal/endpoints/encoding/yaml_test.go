package encoding_test

import (
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
)

func TestYAMLKeepsEveryCharacter(t *testing.T) {
	const asYAML, asApply = "application/yaml", "application/apply-patch+yaml"
	s := servertest.Start(t, pooltest.API())
	pools := poolsAt("v1alpha1", "default")
	expect := func(code int, request servertest.Request) string {
		t.Helper()
		got, body := s.Do(request)
		if got != code {
			t.Fatalf("%s %s as %s: got %d, want %d: %.300s", request.Method, request.Path, request.Accept, got, code, body)
		}
		return body
	}
	texts := []string{"\x7f", "\u009f", "\ufffe", "a\u0085b", "a \u2028 b", "😀", "<<", "no", " a\n\tb\n"}
	sent, err := json.Marshal(map[string]any{
		"apiVersion": "workloads.strata.dev/v1alpha1", "kind": "WorkerPool",
		"metadata": map[string]any{"name": "pool", "annotations": map[string]string{"text": strings.Join(texts, "")}},
		"spec":     map[string]any{"image": "image\x7f", "command": texts},
	})
	if err != nil {
		t.Fatal(err)
	}
	// The first apply creates and the second updates, with the escapes that other JSON writers use.
	for i, body := range []string{string(sent), strings.NewReplacer("😀", `\ud83d\ude00`, "/", `\/`).Replace(string(sent))} {
		var pool struct{ Spec struct{ Command []string } }
		answer := expect([]int{http.StatusCreated, http.StatusOK}[i], servertest.Request{
			Method: http.MethodPatch, Path: pools + "/pool?fieldManager=test&fieldValidation=Strict", ContentType: asApply, Body: body})
		if err := json.Unmarshal([]byte(answer), &pool); err != nil || !reflect.DeepEqual(pool.Spec.Command, texts) {
			t.Errorf("applied %q, got %q (%v)", texts, pool.Spec.Command, err)
		}
	}

	for _, read := range []struct {
		code            int
		path, transform string
	}{
		{http.StatusOK, pools + "/pool", ""},
		{http.StatusOK, pools, ""},
		{http.StatusOK, pools + "?labelSelector=none", ""},
		{http.StatusOK, pools + "/pool", ";as=PartialObjectMetadata;v=v1;g=meta.k8s.io"},
		{http.StatusOK, pools, ";as=PartialObjectMetadataList;v=v1;g=meta.k8s.io"},
		{http.StatusNotFound, pools + "/%7F", ""},
	} {
		var want, got any
		inJSON := expect(read.code, servertest.Request{Method: http.MethodGet, Path: read.path, Accept: asJSON + read.transform})
		inYAML := expect(read.code, servertest.Request{Method: http.MethodGet, Path: read.path, Accept: asYAML + read.transform})
		if err := yaml.Unmarshal([]byte(inYAML), &got); err != nil || json.Unmarshal([]byte(inJSON), &want) != nil ||
			!reflect.DeepEqual(got, want) || !strings.HasPrefix(inYAML, "apiVersion: ") {
			t.Errorf("%+v (%v):\n%s\nis not\n%s", read, err, inYAML, inJSON)
		}
	}

	exported := expect(http.StatusOK, servertest.Request{Method: http.MethodGet, Path: pools + "/pool", Accept: asYAML})
	if after := expect(http.StatusOK, servertest.Request{Method: http.MethodPut, Path: pools + "/pool", ContentType: asYAML, Accept: asYAML, Body: exported}); after != exported {
		t.Errorf("a PUT of\n%s\nleft\n%s", exported, after)
	}

	for accept, want := range map[string]string{
		asYAML + strings.TrimPrefix(asTable, asJSON): asYAML, "text/html, " + asYAML: asYAML, asJSON + ", " + asYAML: asJSON, asJSON + ";q=0.5, " + asYAML: asYAML,
	} {
		response := newClient(t, s.Config).open(http.MethodGet, pools, accept, nil)
		body, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if got := response.Header.Get("Content-Type"); err != nil || got != want || json.Valid(body) != (want == asJSON) {
			t.Errorf("Accept: %s gave %s (%v): %.100s", accept, got, err, body)
		}
	}
}
