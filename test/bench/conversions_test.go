package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/pkg/apis/workloads/install"
	v1 "github.com/strata/strata/pkg/apis/workloads/v1"
	"github.com/strata/strata/pkg/apis/workloads/v1beta1"
)

func counted[In, Out any](scheme *runtime.Scheme, count *atomic.Int64, convert func(*In, *Out, conversion.Scope) error) error {
	return scheme.AddConversionFunc((*In)(nil), (*Out)(nil), func(in, out any, scope conversion.Scope) error {
		count.Add(1)
		return convert(in.(*In), out.(*Out), scope)
	})
}

// BenchmarkConversionsPerWrite counts all the conversions of a real server, its
// watch cache's too, for writes at v1beta1 to a pool that is stored at v1.
func BenchmarkConversionsPerWrite(b *testing.B) {
	var count atomic.Int64
	api := pooltest.API()
	api.AddToScheme = func(s *runtime.Scheme) error {
		return errors.Join(install.AddToScheme(s),
			counted(s, &count, v1.Convert_v1_WorkerPool_To_workloads_WorkerPool), counted(s, &count, v1.Convert_workloads_WorkerPool_To_v1_WorkerPool),
			counted(s, &count, v1beta1.Convert_v1beta1_WorkerPool_To_workloads_WorkerPool), counted(s, &count, v1beta1.Convert_workloads_WorkerPool_To_v1beta1_WorkerPool))
	}
	server := servertest.Start(b, api)
	client := must(rest.HTTPClientFor(server.Config))
	send := func(b *testing.B, method, path, mediaType, body string) {
		request := must(http.NewRequest(method, server.Config.Host+"/apis/workloads.strata.dev/v1beta1/namespaces/default/workerpools"+path, strings.NewReader(body)))
		request.Header.Set("Content-Type", mediaType)
		response := must(client.Do(request))
		answer := must(io.ReadAll(response.Body))
		if err := response.Body.Close(); err != nil || response.StatusCode >= http.StatusMultipleChoices {
			b.Fatalf("%s %s: %s %v", method, path, answer, err)
		}
	}
	pool := func(name string, replicas int) string {
		return fmt.Sprintf(`{"apiVersion": "workloads.strata.dev/v1beta1", "kind": "WorkerPool", "metadata": {"name": %q},
			"spec": {"replicas": %d, "container": {"name": "a", "image": "a"}}}`, name, replicas%1000)
	}
	const asJSON, asMerge, asApply = "application/json", "application/merge-patch+json", "application/apply-patch+yaml"
	for _, name := range []string{"put", "scale"} {
		send(b, http.MethodPost, "", asJSON, pool(name, 0))
	}
	send(b, http.MethodPatch, "/apply?fieldManager=a", asApply, pool("apply", 0))
	n := 0
	for _, verb := range []struct {
		name  string
		write func(*testing.B)
	}{
		{"create", func(b *testing.B) { send(b, http.MethodPost, "", asJSON, pool(fmt.Sprint("new-", n), 1)) }},
		{"put", func(b *testing.B) { send(b, http.MethodPut, "/put", asJSON, pool("put", n)) }},
		{"scale", func(b *testing.B) {
			send(b, http.MethodPatch, "/scale/scale", asMerge, fmt.Sprintf(`{"spec": {"replicas": %d}}`, n%1000))
		}},
		{"apply", func(b *testing.B) { send(b, http.MethodPatch, "/apply?fieldManager=a", asApply, pool("apply", n)) }},
	} {
		b.Run(verb.name, func(b *testing.B) {
			before := count.Load()
			for b.Loop() {
				n++
				verb.write(b)
			}
			b.ReportMetric(float64(count.Load()-before)/float64(b.N), "conversions/op")
		})
	}
}
