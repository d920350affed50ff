package check_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/strata/strata/internal/authoring/check"
	"github.com/strata/strata/internal/cli"
	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/pkg/apiserver"
	"github.com/strata/strata/pkg/generated/clientset/versioned"
)

// A fault stands between the command and a sound server, and makes it a faulty one.
type fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

func noFault(w http.ResponseWriter, r *http.Request, server http.Handler) { server.ServeHTTP(w, r) }

// is reports whether a request has the method, and a path that holds all the parts.
func is(r *http.Request, method string, parts ...string) bool {
	for _, part := range parts {
		if !strings.Contains(r.URL.Path, part) {
			return false
		}
	}
	return r.Method == method
}

// editing changes the body of each write that matches.
func editing(matches func(*http.Request) bool, edit func(obj map[string]any)) fault {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		var obj unstructured.Unstructured
		if matches(r) && json.NewDecoder(r.Body).Decode(&obj) == nil {
			edit(obj.Object)
			body, _ := obj.MarshalJSON()
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		}
		server.ServeHTTP(w, r)
	}
}

// rewriting changes the text of each answer that matches.
func rewriting(matches func(*http.Request) bool, replacements ...string) fault {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if !matches(r) {
			server.ServeHTTP(w, r)
			return
		}
		r.Header.Del("Accept-Encoding")
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, r)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(answer.Code)
		_, _ = io.WriteString(w, strings.NewReplacer(replacements...).Replace(answer.Body.String()))
	}
}

// refusing answers each request that matches with an error.
func refusing(matches func(*http.Request) bool, code int, message string) fault {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if !matches(r) {
			server.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(metav1.Status{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
			Status:   metav1.StatusFailure, Code: int32(code), Message: message,
		})
	}
}

// bench is a real server for the command to be run against.
type bench struct {
	*servertest.Server
	client versioned.Interface
}

type outcome struct {
	code           int
	stdout, stderr string
}

// run runs the command through a fault, and sees that it leaves no copy.
func (b bench) run(ctx context.Context, t *testing.T, f fault, sample string, args ...string) outcome {
	t.Helper()
	transport, err := rest.TransportFor(b.Config)
	if err != nil {
		t.Fatal(err)
	}
	target, err := url.Parse(b.Config.Host)
	if err != nil {
		t.Fatal(err)
	}
	server := httputil.NewSingleHostReverseProxy(target)
	server.Transport, server.ErrorLog = transport, log.New(io.Discard, "", 0)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { f(w, r, server) }))
	defer proxy.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	if err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"proxy": {Server: proxy.URL}},
		Contexts:       map[string]*clientcmdapi.Context{"proxy": {Cluster: "proxy"}},
		CurrentContext: "proxy",
	}, kubeconfig); err != nil {
		t.Fatal(err)
	}

	var stdout, stderr strings.Builder
	args = append([]string{"check", "--kubeconfig", kubeconfig, "-f", "-"}, args...)
	err = apiserver.Run(ctx, pooltest.API(), args, apiserver.Options{Stdin: strings.NewReader(sample), Stdout: &stdout, Stderr: &stderr})
	code := cli.Report(&stderr, "strata", err)

	left, err := b.client.WorkloadsV1().WorkerPools("").List(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if len(left.Items) > 0 {
		t.Errorf("%d copies are left", len(left.Items))
	}
	return outcome{code, stdout.String(), stderr.String()}
}

// with returns the details of the checks that have a result, by "NAME VERSION".
func (o outcome) with(t *testing.T, result check.Result) map[string]string {
	t.Helper()
	var report check.Report
	if err := json.Unmarshal([]byte(o.stdout), &report); err != nil {
		t.Fatalf("%v in %+v", err, o)
	}
	details := map[string]string{}
	for _, c := range report.Checks {
		if c.Result == result {
			details[c.Name+" "+c.Version] = c.Detail
		}
	}
	return details
}

func example(t *testing.T, version string) string {
	t.Helper()
	text, err := os.ReadFile("../../../artifacts/examples/" + version + ".yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
