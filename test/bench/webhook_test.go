package main

import (
	"bytes"
	"encoding/pem"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/servertest/pooltest"
	v1 "github.com/strata/strata/pkg/apis/workloads/v1"
	"github.com/strata/strata/pkg/apiserver"
)

// The benchmark is fair only if its rules do what its webhook does.
func TestLintComparesTheRulesWithTheWebhook(t *testing.T) {
	t.Chdir(t.TempDir())
	write := func(name string, content []byte) {
		if err := os.WriteFile(name, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("api.yaml", []byte(must(poolFiles())))
	lint := func(convert converter, flags string) (string, error) {
		server := httptest.NewUnstartedServer(webhookHandler(convert))
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		defer server.Close()
		write("ca.crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
		var out bytes.Buffer
		err := apiserver.Run(t.Context(), pooltest.API(), strings.Fields("lint --api api.yaml --webhook "+server.URL+" "+flags), apiserver.Options{Stdout: &out, Stderr: &out})
		return out.String(), err
	}
	const trusting = "--webhook-ca-file ca.crt"
	typed := must(typedConverter())
	for name, convert := range map[string]converter{"Go types": typed, "rules": must(rulesConverter([]string{"api.yaml"}))} {
		if report, err := lint(convert, trusting); err != nil || strings.Contains(report, "webhook-loses") {
			t.Errorf("with %s: %v\n%s", name, err, report)
		}
	}

	planted := func(raw []byte, to schema.GroupVersion) (runtime.Object, error) {
		converted, err := typed(raw, to)
		if pool, ok := converted.(*v1.WorkerPool); ok && len(pool.Spec.Template.Containers) > 0 {
			pool.Spec.Template.Containers[0].Image += ":latest"
		}
		return converted, err
	}
	if report, err := lint(planted, trusting); err == nil || strings.Count(report, "[webhook-differs") != 1 || !strings.Contains(report, "v1: .spec.template.containers[*].image: ") {
		t.Errorf("with a planted difference: %v\n%s", err, report)
	}

	for flags, want := range map[string]string{"": "give its authority with --webhook-ca-file", trusting + " --webhook-server-name other.test": "has a certificate for another name"} {
		if report, err := lint(typed, flags); err == nil || !strings.Contains(report, want) {
			t.Errorf("want %q, got %v\n%s", want, err, report)
		}
	}
}
