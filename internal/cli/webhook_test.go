package cli_test

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/internal/webhook"
	"github.com/strata/strata/pkg/apiserver"
)

const webhookFiles = "--api=../../artifacts/examples/crd"

func TestTheWebhookServesWithoutACluster(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	log, ended := servertest.NewOutput(), make(chan error, 1)
	go func() {
		ended <- apiserver.Run(ctx, pooltest.API(), []string{"webhook", webhookFiles, "--secure-port=0", "--shutdown-delay-duration=2s"}, apiserver.Options{Stderr: log})
	}()
	var url string
	servertest.Eventually(t, func() error {
		if url = regexp.MustCompile(`https://127.0.0.1:\d+`).FindString(log.String()); url == "" {
			return errors.New("the log has no address: " + log.String())
		}
		return nil
	})
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	want := func(method, path, body, text string) *http.Response {
		t.Helper()
		request, _ := http.NewRequest(method, url+path, strings.NewReader(body))
		request.Header.Set("Content-Type", "application/json")
		response, err := client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = response.Body.Close() }()
		if answer, _ := io.ReadAll(response.Body); !strings.Contains(string(answer), text) {
			t.Errorf("%s answers %s, without %q", path, answer, text)
		}
		return response
	}
	const review = `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "request": {"uid": "1", "desiredAPIVersion": "messaging.example.com/v1",
		"objects": [{"apiVersion": "messaging.example.com/v1alpha1", "kind": "Queue", "metadata": {"name": "q"}, "spec": {"workers": 7}}]}}`
	want(http.MethodGet, "/readyz", "", "ok")
	want(http.MethodPost, webhook.ConvertPath, review, `"consumers":7`)
	want(http.MethodGet, "/metrics", "", `strata_webhook_request_duration_seconds_count{code="200",path="/strata/convert"} 1`)

	stop()
	want(http.MethodGet, "/readyz", "", "[-]shutdown failed")
	if !want(http.MethodPost, webhook.ConvertPath, review, `"consumers":7`).Close {
		t.Error("a webhook that is shutting down keeps its connection open")
	}
	if err := <-ended; err != nil {
		t.Error(err)
	}
}

func TestWrongUsageOfTheWebhook(t *testing.T) {
	for want, args := range map[string][]string{
		"give the CRDs and their Conversions with --api": {},
		"--service has no effect without":                {webhookFiles, "--service=a/b"},
		"each name a cluster":                            {webhookFiles, "--kubeconfig=file", "--in-cluster"},
		"need each other":                                {webhookFiles, "--tls-cert-file=file"},
		"out of range":                                   {webhookFiles, "--secure-port=70000"},
		"unknown flag":                                   {webhookFiles, "--etcd-servers=x"},
	} {
		_, _, err := servertest.Run(t, pooltest.API(), append([]string{"webhook"}, args...)...)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "webhook --help") {
			t.Errorf("%q: got %v, want wrong usage that says %q", args, err, want)
		}
	}
}
